from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

import corpora
import manyway
import ranks
import toy
from manyway.bundle.manifest import Manifest
from manyway.cli import main
from manyway.data.prepared import Prepared
from manyway.spec.recipe import Recipe
from manyway.spec.training import TrainSpec
from manyway.train.checkpoint import Checkpoints, Position
from manyway.workflows.publish import finish_bundle

KEYS = "train.steps=12", "train.validations=4", "train.keep=1"


def weights(folder):
    return load_file(f"{folder}/weights-000.safetensors")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("average")
    corpus = toy.write_corpus(folder / "train")
    ranks.train(folder / "run", corpus, *KEYS, "train.average=3", "train.average_of=last")
    return folder / "run"


def test_the_bundle_is_the_mean_of_the_last_checkpoints(run):
    assert Manifest.read(run / "model").origin["checkpoints"] == [6, 9, 12]
    parts = [weights(Checkpoints(str(run)).folder(step)) for step in (6, 9, 12)]
    for name, mean in weights(run / "model").items():
        torch.testing.assert_close(mean, torch.stack([part[name] for part in parts]).mean(0))


def test_the_best_are_chosen_by_score_and_the_earlier_of_equals():
    position = Position(scores={1: 5.0, 2: 9.0, 3: 7.0, 4: 7.0, 5: 1.0})
    assert position.chosen_steps(TrainSpec(average=2)) == [2, 3]
    assert position.chosen_steps(TrainSpec(average=2, average_of="last")) == [4, 5]


def test_a_checkpoint_becomes_a_bundle_that_can_join_an_ensemble(run, tmp_path):
    main(["average", str(run), str(tmp_path / "one"), "--step", "9"])
    stored = weights(Checkpoints(str(run)).folder(9))
    assert all(weight.equal(stored[name]) for name, weight in weights(tmp_path / "one").items())
    assert manyway.load(run, ensemble=tmp_path / "one").translate(toy.corpus(1)["en"], "de", "en")[0].text


def test_a_step_that_is_not_kept_is_refused_with_those_that_are(run, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["average", str(run), str(tmp_path / "one"), "--step", "5"])
    assert "6, 9, 12" in capsys.readouterr().err


def test_a_finished_trial_keeps_the_choices_of_a_parent_that_it_left_unchanged(tmp_path, monkeypatch):
    """The parent runs in fp32, so its languages must not come out in int8."""
    parent, plan_run = toy.bundle(tmp_path / "parent"), ranks.plan_run
    monkeypatch.setattr(ranks, "plan_run", lambda *given: replace(plan_run(*given), calibrates=False))
    corpus = corpora.write(tmp_path / "train", en=toy.corpus(60)["en"], nl=toy.corpus(60)["de"])
    keys = [f"model.parent={parent}", "model.adapter_width=16", "train.freeze=parent", "train.steps=1"]
    recipe = Recipe.from_arguments(
        [f"run_dir={tmp_path}/run", f"data.train={corpus}", "train.validations=1", *keys]
    )
    finish_bundle(ranks.bundle(recipe), str(tmp_path / "best"), Prepared.open(recipe.prepared))
    assert Manifest.read(tmp_path / "best").defaults == Manifest.read(parent).defaults
    assert manyway.load(tmp_path / "best", shortlist=True).backend.spec.shortlist


def test_averaging_removes_the_noise_of_a_rate_that_stays_high(tmp_path):
    """Small batches, and a run that stops long before its rate would fall."""
    corpus = toy.write_corpus(tmp_path / "train", 800, languages=("en", "de"))
    keys = "train.steps=400", "train.validations=20", "train.keep=20", "train.batch_tokens=96"
    ranks.train(
        tmp_path / "run", corpus, *ranks.LEARNS, *keys, "train.select_by=loss", "train.learning_rate=0.02"
    )
    steps, text = range(120, 221, 20), toy.corpus(100, seed=9)

    def score(steps):
        main(["average", str(tmp_path / "run"), str(tmp_path / "out"), *(f"--step={step}" for step in steps)])
        return sum(manyway.load(tmp_path / "out", "fp32").score(text["en"], text["de"], "de", "en"))

    assert score(steps) > max(score([step]) for step in steps)
