import json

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
