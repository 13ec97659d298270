"""What holds for every format, judged by other people's parsers."""

import codecs
import json
import random
from contextlib import suppress

import pytest

import documents
import toy
from documents import SAMPLES, read, scrambler, segments_of, through
from manyway.errors import UserError
from manyway.text.placeholders import placeholders
from manyway.translate.documents import MAX_BYTES, open_document

TEXT_FORMATS = [name for name in SAMPLES if name != "a.docx"]
BILINGUAL = (".po", ".xlf")
REAL = ["po/*.po", "srt/*.srt", "vtt/*.vtt", "xliff12/*.xlf", "xliff20/*.xlf"]


def translated(name, data, answer):
    """Through the whole planner, with a scripted model."""
    document = open_document(name, data, "de", overwrite=True)
    results = toy.scripted(answer).translate(document.segments, "de", "en")
    return document.render([result.segment for result in results])


def bad_model(seed):
    draw = random.Random(seed)
    return lambda job: " ".join(draw.sample([*documents.NASTY, "%s", "100%", "{0}", "{x", "Wort"], 3))


def check_identity(name, data):
    output = translated(name, data, lambda job: job.text)
    (structure, texts), (old_structure, old_texts) = read(name, output, filled=True), read(name, data)
    assert structure == old_structure
    assert ["".join(text.split()) for text in texts] == ["".join(text.split()) for text in old_texts]


def check_bad_model(name, data, seed):
    output = translated(name, data, bad_model(seed))
    (structure, texts), (old_structure, old_texts) = read(name, output, filled=True), read(name, data)
    assert structure == old_structure
    if name.endswith((".po", ".json")):
        assert [sorted(placeholders(text)) for text in texts] == [sorted(placeholders(t)) for t in old_texts]
    return texts != old_texts


@pytest.mark.parametrize("name", SAMPLES)
def test_an_identity_model_gives_the_same_content(name):
    check_identity(name, SAMPLES[name])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_bad_model_leaves_the_structure_whole(name):
    for seed in range(8):
        assert check_bad_model(name, SAMPLES[name], seed)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "a.po"])
def test_any_text_and_any_order_of_marks_leave_the_structure_whole(name):
    structure, _ = read(name, SAMPLES[name])
    for seed in range(4 if name == "a.docx" else 40):
        output = through(name, SAMPLES[name], scrambler(seed), overwrite=True)
        assert read(name, output, filled=True)[0] == structure, seed


@pytest.mark.parametrize(
    "name", [name for name in SAMPLES if name not in ("a.srt", "a.vtt", "a.po", "two.xlf")]
)
def test_what_a_model_emits_reads_back_as_that_text(name):
    for text in documents.NASTY:
        if text.isprintable():
            output = through(name, SAMPLES[name], lambda s, text=text: text if isinstance(s, str) else s)
            assert text in " ".join(read(name, output, filled=True)[1])


@pytest.mark.parametrize("pattern", REAL)
def test_real_files(real_data, pattern):
    paths = sorted((real_data / "formats").glob(pattern))
    assert paths
    for path in paths:
        data = path.read_bytes()
        if path.name not in ("test01.xlf", "comprehensive_data_input.xlf"):  # these hold locked translations
            check_identity(path.name, data)
        assert check_bad_model(path.name, data, 0), path.name


@pytest.mark.parametrize("name", [name for name in TEXT_FORMATS if not name.endswith((*BILINGUAL, ".html"))])
def test_an_unchanged_file_comes_back_byte_for_byte(name):
    data = codecs.BOM_UTF8 + SAMPLES[name].replace(b"\n", b"\r\n")
    assert through(name, data, lambda segment: segment) == data


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_encodings_and_line_ends_change_nothing(name, encoding, line_end):
    text = SAMPLES[name].decode().replace("\n", line_end)
    if encoding == "utf-16":
        text = text.replace('encoding="UTF-8"', 'encoding="UTF-16"')
    output = through(name.upper(), text.encode(encoding))
    assert (
        output.decode(json.detect_encoding(output)).splitlines()
        == through(name, SAMPLES[name].decode()).splitlines()
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.html", '<meta charset="ISO-8859-1"><p>Café “noir”'),
        (
            "a.po",
            'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=CP1252\\n"\n'
            'msgid "Café “noir”"\nmsgstr ""',
        ),
        (
            "a.xlf",
            '<?xml version="1.0" encoding="cp1252"?>'
            "<xliff><file><trans-unit><source>Café “noir”</source></trans-unit></file></xliff>",
        ),
    ],
)
def test_a_declared_encoding_is_read_and_becomes_utf_8(name, text):
    output = through(name, text.encode("cp1252")).decode()
    assert "CAFÉ “NOIR”" in output
    assert "utf-8" in output.lower()


def test_an_undeclared_code_page_is_not_guessed():
    data = "1\n00:00:01,000 --> 00:00:02,000\nDěkuji\n".encode("cp1250")
    with pytest.raises(UserError, match=r"a\.srt: line 3: not UTF-8 text"):
        open_document("a.srt", data, "de")
    assert segments_of("a.srt", data, encoding="cp1250") == ["Děkuji"]
    with pytest.raises(UserError, match="encoding 'hex'"):
        open_document("a.srt", data, "de", encoding="hex")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.pdf", b"", r"must end in \.txt"),
        ("a.txt", b"ab\x00\x00cd", "line 1: a NUL"),
        ("a.html", b"<div>" * 201, "200 levels"),
        ("a.html", b"&#" + b"1" * 5000, "digits"),
        ("a.md", b">" * 50 + b" Deep", "40 levels"),
        ("a.json", b"[" * 202 + b"]" * 202, "200 levels"),
        ("a.json", b"[" * 100_000, "200 levels"),
        ("a.json", b'{"a": "b"\n"c"}', "line 2: not JSON"),
        ("a.xlf", b"<xliff>" + b"<group>" * 300, "depth"),
        ("a.xlf", b"<tmx/>", "root element is <tmx>"),
        ("a.po", b'msgid "a"\nmsgstr ""\n\nmsgid "b\nmsgstr ""', "line 4"),
        ("a.srt", b"Only words", "not SubRip"),
        ("a.srt", b"1\n00:00:01,000 -> 00:00:02,000\nHi", "line 2"),
        ("a.vtt", b"00:01.000 --> 00:02.000\nHi", "WEBVTT"),
        ("a.docx", b"words", "not a readable Word document"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "password"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_file_and_the_cause(name, data, message):
    with pytest.raises(UserError, match=f"^{name}: .*({message})"):
        open_document(name, data, "de")


def test_size_limit():
    with pytest.raises(UserError, match="over 64 MiB"):
        open_document("a.txt", bytes(MAX_BYTES + 1), "de")


def mutated(data, draw):
    data = bytearray(data)
    for _ in range(draw.randint(1, 4)):
        at, other, size = draw.randrange(len(data) + 1), draw.randrange(len(data) + 1), draw.randint(0, 12)
        data[at : at + draw.choice([0, size])] = draw.choice(
            [b"", data[other : other + size], bytes([draw.choice(b'<>/"\\\n\r\t &#*_[]`|{}%:-=!')])]
        )
    return bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_refused_or_gives_a_readable_one(name):
    for seed in range(20 if name == "a.docx" else 150):
        document = None
        with suppress(UserError):
            document = open_document(name, mutated(SAMPLES[name], random.Random(seed)), "de")
        if document:
            output = document.render(map(scrambler(seed), document.segments))
            open_document(name, output, "de")  # raises if it is not readable
