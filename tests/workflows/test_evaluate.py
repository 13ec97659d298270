import json
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import toy
from manyway.errors import UserError
from manyway.evaluate import metrics
from manyway.workflows.evaluate import evaluate


def test_each_direction_is_scored_on_its_own_and_the_files_give_the_same_scores(tmp_path):
    def bad_at_french(job):
        return "Loijé." if job.target == "fr" else toy.right_answer(job)

    translator = toy.scripted(bad_at_french, directions=("en:*", "*:en"))
    report = evaluate(translator, toy.write_corpus(tmp_path / "test", 20), out=tmp_path / "out").as_json()
    rows = report["directions"]
    assert len(rows) == 12 and (rows["en:de"]["route"], rows["cs:de"]["route"]) == ("direct", "pivot")
    assert all((row["chrf"] == 100) != name.endswith("fr") for name, row in rows.items())
    assert report["macro"]["chrf++"] == pytest.approx(sum(row["chrf++"] for row in rows.values()) / 12)
    assert json.loads((tmp_path / "out/scores.json").read_text()) == report
    sides = ((tmp_path / f"out/cs_fr.{side}").read_text("utf-8").splitlines() for side in ("hyp", "ref"))
    assert metrics.chrf(*sides) == rows["cs:fr"]["chrf"]


def test_a_table_with_gaps_regions_and_other_languages(tmp_path):
    text = toy.corpus(4)
    columns = {
        "en_US": text["en"],
        "deu": [*text["de"][:3], None],
        "fr": [None] * 3 + text["fr"][3:],
        "ja": ["猫"] * 4,
    }
    pq.write_table(pa.table(columns), tmp_path / "test.parquet")
    report = evaluate(toy.scripted(), tmp_path / "test.parquet", ["*:de", "fr:en"])
    assert {name: row.sentences for name, row in report.directions.items()} == {"en:de": 3, "fr:en": 1}


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        (["en:de", "en:cs"], "no sentences for en:cs"),
        (["*:cs"], "no sentences for"),
        (["en:xx"], "unknown language 'xx'"),
        (["en-de"], "not a direction"),
        (["de:en"], "cannot translate de to en"),
    ],
)
def test_directions_that_cannot_be_scored_are_refused_before_any_work(tmp_path, directions, message):
    translator = toy.scripted(directions=("en:*",))
    with pytest.raises(UserError, match=message):
        evaluate(translator, toy.write_corpus(tmp_path / "test", 5, languages=("en", "de")), directions)
    assert not translator.backend.rounds


def test_routes_are_averaged_apart_and_faults_are_counted(tmp_path):
    def ignores_the_tag_when_unseen(job):
        return (
            toy.right_answer(job)
            if "en" in (job.source, job.target)
            else toy.translation(job.text, job.source, "en")
        )

    translator = toy.scripted(ignores_the_tag_when_unseen, directions=("en:*", "*:en"))
    report = evaluate(translator, toy.write_corpus(tmp_path / "test", 20), route="direct")
    supervised, unseen = report.groups["route"].values()
    assert (supervised.directions, supervised.scores["chrf"], supervised.rates["off_target"]) == (6, 100, 0)
    assert (unseen.directions, unseen.rates["off_target"]) == (6, 1)
    assert report.overall.rates["off_target"] == 0.5 and "cs:de (100%)" in report.warnings[0]
    low, high = unseen.intervals["chrf"]
    assert low < unseen.scores["chrf"] < high < 20


def test_quality_by_length_and_the_worst_sentences_show_a_model_that_stops_early(tmp_path):
    translator = toy.scripted(lambda job: " ".join(toy.right_answer(job).split()[:4]))
    report = evaluate(translator, toy.write_corpus(tmp_path / "test", 60), ["en:de"])
    short, *_, long = report.by_length.values()
    assert sum(band.sentences for band in report.by_length.values()) == 60
    assert short.chrf > long.chrf + 15 and short.length_ratio > 0.95 > 0.75 > long.length_ratio
    text, worst = toy.corpus(60), report.directions["en:de"].worst[0]
    assert (worst.source, worst.reference) == (text["en"][worst.row - 1], text["de"][worst.row - 1])
    assert len(worst.reference.split()) == 7 and len(worst.outputs[0].split()) == 4


@pytest.mark.parametrize("second", ["second.de", "second", "second.tsv"])
def test_a_second_reference_counts_for_its_own_language(tmp_path, second):
    other = [f"Kügei {line}" for line in toy.corpus(8)["de"]]
    if second.endswith("tsv"):
        rows = ["en\tde", *map("\t".join, zip(toy.corpus(8)["en"], other, strict=True))]
        (tmp_path / second).write_text("\n".join(rows), encoding="utf-8")
    else:
        (tmp_path / "second.de").write_text("\n".join(other), encoding="utf-8")
    translator = toy.scripted(lambda job: f"Kügei {toy.right_answer(job)}")
    test = toy.write_corpus(tmp_path / "test", 8)
    rows = evaluate(
        translator, test, ["cs:de", "cs:fr"], tmp_path / "out", references=[tmp_path / second]
    ).directions
    assert rows["cs:de"].scores["chrf"] == 100 > rows["cs:fr"].scores["chrf"]
    assert [row.signatures["bleu"][:7] for row in rows.values()] == ["nrefs:2", "nrefs:1"]
    assert (tmp_path / "out/cs_de.ref2").read_text("utf-8").splitlines() == other
    with pytest.raises(UserError, match=r"second\S* has 8 lines but \S*longer.de has 9"):
        evaluate(
            translator, toy.write_corpus(tmp_path / "longer", 9), ["cs:de"], references=[tmp_path / second]
        )


def test_the_report_never_takes_over_a_model_s_folder(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": "manyway model"}')
    with pytest.raises(UserError, match="is not a manyway evaluation"):
        evaluate(toy.scripted(), toy.write_corpus(tmp_path / "test", 3), out=tmp_path)
    assert "manyway model" in (tmp_path / "manifest.json").read_text()


def test_annotation_reaches_the_model_and_is_not_scored(tmp_path):
    for language, lines in toy.corpus(3, languages=("en", "de")).items():
        tagged = (" ".join(f"{word}|X" for word in line.split()) for line in lines)
        (tmp_path / f"test.{language}").write_text("\n".join(tagged), encoding="utf-8")
    translator = toy.scripted()
    translator.planner.router.fields = ("tag",)
    translator.translate = Mock(wraps=translator.translate)
    assert evaluate(translator, tmp_path / "test", ["en:de"]).macro["chrf"] == 100
    assert all(text.endswith("|X") for text in translator.translate.call_args.args[0])
