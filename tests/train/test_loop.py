import shutil

import pytest
import torch

import manyway
import ranks
import toy
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.train.checkpoint import Checkpoints


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return toy.write_corpus(tmp_path_factory.mktemp("corpus") / "train", 600, languages=("en", "de", "fr"))


@pytest.fixture(scope="module")
def one_process(corpus, tmp_path_factory):
    """For each optimiser, a run of 12 steps with a checkpoint after 6."""
    runs = {name: tmp_path_factory.mktemp(name) for name in ("muon", "adamw")}
    for name, run_dir in runs.items():
        ranks.train(run_dir, corpus, "train.steps=12", "train.validations=2", f"train.optimizer={name}")
    return runs


def assert_same_training(run_dir, expected_dir):
    state, expected = ranks.last_state(run_dir), ranks.last_state(expected_dir)
    assert state.keys() == expected.keys()
    for name, tensor in expected.items():
        # A key's bias has no true gradient, so Adam turns its rounding noise into whole steps.
        if "key_value.bias" not in name:
            assert (state[name] - tensor).norm() <= 2e-3 * tensor.norm(), name
    losses, expected_losses = (
        ranks.rows(run, "validation")[-1]["validation"] for run in (run_dir, expected_dir)
    )
    for direction, scores in expected_losses["directions"].items():
        assert losses["directions"][direction]["loss"] == pytest.approx(scores["loss"], rel=2e-3)


def test_a_run_learns_every_direction_and_leaves_a_bundle(corpus, tmp_path):
    keys = "model.width=64", "train.steps=300", "train.batch_tokens=512", "train.precision=bf16"
    ranks.train(tmp_path, corpus, *keys)
    rows = ranks.rows(tmp_path)
    assert [row["step"] for row in rows] == list(range(10, 301, 10))
    assert 300 * 512 <= rows[-1]["target_tokens"] < 300 * 530
    assert 0 < rows[0]["seconds"] < rows[-1]["seconds"] <= rows[-1]["elapsed"]
    directions = ranks.rows(tmp_path, "validation")[-1]["validation"]["directions"]
    assert len(directions) == 6
    assert min(scores["chrf"] for scores in directions.values()) > 75
    text = toy.corpus(1, seed=99)["de"][0]
    assert manyway.load(tmp_path / "model").translate([text], to="fr")[0].text == toy.translation(
        text, "de", "fr"
    )


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
@pytest.mark.parametrize("stage", [1, 2, 3])
def test_two_workers_with_two_passes_equal_one_process(one_process, corpus, tmp_path, stage, optimizer):
    sharding = "train.workers=2", "train.micro_batch_tokens=64", f"train.zero_stage={stage}"
    ranks.train(tmp_path, corpus, "train.steps=12", f"train.optimizer={optimizer}", *sharding)
    assert_same_training(tmp_path, one_process[optimizer])


@pytest.mark.parametrize("stage", [2, 3])
@pytest.mark.parametrize("saving", ["train.recompute=true", "train.offload=true"])
def test_saving_memory_changes_nothing(one_process, corpus, tmp_path, stage, saving):
    ranks.train(tmp_path, corpus, "train.steps=12", "train.workers=2", f"train.zero_stage={stage}", saving)
    assert_same_training(tmp_path, one_process["muon"])


@pytest.mark.parametrize("capacity", ["model.experts=4", "model.adapter_width=8"])
def test_ranks_that_use_different_experts_or_adapters_equal_one_process(corpus, tmp_path, capacity):
    keys = (
        capacity,
        "train.steps=4",
        "train.batch_tokens=24",
        "train.select_by=loss",
    )  # a sentence or two each
    ranks.train(tmp_path / "one", corpus, *keys)
    for stage in 1, 2, 3:
        ranks.train(tmp_path / str(stage), corpus, *keys, "train.workers=2", f"train.zero_stage={stage}")
        assert_same_training(tmp_path / str(stage), tmp_path / "one")


@pytest.mark.parametrize(("optimizer", "workers", "stage"), [("muon", 3, 3), ("muon", 2, 2), ("adamw", 2, 1)])
def test_a_run_resumes_on_other_workers_at_another_stage(
    one_process, corpus, tmp_path, optimizer, workers, stage
):
    run_dir = shutil.copytree(one_process[optimizer], tmp_path / "run")
    shutil.rmtree(Checkpoints(str(run_dir)).folder(12))
    keys = f"train.optimizer={optimizer}", f"train.workers={workers}", f"train.zero_stage={stage}"
    ranks.train(run_dir, corpus, "train.steps=12", "data.languages=[fr,en,de]", *keys)
    assert_same_training(run_dir, one_process[optimizer])


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_killed_run_ends_exactly_where_an_unbroken_one_does(corpus, tmp_path, precision):
    keys = "train.steps=30", "train.validations=3", "model.dropout=0.1", f"train.precision={precision}"
    ranks.train(tmp_path / "whole", corpus, *keys)
    ranks.train(tmp_path / "killed", corpus, *keys, kill_at=20)
    checkpoints = Checkpoints(str(tmp_path / "killed"))
    assert checkpoints.steps() == [10]
    cut_short = shutil.copytree(checkpoints.folder(10), tmp_path / "killed/checkpoints/.draft-1/new")
    (cut_short / "weights-000.safetensors").write_bytes(b"")
    ranks.train(tmp_path / "killed", corpus, *keys)

    torch.testing.assert_close(
        *(ranks.last_state(tmp_path / run) for run in ("killed", "whole")), rtol=0, atol=0
    )
    assert not cut_short.exists()
    for kind, names in (
        ("loss", ("step", "loss", "target_tokens", "learning_rate")),
        ("validation", ["validation"]),
    ):
        killed, whole = (
            [[row[n] for n in names] for row in ranks.rows(tmp_path / run, kind)]
            for run in ("killed", "whole")
        )
        assert killed == whole


def test_more_passes_than_sentences(corpus, tmp_path):
    for name, size in ("one", 8), ("many", 1):
        ranks.train(
            tmp_path / name,
            corpus,
            "train.steps=3",
            "train.batch_tokens=8",
            f"train.micro_batch_tokens={size}",
        )
    assert ranks.rows(tmp_path / "many")[-1]["loss"] == pytest.approx(
        ranks.rows(tmp_path / "one")[-1]["loss"], rel=1e-4
    )


def test_budgets_in_tokens_and_minutes_and_a_longer_one_later(corpus, tmp_path):
    ranks.train(tmp_path, corpus, "train.tokens=1000")
    assert [row["step"] for row in ranks.rows(tmp_path)] == [4]
    minutes = (ranks.rows(tmp_path)[-1]["elapsed"] + 2) * 2 / 60
    ranks.train(tmp_path, corpus, f"train.minutes={minutes}")
    last = ranks.rows(tmp_path)[-1]
    assert last["progress"] == 1
    assert Manifest.read(tmp_path / "model").origin["steps"] == last["step"] > 4


def test_patience_stops_a_run_and_the_best_checkpoint_is_published(corpus, tmp_path):
    keys = (
        "train.learning_rate=1e-12",
        "train.steps=100",
        "train.validations=50",
        "train.patience=3",
        "train.keep=1",
    )
    ranks.train(tmp_path, corpus, *keys)
    assert [row["step"] for row in ranks.rows(tmp_path, "validation")] == [2, 4, 6, 8]
    assert Checkpoints(str(tmp_path)).steps() == [2, 8]
    assert Manifest.read(tmp_path / "model").origin["checkpoints"] == [2]


def test_divergence_stops_with_a_reason_and_saves_nothing_broken(corpus, tmp_path):
    with pytest.raises(UserError, match=r"diverged by step \d+.*train\.learning_rate"):
        ranks.train(tmp_path, corpus, "train.steps=30", "train.learning_rate=1e12")
    assert Checkpoints(str(tmp_path)).steps() == []
    assert not (tmp_path / "model").exists()


def test_a_corpus_too_small_for_a_dev_set_still_trains(tmp_path):
    ranks.train(
        tmp_path / "run", toy.write_corpus(tmp_path / "train", 5, languages=("en", "de")), "train.steps=2"
    )
    assert Manifest.read(tmp_path / "run/model").origin["checkpoints"] == [2]
