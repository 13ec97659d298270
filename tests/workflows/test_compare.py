import json
from pathlib import Path

import pytest

import toy
from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.cli import main
from manyway.errors import UserError
from manyway.workflows.compare import compare
from manyway.workflows.evaluate import evaluate


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_corpus("test", 30)


def sloppy(**wrong):
    """Into each named language, it drops the first word of that many sentences."""

    def answer(job):
        right = toy.right_answer(job)
        is_wrong = right in toy.corpus(30)[job.target][: wrong.get(job.target, 0)]
        return right.partition(" ")[2] if is_wrong else right

    return toy.scripted(answer)


def test_only_a_difference_that_survives_the_correction_gets_a_verdict():
    found = compare(sloppy(de=30, cs=7), sloppy(fr=30), "test")
    verdicts = {name[3:]: contrast.verdict() for name, contrast in found.directions.items()}
    assert verdicts == {"de": "B better", "fr": "A better", "en": "identical", "cs": "unclear"}
    slight = found.directions["en:cs"]
    assert slight.differences["chrf"].p < 0.05 < slight.corrected["chrf"] and slight.changed == 7
    assert compare(sloppy(cs=7), sloppy(), "test", ["en:cs"]).directions["en:cs"].verdict() == "B better"


def test_a_model_its_evaluation_and_its_files_are_one_system():
    evaluate(sloppy(de=20), "test", ["en:*"], "earlier")
    for other in sloppy(de=20), "earlier", "earlier/en_de.hyp":
        found = compare("earlier", other)
        assert set(found.verdicts) == {"identical"} and found.macro.differences["bleu"].p == 1
        assert found.conclusion() == "A and B gave the same output for every sentence."
        assert found.test_set == "test"


def test_evaluations_are_compared_as_they_were_scored_on_the_directions_that_both_have():
    toy.write_corpus("second", 30, seed=1, languages=["de"])
    settings = {"references": ["second"], "tokeniser": "char"}
    a = evaluate(sloppy(de=30), "test", ["en:*"], "a", **settings).directions["en:de"]
    evaluate(sloppy(), "test", ["*:de"], "b", beam=2)
    found = compare("a", "b", out="both")
    assert list(found.directions) == ["en:de"]
    assert found.macro.differences["bleu"].a == a.scores["bleu"]
    assert found.directions["en:de"].signatures == a.signatures
    assert "beam is 4 for A and 2 for B" in found.warnings[1]
    assert json.loads(Path("both/comparison.json").read_text()) == found.as_json()


def test_a_file_takes_the_one_direction_of_an_evaluation_unless_its_name_says_otherwise():
    evaluate(sloppy(), "test", ["en:de"], "a")
    Path("a/mine").write_bytes(Path("test.de").read_bytes())
    assert compare("a/mine", "a").verdicts == {"identical": 1}
    with pytest.raises(UserError, match="no sentences for"):
        compare("a", Path("a/mine").rename("de-en.txt"))


def test_different_test_sets_and_a_missing_one_are_refused():
    evaluate(sloppy(), "test", ["en:de"], "a")
    evaluate(sloppy(), toy.write_corpus("other", 30, seed=1), ["en:de"], "b")
    with pytest.raises(UserError, match="b was evaluated on other, whose de text is not that of test"):
        compare("a", "b")
    with pytest.raises(UserError, match="give a test set"):
        compare(sloppy(), sloppy())


def test_the_command_warns_of_unequal_budgets_and_data(capsys):
    for name, flops in ("small", 1e12), ("large", 3e12):
        folder = toy.bundle(Path(name, "model"))
        origin = {"flops": flops, "target_tokens": 1000, "sources": name}
        storage.write_manifest(folder, Manifest.read(folder).model_copy(update={"origin": origin}))
    main(["evaluate", "small", "test", "--directions", "en:de", "en:fr", "--beam", "1", "-o", "scored"])
    capsys.readouterr()
    main(["compare", "scored", "large", "--directions", "en:de", "en:fr", "--beam", "1"])
    out, err = capsys.readouterr()
    assert out.count("identical") == 3
    assert "warning: Budgets differ: B had 3.00 times the compute" in err and "Training data differ" in err
    assert "Decoding" not in err
