import pytest

from documents import MARKDOWN, segments_of, through
from manyway.translate.documents import open_document


def test_what_is_text():
    assert segments_of("a.md", MARKDOWN) == [
        "A [big] dog",
        "A [red] car and a [blue bus] near •. See [the guide] and • or •.",
        "Quoted words\nafter a break.",
        "First item",
        "Second [old] item",
        "A small cat",
        "Nested • item",
        "Name",
        "Long text",
        "Dog",
        "A | sign and • word",
        "Inside [raw] markup",
        "Second title",
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("---\ntitle: a\n---\nb", "---\ntitle: a\n---\nB"),
        ("+++\ntitle = 'a'\n+++\nb", "+++\ntitle = 'a'\n+++\nB"),
        ("## 1. a ## \n\n    code", "## 1. A ## \n\n    code"),
        ("[a] ![a][]\n\n[a]: x", "[A][a] ![A][a]\n\n[a]: x"),
        ("<p>a</p>", "<p>A</p>"),
        ("[![a](b)](c)", "[![A](b)](c)"),
        ("a[^n] b\n\n[^n]: c\n[^m]: d", "A[^n] B\n\n[^n]: C\n[^m]: D"),
        ("> [!NOTE]\n> a\n> b", "> [!NOTE]\n> A B"),
        ("::: tip\na\n:::", "::: tip\nA\n:::"),
        ('!!! note "a"\n    b', '!!! note "A"\n    B'),
        ("a $x_i$ for $5 or $6\n\n$$\nx\n$$", "A $x_i$ FOR $5 OR $6\n\n$$\nx\n$$"),
        ("# a {#id}", "# A {#id}"),
        ("a snake_case \\*b\\* &lt;i&gt;", "A SNAKE_CASE \\*B\\* \\<I>"),
        ("1. > a  \n   > b", "1. > A  \n   > B"),
        ("> <div>\n>   a\n> </div>", "> <div>\n>   A\n> </div>"),
        ("a | a\n-|-\na | `a`", "A | A\n-|-\nA | `a`"),
        ('a <span translate="no">b</span> <b>c</b>', 'A <span translate="no">b</span> <b>C</b>'),
        ("-\ta\n\tb\n\n\tc", "-\tA B\n\n\tC"),
    ],
)
def test_syntax_stays(given, expected):
    assert through("a.md", given) == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [(("x", " y ", "z"), "x **y** z"), (("これは", "「赤」", "です"), "これは<strong>「赤」</strong>です")],
)
def test_emphasis_still_reads_as_emphasis(texts, expected):
    def change(segment):
        return texts[0], segment[1], texts[1], segment[3], texts[2]

    assert through("a.md", "a **b** c", change) == expected


def test_a_translation_that_markdown_cannot_hold_is_reported():
    document = open_document("a.md", b"\nwords <!-- note --> here", "de")
    ((_, comment, _),) = document.segments
    assert document.render([(comment, "Worte")]) == b"\nwords <!-- note --> here"
    assert document.notes == ["line 2: kept, since Markdown cannot express its translation"]


@pytest.mark.parametrize(("text", "row"), [("- x", "\\- x|- x"), ("x\\", "x\\ |x\\ ")])
def test_a_cell_cannot_end_its_table_or_its_row(text, row):
    assert through("a.md", "1|2\n-|-\na|b", lambda _: text) == f"1|2\n-|-\n{row}"
