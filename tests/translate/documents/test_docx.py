import io
import zipfile

import docx
import pytest

from documents import SAMPLES, scrambler, segments_of, through, word_document
from manyway.errors import UserError
from manyway.translate.documents import docx as reader
from manyway.translate.documents import open_document


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{s}"/></w:r>' for s in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{run(result)}{end}"


RICH = word_document(
    run("A re", '<w:lang w:val="en-US"/>') + '<w:proofErr w:type="spellStart"/>' + run("d car"),
    run("See ") + f'<w:hyperlink w:anchor="a">{run("this page", "<w:b/>")}</w:hyperlink>' + run(" now"),
    run("Page ") + field("PAGE", "iv") + run(" of ") + field('HYPERLINK "a"', "the site") + run(" here"),
    run("Old") + '<w:del w:id="1"><w:r><w:delText>gone</w:delText></w:r></w:del>'
    + f'<w:ins w:id="2">{run(" new")}</w:ins>',
    run("Note") + '<w:r><w:footnoteReference w:id="2"/></w:r>' + run(" and ")
    + f"<w:r><w:pict><w:txbxContent><w:p>{run('In a box')}</w:p></w:txbxContent></w:pict></w:r>",
    run("Pick ") + f"<w:sdt><w:sdtPr/><w:sdtContent>{run('a day')}</w:sdtContent></w:sdt>",
)  # fmt: skip


def body(data):
    return docx.Document(io.BytesIO(data)).element.body


def test_runs_links_fields_and_boxes():
    assert segments_of("a.docx", RICH) == [
        "A red car",
        "See [this page] now",
        "Page • of [the site] here",
        "Old·[ new]",
        "Note· and •",
        "In a box",
        "Pick [a day]",
    ]
    output = body(through("a.docx", RICH))
    assert "".join(output.xpath(".//w:t/text()")) == (
        "A RED CARSEE THIS PAGE NOWPAGE iv OF THE SITE HEREOLD NEWNOTE AND IN A BOXPICK A DAY"
    )
    assert output.xpath(".//w:hyperlink/w:r[w:rPr/w:b]/w:t/text()") == ["THIS PAGE"]
    assert output.xpath(".//w:delText/text()") == ["gone"]


@pytest.mark.parametrize("seed", range(4))
def test_no_order_of_marks_loses_an_element_or_breaks_a_field(seed):
    def elements(data):
        names = (element.tag.rpartition("}")[2] for element in body(data).iter())
        return sorted(name for name in names if name not in ("r", "rPr", "t", "b", "lang", "proofErr"))

    output = through("a.docx", RICH, scrambler(seed))
    assert elements(output) == elements(RICH)
    assert body(output).xpath(".//w:fldChar/@w:fldCharType") == ["begin", "separate", "end"] * 2


def test_looks_stay_on_their_words_and_other_parts_are_copied():
    output = through("a.docx", SAMPLES["a.docx"])
    runs = docx.Document(io.BytesIO(output)).paragraphs[1].runs
    assert [(r.text, r.bold) for r in runs[:3]] == [("A ", None), ("RED", True), (" CAR & A BUS.", None)]
    old, new = (zipfile.ZipFile(io.BytesIO(data)) for data in (SAMPLES["a.docx"], output))
    assert new.namelist() == old.namelist()
    assert new.read("docProps/thumbnail.jpeg") == old.read("docProps/thumbnail.jpeg")
    assert b'<w:lang w:val="de"' in new.read("word/styles.xml")


def test_the_direction_of_writing_follows_the_target():
    arabic = through(
        "a.docx", word_document('<w:pPr><w:keepNext/><w:jc w:val="center"/></w:pPr>' + run("a")), target="ar"
    )
    assert [e.tag.rpartition("}")[2] for e in body(arabic).xpath(".//w:pPr/* | .//w:rPr/*")] == [
        "keepNext",
        "bidi",
        "jc",
        "rtl",
    ]
    assert not body(through("a.docx", arabic, str.lower, "en")).xpath(".//w:bidi | .//w:rtl")


def repacked(**changes):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(RICH)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in ({name: old.read(name) for name in old.namelist()} | changes).items():
            new.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_UNPACKED_BYTES", 2 << 20, "over 2 MiB,"),
        ("MAX_BYTES", 2 << 20, "MiB of XML"),
        ("MAX_ZIP_MEMBERS", 5, "limit is 5"),
    ],
)
def test_zip_limits(monkeypatch, limit, value, message):
    monkeypatch.setattr(reader, limit, value)
    with pytest.raises(UserError, match=message):
        open_document("a.docx", repacked(**{"word/document.xml": b" " * (3 << 20)}), "de")


def test_a_member_larger_than_it_declares_is_refused():
    size = 3 << 20
    data = repacked(extra=bytes(size)).replace(size.to_bytes(4, "little"), (10).to_bytes(4, "little"))
    with pytest.raises(UserError, match="CRC"):
        open_document("a.docx", data, "de")


def test_entities_are_refused():
    with pytest.raises(UserError, match="entities"):
        open_document(
            "a.docx", repacked(**{"word/document.xml": '<!DOCTYPE a [<!ENTITY e "b">]><a>&e;</a>'}), "de"
        )


def test_code_styles_are_not_translated():
    inline = run("Type ") + run("ls", '<w:rStyle w:val="VerbatimChar"/>') + run(" here")
    block = '<w:pPr><w:pStyle w:val="SourceCode"/></w:pPr>' + run("print it")
    assert body(through("a.docx", word_document(inline, block))).xpath(".//w:t/text()") == [
        "TYPE ",
        "ls",
        " HERE",
        "print it",
    ]
