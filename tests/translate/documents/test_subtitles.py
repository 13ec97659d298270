import pytest

from documents import SRT, VTT, segments_of, through

TIMING = "00:00:01,000 --> 00:00:02,000"


def test_a_speakers_lines_are_one_segment():
    assert segments_of("a.srt", SRT) == [
        "A [red] car and a very long blue bus stand in front of the old house.",
        "Who is there?",
        "Nobody.",
    ]
    assert segments_of("a.vtt", VTT) == ["A [red] car & a bus.", "One ·two ·three words"]
    assert segments_of("a.srt", f"1\n{TIMING}\n左に見える\nのは") == ["左に見えるのは"]


def test_everything_but_the_words_stays():
    assert through("a.srt", SRT).split("\n\n")[1:] == [
        "2\n00:00:03,000 --> 00:00:04,000  X1:10 X2:20\n{\\an8}- WHO IS THERE?\n- NOBODY.",
        "7\n00:00:05,000 --> 00:00:06,000\n♪ ♪\n",
    ]
    assert through("a.vtt", VTT).startswith(VTT[: VTT.index("A <c")] + "A <c.loud>RED</c> CAR &amp; A BUS.\n")


@pytest.mark.parametrize(
    ("translation", "lines"),
    [
        ("Kurz.", ["Kurz."]),
        (
            "Ein rotes Auto und ein sehr langer blauer Bus",
            ["Ein rotes Auto und ein", "sehr langer blauer Bus"],
        ),
        (
            "古い家の前に赤い車が止まっていて、青いバスもそこにあります。",
            ["古い家の前に赤い車が止まっていて、", "青いバスもそこにあります。"],
        ),
        ("<b>a --> {\\an8}", ["‹b>a → (\\an8}"]),
    ],
)
def test_a_translation_is_wrapped_and_stays_text(translation, lines):
    assert through("a.srt", f"1\n{TIMING}\na", lambda _: translation).splitlines()[2:] == lines


@pytest.mark.parametrize(
    "text",
    [
        f"1\n{TIMING}\na\n2\n{TIMING}\nb",
        f"\n\n1 \n{TIMING}\na \n \n\n2\n\n{TIMING}\nb\n\n\n",
        f"{TIMING}\na\n\n{TIMING}\nb",
        f"1\n{TIMING}\n\n2\n0:00:01.5-->0:00:02.5\na\n\nb\n",
    ],
)
def test_untidy_subrip(text):
    assert segments_of("a.srt", text) == ["a", "b"]
    assert through("a.srt", text).split() == text.upper().split()
