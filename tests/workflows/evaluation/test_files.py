"""Another system's output files."""

import gzip
import unicodedata
from pathlib import Path

import pytest

import toy
from manyway.errors import UserError
from manyway.workflows.evaluate import evaluate
from manyway.workflows.evaluation.files import direction_in, language_reader

TEXT = toy.corpus(3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "manyway.workflows.evaluate.general_detector", lambda _: toy.scripted().planner.detector
    )
    toy.write_corpus("test", 3)
    Path("sys").mkdir()


def write(file, lines):
    Path(file).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def chrf(report):
    return {name: round(row.scores["chrf"]) for name, row in report.directions.items()}


@pytest.mark.parametrize(
    ("name", "direction"),
    [
        ("en-de.txt", "en:de"),
        ("DE_EN.hyp.gz", "de:en"),
        ("deepl_en_pt-BR.txt", "en:pt-BR"),
        ("en-pt.txt", "en:pt"),
        ("pt_BR-en", "pt-BR:en"),
        ("eng_Latn-zho_Hant.out", "en:zh-Hant"),
        ("en-US_de-DE.txt", "en:de"),
        ("en2de", "en:de"),
        ("en_to_de.txt", "en:de"),
        ("out.en.de", "en:de"),
        ("newstest2019.en-de.de", "en:de"),
        ("newstest2019.en-de.en", None),
        ("en-zh.txt", None),
        ("README.md", None),
    ],
)
def test_a_name_gives_its_direction(name, direction):
    found = direction_in(name, language_reader(["br", "de", "en", "pt", "pt-BR", "zh-Hant"], []))
    assert (found and ":".join(found)) == direction


def test_a_folder_is_scored_however_its_files_were_saved():
    Path("sys/en-de.txt").write_text("\r\n".join([*TEXT["de"], "", ""]), encoding="utf-16")
    Path("sys/de-fr.gz").write_bytes(gzip.compress("\n".join(TEXT["fr"]).encode("utf-8-sig")))
    write("sys/en-cs.txt", TEXT["en"])
    write("sys/en-cs.ref", TEXT["cs"])
    write("sys/en-ja.txt", TEXT["cs"])
    report = evaluate("sys", "test")
    assert chrf(report) == {"de:fr": 100, "en:cs": 1, "en:de": 100}
    assert report.directions["en:cs"].rates["copy"] == 1 and report.directions["en:cs"].route is None
    assert "en-ja.txt" in report.warnings[-1]


def test_decomposed_letters_cost_what_they_cost_in_sacrebleu_and_the_report_says_why():
    write("en-de.txt", [unicodedata.normalize("NFD", line) for line in TEXT["de"]])
    report = evaluate("en-de.txt", "test")
    assert report.macro["chrf"] < 90 and "different Unicode forms in en:de" in report.warnings[-1]


def test_the_direction_may_come_from_the_caller():
    write("sys/out.de.txt", TEXT["de"])
    write("sys/out.fr.txt", TEXT["fr"])
    write("mine", TEXT["de"])
    assert chrf(evaluate("sys", "test", ["en:*"])) == {"en:de": 100, "en:fr": 100}
    assert chrf(evaluate("mine", "test", ["cs:de"])) == {"cs:de": 100}


@pytest.mark.parametrize("lines", [TEXT["de"], TEXT["de"][::2]])
def test_a_test_set_with_gaps_takes_a_line_for_each_row_or_for_each_pair(lines):
    write("test.de", [TEXT["de"][0], "", TEXT["de"][2]])
    write("en-de.txt", lines)
    row = evaluate("en-de.txt", "test").directions["en:de"]
    assert (row.sentences, row.scores["chrf"]) == (2, 100)


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"sys/en-de.txt": 4}, {}, "sys/en-de.txt has 4 lines but test.de has 3"),
        ({"sys/en-de.txt": 3, "sys/en-fr.txt": 0}, {}, "sys/en-fr.txt has 0 lines but test.fr has 3"),
        ({"sys/en-de.txt": 3, "sys/en_de.hyp": 3}, {}, "are both for en:de"),
        ({"sys/notes.txt": 3}, {}, "holds no model, and no output named like"),
        ({"sys/en-de.txt": 3}, {"directions": ["en:fr"]}, "sys has no output for en:fr"),
        ({"sys/en-de.txt": 3}, {"beam": 8}, "beam: for a model only"),
        ({"sys/en-de.txt": 3}, {"tokeniser": "moses"}, "unknown tokeniser"),
        ({"sys/en_de.hyp": 3}, {"out": "./sys/"}, "holds the outputs to score"),
        ({"sys/en_de.hyp": 3}, {"model": "sys/en_de.hyp", "out": "sys"}, "holds the outputs to score"),
        ({"mine": 3}, {"model": "mine"}, "cannot tell the direction of mine"),
        ({}, {"model": "absent"}, "absent: no such model"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(files, arguments, message):
    for file, lines in files.items():
        write(file, toy.corpus(4)["de"][:lines])
    with pytest.raises(UserError, match=message):
        evaluate(**{"model": "sys", "data": "test", "out": "report"} | arguments)
    assert not Path("report").exists()
