import pytest
from hypothesis import given
from hypothesis import strategies as st

import toy
from manyway.errors import UserError
from manyway.text.codec import CodecSpec
from manyway.translate.glossary import Glossary
from manyway.translate.glossary_files import read_glossary
from manyway.translate.routes import Router

TERMS = {
    "car": "Wagen",
    "red car": "roter Flitzer",
    "Bus": "Omnibus",
    "Acme Cloud": "Acme Cloud",
    "猫": "Katze",
}
GLOSSARY = Glossary.of(TERMS.items())
TBX = """<martif type="TBX" xml:lang="en"><text><body>
<termEntry><langSet xml:lang="en-US"><tig><term>car</term></tig><tig><term>auto</term></tig></langSet>
<langSet xml:lang="de"><tig><term>Karre</term>
<termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<tig><term>Auto</term></tig>
<ntig><termGrp><term>Wagen</term>
<termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></termGrp></ntig>
</langSet></termEntry><termEntry><langSet xml:lang="en"><tig><term>bus</term></tig></langSet></termEntry>
</body></text></martif>"""
TBX_2019 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2"><text><body><conceptEntry id="1">
<langSec xml:lang="en"><termSec><term>car</term></termSec></langSec>
<langSec xml:lang="de"><termSec><term>Wagen</term></termSec></langSec></conceptEntry></body></text></tbx>"""


def found(glossary, text, source="en", target="de"):
    return [term.translation for term in glossary.terms(source, target).find(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A red  car, a Car and a carpet.", ["roter Flitzer", "Wagen"]),
        ("Red car", ["Roter Flitzer"]),
        ("A bus, a Bus, a BUS", ["Omnibus", "Omnibus"]),
        ("我的猫很好", ["Katze"]),
    ],
)
def test_terms_are_whole_words_and_the_longest_wins(text, expected):
    assert found(GLOSSARY, text) == expected


@given(
    st.lists(st.sampled_from([*TERMS, "a", "%s", ".", ","]), min_size=1, max_size=8).map(" ".join),
    st.lists(
        st.sampled_from(["Wagen", "roter", "Flitzer", "Wagenrad", "x", "{0}", "%", "."]), min_size=1
    ).map(" ".join),
    st.booleans(),
)
def test_every_term_is_present_whatever_the_model_emits(text, answer, sample):
    (result,) = toy.scripted(lambda job: f"x {answer}").translate(
        [text], "de", "en", glossary=GLOSSARY, sample=sample
    )
    words = f" {result.text.lower().replace('.', ' ')} ".replace(" ", "  ")
    wanted = [term.lower() for term in found(GLOSSARY, text)]
    for term in wanted:
        assert words.count(f" {term.replace(' ', '  ')} ") >= wanted.count(term)
    assert result.text.count("Acme Cloud") == text.count("Acme Cloud")


def test_the_search_is_constrained_only_where_it_missed_a_term_and_on_the_last_hop():
    def answer(job):
        return (
            job.text
            if job.target == "en"
            else "Ein Wagen"
            if job.terms or "A" in job.text
            else "Ein Wagenrad"
        )

    translator = toy.scripted(answer, directions=("en:*", "*:en"))
    results = translator.translate(["A car", "The car"], "de", "fr", glossary=TERMS)
    assert [(result.text, result.warnings) for result in results] == [("Ein Wagen", ())] * 2
    assert [(job.text, job.source, job.terms) for job in translator.backend.rounds[2]] == [
        ("The car", "en", ("Wagen",))
    ]


def test_the_model_never_sees_a_term_that_is_not_to_be_translated():
    translator = toy.scripted(lambda job: job.text.lower())
    assert translator.translate(["Try Acme Cloud"], "de", "en", glossary=TERMS)[0].text == "try Acme Cloud"
    assert translator.backend.jobs[0].text == "Try {0}"


def test_inline_mode_shows_the_terms_to_a_model_trained_for_it():
    translator = toy.scripted(lambda job: "Zwei Wägen")
    with pytest.raises(UserError, match="term_hints"):
        translator.translate(["A car"], "de", "en", glossary=TERMS, glossary_mode="inline")
    translator.planner.router = Router.of(
        toy.manifest().model_copy(update={"codec": CodecSpec(term_hints=0.1)})
    )
    (result,) = translator.translate(["A car"], "de", "en", glossary=TERMS, glossary_mode="inline")
    assert result.text == "Zwei Wägen"
    assert [(job.text, job.terms) for job in translator.backend.jobs] == [("A car ‖ Wagen", ())]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.tsv", "car\tWagen\n\nbig, old\tgroß, alt\n"),
        ("plain.csv", 'car,Wagen\r\n"big, old","groß, alt"\r\n'),
        ("excel.csv", "\ufeffsep=;\ncar;Wagen\n;\n"),
        ("roles.csv", "Source,Target,Note\ncar,Wagen,a vehicle\n"),
        ("titled.csv", "Our terms;;;\n\nID;DE;en_US;fr\n1;Wagen;car;voiture\n"),
        ("named.csv", "English,German\ncar,Wagen\n"),
        ("base.tbx", TBX),
        ("new.TBX", TBX_2019),
    ],
)
def test_files_as_users_save_them(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    glossary = read_glossary(tmp_path / name)
    assert found(glossary, "A car, a bus, the source in English, en") == ["Wagen"] and not glossary.kept


def test_a_list_of_terms_is_not_to_be_translated(tmp_path):
    (tmp_path / "names.txt").write_text("Acme Cloud\nWidget\n")
    assert [term.translation for term in read_glossary(tmp_path / "names.txt").kept.find("A Widget")] == [
        "Widget"
    ]


def test_one_file_serves_several_directions(tmp_path):
    (tmp_path / "terms.csv").write_text("en,de,fr\ncar,Wagen,voiture\n")
    translator = toy.scripted(lambda job: " ".join(["x", *job.terms]))
    results = translator.translate(["Ein Wagen"], ["en", "fr", "cs"], "de", glossary=tmp_path / "terms.csv")
    assert [column[0].text for column in results.values()] == ["x car", "x voiture", "x"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "holds no terms"),
        ("a.csv", "car,Wagen,voiture\n", "line 1 has over two columns"),
        ("a.csv", 'car,"Wagen\nbus,Omnibus\n', "quotation mark"),
        ("a.csv", "fr,cs\nvoiture,auto\n", "no terms for en to de, fr; its header names cs, fr"),
        ("a.csv", "car,Wagen\n", "with several targets"),
        ("a.csv", f"car,{'x' * 300}\n", "at most 200"),
        ("a.tbx", "<martif>", "not well-formed"),
        ("a.tbx", '<!DOCTYPE a [<!ENTITY e "x">]><martif>&e;</martif>', "entities"),
    ],
)
def test_a_glossary_that_cannot_be_right_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        toy.scripted().translate(["A car"], ["de", "fr"], "en", glossary=tmp_path / name)


@pytest.mark.parametrize("name", ["terms.tbx", "terms.tsv"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(UserError, match=f"{name}: no such file"):
        read_glossary(tmp_path / name)
