from xml.etree import ElementTree

import pytest

from documents import XLIFF_1, XLIFF_2, read, segments_of, through
from manyway.errors import UserError
from manyway.translate.documents import open_document


def targets(text, **options):
    return read("a.xlf", through("a.xlf", text.encode(), **options), filled=True)[1]


def unit(inside):
    return f'<xliff version="1.2"><file source-language="en"><trans-unit>{inside}</trans-unit></file></xliff>'


def test_only_gaps_are_filled():
    assert targets(XLIFF_1) == [
        "A RED CAR & A <b>BUS</b>.",
        "Schön",
        "Brand name",
        "OPEN",
        "GO ON. STOP NOW.",
    ]
    assert targets(XLIFF_2) == ["A RED CAR AND A BUS.", "Schön", "USE Acme Tool DAILY", "Brand name"]
    assert open_document("a.xlf", XLIFF_2.encode(), "de").source == "en"


def test_inline_codes_become_marks():
    assert segments_of("a.xlf", XLIFF_1) == ["A [red • car] & a [bus].", "Open", "Go on.", "Stop now."]
    assert segments_of("a.xlf", XLIFF_2) == ["A [red] car • and [a bus].", "Use • daily"]


def test_a_replaced_translation_loses_its_approval():
    root = ElementTree.fromstring(through("a.xlf", XLIFF_1.encode(), overwrite=True))
    done = root.find(".//{*}trans-unit[@id='2']")
    assert done.get("approved") is None
    assert (done[1].text, done[1].get("state")) == ("DONE", "needs-review-translation")
    assert root[0].get("target-language") == "de"


def test_a_file_for_another_language_keeps_none_of_it():
    text = XLIFF_2.replace('srcLang="en"', 'srcLang="en" trgLang="de"')
    text = text.replace("name</source>", "name</source><target>Marke</target>")
    assert targets(text, target="fr")[1::2] == ["DONE", "Brand name"]
    assert targets(text, target="de-CH")[1::2] == ["Schön", "Marke"]


def test_one_empty_segment_of_a_target_is_filled():
    first, second = '<mrk mtype="seg" mid="1">', '<mrk mtype="seg" mid="2">'
    source = f"<source>a b</source><seg-source>{first}a</mrk> {second}b</mrk></seg-source>"
    output = through("a.xlf", unit(f"{source}<target>{first}x</mrk> {second}</mrk></target>"))
    assert f"{first}x</mrk> {second}B</mrk></target>" in output


def test_overlapping_codes_keep_their_order():
    text = unit('<source>a <g id="1">b <bx id="2"/>c</g> d<ex id="2"/> e<it id="3"/> f</source>')

    def change(segment):
        points = [item for item in segment if getattr(item, "kind", None) == "point"]
        swapped = dict(zip(points, reversed(points), strict=True))
        return ("x ", *(swapped.get(item, item) for item in segment))

    assert 'x a <g id="1">b <bx id="2"/>c</g> d<ex id="2"/> e<it id="3"/> f</target>' in through(
        "a.xlf", text, change
    )


def test_a_marked_range_is_not_translated():
    text = XLIFF_2.replace('<mrk id="m" translate="no">', '<sm id="m" translate="no"/>')
    assert targets(text.replace("</mrk>", '<em startRef="m"/>'))[2] == "USE Acme Tool DAILY"


def test_indented_lines_are_one_sentence_unless_space_is_preserved():
    assert segments_of("a.xlf", unit("<source>a\n   b\nc</source>")) == ["a b\nc"]
    assert segments_of("a.xlf", unit('<source xml:space="preserve">a\n b</source>')) == ["a\n b"]


@pytest.mark.parametrize("declaration", ['<!ENTITY e "a">', '<!ENTITY e SYSTEM "{uri}">'])
def test_entities_are_refused(tmp_path, declaration):
    (secret := tmp_path / "secret").write_text("secret")
    text = f"<!DOCTYPE xliff [{declaration.format(uri=secret.as_uri())}]>" + unit("<source>&e;</source>")
    with pytest.raises(UserError, match="uses XML entities"):
        open_document("a.xlf", text.encode(), "de")


def test_an_external_dtd_is_not_read(tmp_path):
    (dtd := tmp_path / "a.dtd").write_text("not a DTD <")
    assert segments_of("a.xlf", f'<!DOCTYPE xliff SYSTEM "{dtd.as_uri()}">' + unit("<source>a</source>")) == [
        "a"
    ]
