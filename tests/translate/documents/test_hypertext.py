import re

import pytest

import toy
from documents import HTML, segments_of, shout, shown, through
from manyway.translate.documents import open_fragment


def shouted(text, markup="html", **options):
    fragment = open_fragment(text, markup, **options)
    return fragment.render(map(shout, fragment.segments))


def test_a_sentence_with_tags_goes_to_the_model_whole():
    fragment = open_fragment("<p>A <b>red</b>\n car &amp; a bus.<code>x=1</code></p>", "html")
    words = {"A": "Ein", "red": "rotes", "car": "Auto", "a": "ein", "bus": "Bus"}

    def word_for_word(job):
        return re.sub(r"[A-Za-z]+", lambda found: words[found[0]], job.text)

    translator = toy.scripted(word_for_word)
    output = fragment.render(
        [result.segment for result in translator.translate(fragment.segments, "de", "en")]
    )
    assert output == "<p>Ein <b>rotes</b> Auto &amp; ein Bus.<code>x=1</code></p>"
    texts = [job.text for job in translator.backend.jobs]
    assert any(text.startswith("A red car & a bus.") for text in texts)
    assert not any("x=1" in text for text in texts)


def test_what_is_text_in_a_page():
    assert segments_of("a.html", HTML) == [
        "Dogs & cats",
        "About dogs",
        "Home page",
        "About us",
        "A [red] car & a bus.•",
        "First [item [of] all]",
        "Last item\nNext line",
        "A small cat",
        "See • and • here.",
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("<TD class=a>one<td>two", "<TD class=a>ONE<td>TWO"),
        ("<p translate=no>one<p>two", "<p translate=no>one<p>TWO"),
        (
            '<div translate="no">one<p translate="yes">two</div>',
            '<div translate="no">one<p translate="yes">TWO</div>',
        ),
        ("<a title='a > b' href=x>one</a>", '<a title="A &gt; B" href=x>ONE</a>'),
        ("a < b, <3 <é", "A &lt; B, &lt;3 &lt;É"),
        ("<b>one <i>two</b> three</i> four", "<b>ONE <i>TWO</b> THREE</i> FOUR"),
        ("<a href=x>one<div>two</div></a> three", "<a href=x>ONE<div>TWO</div></a> THREE"),
        ("one <!-- <p>a --> <?php $a->b ?> two", "ONE <!-- <p>a --> <?php $a->b ?> TWO"),
        ("{% if a > b %}hi {{ a.b }}{% endif %}", "{% if a > b %}HI {{ a.b }}{% endif %}"),
        ("<script>a = '</p>one'</script>two", "<script>a = '</p>one'</script>TWO"),
        ("<input type=submit value=go><input value=go>", '<input type=submit value="GO"><input value=go>'),
        ("<p>\n  caf&eacute; &own;\n</p>", "<p>\n  CAFÉ &own;\n</p>"),
    ],
)
def test_loose_html(given, expected):
    assert shouted(given) == expected


def test_the_page_names_its_new_language():
    assert through("a.html", "<html lang=en>a", target="ar") == '<html dir="rtl" lang="ar">A'
    assert through("a.html", "<html dir=rtl>a", target="de") == '<html lang="de" dir="ltr">A'


@pytest.mark.parametrize(
    ("text", "options", "segments"),
    [
        ("<doc><t>One</t> <p>A <b>red</b> car</p></doc>", {}, ["One", "A [red] car"]),
        ("<p>A red</p><p> car</p>", {"non_splitting_tags": ["p"]}, ["[A red][ car]"]),
        (
            "<t>One</t><p>A <b>red</b></p>",
            {"outline_detection": False, "splitting_tags": ["P"]},
            ["One", "A [red]"],
        ),
        ("Hi <x>name</x>, <ph/> bye", {"ignore_tags": ["x"]}, ["Hi •, • bye"]),
        ("<script><![CDATA[a < b]]></script>", {}, ["a < b"]),
        ("One\ntwo", {}, ["One two"]),
        ("One\ntwo", {"keep_lines": True}, ["One\ntwo"]),
    ],
)
def test_xml_segments(text, options, segments):
    assert shown(open_fragment(text, "xml", **options).segments) == segments


def test_xml_keeps_the_spelling_of_tags_and_expands_no_entity():
    start = '<!DOCTYPE a [<!ENTITY e "secret">]>'
    text = f'{start}hi <x id="3"></x> &amp;\n <Y/> &e;'
    assert shouted(text, "xml", ignore_tags=["x"], keep_lines=True) == text.replace("hi", "HI")


def test_a_footnote_number_is_not_read_and_comes_back():
    text = "<b>5</b> cups of H<sub>2</sub>O.<a href=#n><sup>1</sup></a> Drink."
    assert segments_of("a.html", text) == ["[5] cups of H[2]O.· Drink."]
    assert shouted(text) == text.replace("cups of", "CUPS OF").replace("Drink", "DRINK")
