import polib
import pytest

from documents import PO, msgfmt, segments_of, through
from manyway.errors import UserError
from manyway.translate.documents import open_document
from manyway.translate.documents.po_syntax import read_catalogue

TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "%d file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "one dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] ""
"""


def marked(segment):
    return f"x {segment}"


def test_new_entries_are_fuzzy_and_the_rest_is_untouched():
    document = open_document("a.po", PO.encode(), "de")
    output = document.render(map(marked, document.segments)).decode()
    assert output.startswith(PO[: PO.index("msgctxt")])
    assert output.endswith(PO[PO.index("\n#~|") :])
    assert [(e.msgctxt, e.msgstr, e.fuzzy) for e in polib.pofile(output)][:3] == [
        (None, "Fertig, schön", False),
        ("verb", "x Open", True),
        ("state", "x Open", True),
    ]
    assert document.notes == ["existing translations kept: 1"]
    msgfmt(output.encode())


@pytest.mark.parametrize(
    ("target", "overwrite", "replaced"), [("de-AT", False, 0), ("de", True, 1), ("cs", False, 1)]
)
def test_translations_are_replaced_when_asked_or_in_another_language(target, overwrite, replaced):
    document = open_document("a.po", PO.encode(), target, overwrite)
    output = document.render(map(marked, document.segments))
    catalogue = polib.pofile(output.decode())
    assert document.replaced == replaced
    assert catalogue[0].msgstr == ("x Done" if replaced else "Fertig, schön")
    assert catalogue.metadata["Language"] == target[:2]
    msgfmt(output)


@pytest.mark.parametrize(
    ("target", "files", "dogs"),
    [
        ("de", "sp", "sp"),
        ("ja", "p", "p"),
        ("cs", "spp", "spp"),
        ("ru", "spp", "ppp"),
        ("ar", "pspppp", "pspppp"),
    ],
)
def test_plural_forms_are_the_targets(target, files, dogs):
    output = through("a.pot", TEMPLATE, marked, target)
    found = [
        "".join("p" if t.endswith("s") else "s" for t in e.msgstr_plural.values())
        for e in polib.pofile(output)
    ]
    assert found == [files, dogs]
    msgfmt(output.encode())


def test_the_files_own_plural_rule_wins_and_only_missing_forms_are_filled():
    text = (
        TEMPLATE.replace("Language: ", "Language: fr").replace("INTEGER", "2").replace("EXPRESSION", "n > 1")
    )
    catalogue = polib.pofile(through("a.po", text.replace('[0] ""', '[0] "%d fichier"', 1), marked, "fr"))
    assert catalogue[0].msgstr_plural == {0: "%d fichier", 1: "x %d files"}


def test_unknown_plural_forms_are_not_guessed():
    with pytest.raises(UserError, match="plural forms of tlh are unknown"):
        open_document("a.pot", TEMPLATE.encode(), "tlh")


def test_escapes_and_a_missing_header():
    text = 'msgid "caf\\303\\251 \\a\\t\\"\\\\ \u2028x"\nmsgstr ""\n'
    assert segments_of("a.po", text) == ['café \a\t"\\ \u2028x']
    output = through("a.po", text)
    assert output.endswith('msgstr "CAFÉ \\a\\t\\"\\\\ \u2028X"\n')
    msgfmt(output.encode())


def test_an_obsolete_entrys_flags_are_not_the_next_entrys():
    text = '#, fuzzy\n#~ msgid "a"\n#~ msgstr "b"\n\n#| msgid "d"\nmsgid "c"\nmsgstr ""\n'
    assert through("a.po", text).endswith('#~ msgstr "b"\n\n#, fuzzy\nmsgid "c"\nmsgstr "C"\n')


def test_a_catalogue_as_data():
    header, entries = read_catalogue(PO.replace("#, c-format", "#, c-format, fuzzy", 1).encode("utf-16"))
    assert header["language"] == "de"
    assert [(e.singular, e.plural, e.translations, e.is_fuzzy) for e in entries[:4:3]] == [
        ("Done", None, ["Fertig, schön"], False),
        ("One file in %s", "Many files in %s", ["", ""], True),
    ]
