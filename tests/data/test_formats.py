import gzip
import json
import random
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from manyway.data.corpus import open_corpora, open_corpus, pairs
from manyway.errors import UserError

ENGLISH, GERMAN = ['Say "no", twice', "Yes"], ["Sag zweimal „nein“; bitte", "Ja"]
JSON_ROWS = [{"en": en, "de": de} for en, de in zip(ENGLISH, GERMAN, strict=True)]
PLAIN = 'Say "no", twice\tSag zweimal „nein“; bitte\nYes\tJa\n'
PO_HEADER = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset={}\\n"\n"Language: {}\\n"\n{}\n'
PO_BODY = 'msgid "Say \\"no\\", "\n"twice"\nmsgstr "Sag zweimal „nein“; bitte"\n\nmsgid "Yes"\nmsgstr "Ja"\n'


def tmx(*units, start=""):
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit) + "</tu>"
        for unit in units
    )
    return f'{start}<tmx version="1.4"><header srclang="en"/><body>{body}</body></tmx>'


def xliff(*units):
    body = "".join(f"<trans-unit>{unit}</trans-unit>" for unit in units)
    file = f'<file source-language="en" target-language="de"><body><group>{body}</group></body></file>'
    return f'<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">{file}</xliff>'


SIDES = [f"<source>{row['en']}</source><target>{row['de']}</target>" for row in JSON_ROWS]
SAME = {
    "plain.tsv": f"en\tde\n{PLAIN}",
    "train.en-de.tsv": PLAIN,
    "named.en-de.txt": f"source\ttarget\n{PLAIN}",
    "joined.tsv": 'en\tde\nSay "no", twice\tSag zweimal „nein“; bitte\n\nen\tde\nYes\tJa',
    "quoted.tsv": 'English\tDeutsch\n"Say ""no"", twice"\tSag zweimal „nein“; bitte\nYes\tJa\n',
    "sheet.CSV": 'Strings, v2;;;\r\n;;;\r\nNo;Source (en);German;Notes\r\n1;"Say ""no"", twice";'
    '"Sag zweimal „nein“; bitte";\r\n2;Yes;Ja;short\r\n;;;\r\n',
    "comma.csv": 'text_de, id, text_en\nSag zweimal „nein“; bitte, a.b, "Say ""no"", twice"\nJa, c.d, Yes\n',
    "flat.jsonl": "\n\n".join(json.dumps({"id": str(n), **row}) for n, row in enumerate(JSON_ROWS)),
    "nested.json": "\n".join(json.dumps({"id": "x y", "translation": row}) for row in JSON_ROWS),
    "memory.tmx": tmx(*([("EN", row["en"]), ("deu", row["de"])] for row in JSON_ROWS)),
    "first.xlf": xliff(*SIDES, "<source>Not translated</source>"),
    "second.xliff": '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">'
    + "<file><unit>"
    + "".join(f"<segment>{sides}</segment><ignorable><source> </source></ignorable>" for sides in SIDES)
    + "</unit></file></xliff>",
    "messages.po": PO_HEADER.format("UTF-8", "de", "") + PO_BODY + '\n#~ msgid "Old"\n#~ msgstr "Alt"\n',
    "de.po": PO_BODY,
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return open_corpus(tmp_path / name).table().to_pylist()

    return read


@pytest.mark.parametrize("name", SAME)
def test_every_format_gives_the_same_rows(read, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read(name, SAME[name], encoding) == JSON_ROWS
    assert read(f"{name}.gz", gzip.compress(SAME[name].encode())) == JSON_ROWS


def test_parquet_with_a_translation_column(tmp_path):
    pq.write_table(pa.table({"id": ["0", "1"], "translation": JSON_ROWS}), tmp_path / "table.parquet")
    assert open_corpus(tmp_path / "table.parquet").table().to_pylist() == JSON_ROWS


def test_an_unclosed_quotation_mark_in_a_plain_tsv_joins_no_lines(read):
    rows = read("t.tsv", 'en\tde\n"Hello\tHallo\nthere\tda\nBye"\tTschüss\n')
    assert [row["en"] for row in rows] == ['"Hello', "there", 'Bye"']


def test_a_spreadsheets_cell_may_hold_a_line_break_or_a_tab(read):
    rows = read("t.tsv", 'en\tde\n"a\nb"\t"c\td"\ne\t"f\ng"\n')
    assert rows == [{"en": "a\nb", "de": "c\td"}, {"en": "e", "de": "f\ng"}]


def test_words_that_are_also_codes_are_no_header(read):
    assert read("t.en-de.tsv", "No\tSo\nGerman\tFrench\n") == [
        {"en": "No", "de": "So"},
        {"en": "German", "de": "French"},
    ]


def test_inline_codes_vanish_or_become_placeholders_that_match_across_languages(read):
    english = 'Put <ph x="1">&lt;img alt="<sub>A</sub>"/></ph> '
    english += '<bpt i="1">&lt;b></bpt>on<ept i="1">&lt;/b></ept> <ph x="2"/>'
    german = '<hi>Auf <ph x="2"/></hi> <!-- note --><ph x="1"/> legen'
    assert read("m.tmx", tmx([("de", "Anders"), ("de", german), ("en", english)])) == [
        {"de": "Anders", "en": "Put {code1} on {code0}"},
        {"de": "Auf {code0} {code1} legen", "en": "Put {code1} on {code0}"},
    ]


def test_xliff_gives_marked_segments_and_neither_drafts_nor_suggestions(read):
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'.format
    content = xliff(
        f"<source>A. B.</source><seg-source>{marks('A.', 'B.')}</seg-source>"
        f"<target>{marks('Ä.', 'Bä.')}</target>",
        '<source>C</source><target state="needs-review-translation">Zeh</target>',
        "<source>D</source><alt-trans><source>D</source><target>Deh</target></alt-trans>",
    )
    assert read("x.xlf", content) == [{"en": "A.", "de": "Ä."}, {"en": "B.", "de": "Bä."}]


def test_po_takes_the_right_plural_forms_and_no_fuzzy_entry(read):
    rule = (
        '"Plural-Forms: nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n<=10 ? 3 : n<=99 ? 4 : 5;\\n"\n'
    )
    forms = "".join(f'msgstr[{form}] "form {form}"\n' for form in range(6))
    body = f'msgid "file"\nmsgid_plural "files"\n{forms}\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n'
    rows = read("x.po", PO_HEADER.format("UTF-8", "ar", rule) + body)
    assert rows == [{"en": "file", "ar": "form 1"}, {"en": "files", "ar": "form 5"}]


def test_po_in_the_encoding_that_it_declares(read):
    content = (
        PO_HEADER.format("ISO-8859-2", "cs_CZ", '"X-Source-Language: de\\n"\n')
        + 'msgid "Tür"\nmsgstr "dveře"\n'
    )
    assert read("x.po", content, "iso-8859-2") == [{"de": "Tür", "cs-CZ": "dveře"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.tsv", PLAIN, "no header row"),
        ("t.tsv", "", "is empty"),
        ("t.tsv", "en\tde\na\tb\nc\td\te\n", "line 3: 3 cells for 2 columns"),
        ("t.csv", 'en,de\na,b\n"c,d\ne,f\n', "line 3: a quotation mark"),
        ("t.csv", "en,German,de_Latn\na,b,c\n", "de twice, as German and de_Latn"),
        ("t.jsonl", '{"en": "a", "de": "b"}\n[1]\n', "line 2: not a JSON object"),
        ("t.jsonl", '{"source": "a", "target": "b"}\n', "named for a language.*it has source, target"),
        ("t.jsonl", '{"en": "a\\ud800", "de": "b"}\n', "surrogate"),
        ("t.tmx", tmx([("klingonese", "a")]), "line 1: 'klingonese' is not a language tag"),
        ("t.tmx", xliff(), "is not TMX"),
        ("t.xlf", xliff(*SIDES)[:-9], "not well-formed XML"),
        ("messages.po", PO_BODY, "does not say its language"),
        ("de.po", f"{PO_BODY}nonsense\n", "line 7: not a well-formed PO entry"),
    ],
)
def test_what_cannot_be_read_is_named(read, name, content, message):
    with pytest.raises(UserError, match=message):
        read(name, content)


@pytest.mark.parametrize("definition", ['SYSTEM "{secret}"', '"text"'])
def test_xml_entities_are_never_expanded(read, tmp_path, definition):
    (tmp_path / "secret").write_text("secret")
    start = f"<!DOCTYPE tmx [<!ENTITY e {definition.format(secret=tmp_path / 'secret')}>]>"
    with pytest.raises(UserError, match="&e; is never expanded"):
        read("t.tmx", tmx([("en", "&e;"), ("de", "b")], start=start))


def test_a_folder_is_grouped_by_languages(tmp_path):
    for name in (
        "de/LC_MESSAGES/a.po",
        "de/LC_MESSAGES/b.po",
        "fr/LC_MESSAGES/a.po",
        "en.po",
        ".git/cs.po",
        "a.json",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(PO_BODY, encoding="utf-8")
    assert [corpus.languages for corpus in open_corpora(tmp_path)] == [["de", "en"], ["en", "fr"]]
    assert pairs(open_corpus(tmp_path).table(), ("en", "de")) == (ENGLISH * 2, GERMAN * 2)


@pytest.mark.parametrize("name", SAME)
def test_damage_gives_rows_or_one_clear_line(read, name):
    draw, original = random.Random(name), SAME[name].encode()
    for _ in range(40):
        damaged = bytearray(original)
        for _ in range(draw.randint(1, 3)):
            at, other = draw.randrange(len(damaged)), draw.randrange(len(original))
            insert = draw.choice([b"", draw.randbytes(1), b'"', b"\n", original[other : other + 12]])
            damaged[at : at + draw.randint(0, 8)] = insert
        with suppress(UserError):
            assert all(
                isinstance(text, str | None) for row in read(name, bytes(damaged)) for text in row.values()
            )


def test_every_real_file_is_read(real_data):
    files = [
        file
        for kind in ("tmx", "xliff12", "xliff20", "po")
        for file in (real_data / "formats" / kind).iterdir()
    ]
    rows = {file.name: open_corpus(file).table().num_rows for file in files}
    assert rows.pop("OnTramTest01.xlf") == 0  # each of its targets is marked needs-translation
    assert all(rows.values())
    assert (rows["ImportTest2A.tmx"], rows["Paragraph_TM.tmx"], rows["django.de.po"]) == (7, 7, 356 + 15)
