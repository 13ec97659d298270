import json
import shutil

import pytest

import manyway
import ranks
import toy
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.train.settings import Hardware
from manyway.workflows.plan import is_finished, plan_run, prepare_run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    ranks.train(folder / "run", toy.write_corpus(folder / "train"), "train.steps=2", "train.warmup=0.1")
    return folder


def plan(folder, *keys):
    given = [f"run_dir={folder}/run", f"data.train={folder}/train", "train.steps=2", "train.warmup=0.1"]
    recipe = Recipe.from_arguments([*given, *ranks.SMALL, *keys])
    return plan_run(recipe, prepare_run(recipe), Hardware("cpu", 2, 1, True))


def test_budget_and_hardware_may_change_and_earlier_choices_stay(folder):
    assert is_finished(plan(folder))
    longer = plan(folder, "train.steps=10000000", "train.zero_stage=3", "model.dropout=0", "model.ffn=128")
    assert not is_finished(longer)
    assert longer.identity == plan(folder).identity


@pytest.mark.parametrize(
    "change",
    [
        *(
            "model.width=64",
            "model.dropout=0.3",
            "mixture.temperature=1",
            "train.seed=2",
            "train.warmup=0.05",
        ),
        *("train.batch_tokens=null", "vocabulary.size=320", "data.languages=[en,de]", "data.directions=en:*"),
    ],
)
def test_any_other_change_is_refused_with_its_key(folder, change):
    with pytest.raises(UserError, match=change.partition("=")[0]):
        plan(folder, change)


def test_a_key_that_is_newer_than_the_run_is_no_change_at_its_default(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "copy")
    for file in (tmp_path / "copy/checkpoints").glob("*/manifest.json"):
        stored = json.loads(file.read_text())
        del stored["identity"]["recipe"]["train.balance"]
        file.write_text(json.dumps(stored))
    assert is_finished(plan(tmp_path / "copy"))
    with pytest.raises(UserError, match=r"train\.balance was 0\.01"):
        plan(tmp_path / "copy", "train.balance=0.5")


def test_a_model_without_checkpoints_is_not_overwritten(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("checkpoints"))
    with pytest.raises(UserError, match="no checkpoint"):
        plan(tmp_path / "copy")


def test_a_child_starts_from_its_parent(tmp_path):
    parent, corpus = toy.bundle(tmp_path / "parent", trained=True), toy.write_corpus(tmp_path / "train")
    keys = [f"{key.partition('=')[0]}=null" for key in ranks.SMALL if key.startswith("model.")]
    ranks.train(tmp_path / "child", corpus, *keys, f"model.parent={parent}", "train.steps=3")
    text = toy.corpus(1, seed=5)["en"][0]
    assert manyway.load(tmp_path / "child").translate([text], to="cs")[0].text == toy.translation(
        text, "en", "cs"
    )
