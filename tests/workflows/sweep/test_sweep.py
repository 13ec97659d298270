import csv
import json
from pathlib import Path

import pytest
import torch
from lxml import html

import manyway
import ranks
import sweeps
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.evaluate.metrics import chrf
from manyway.spec.recipe import Recipe
from manyway.workflows.sweep.results import write_results

GRID = ("tune.space.mixture.temperature=[1,100]", "tune.space.model.heads=[2,5]", "tune.judge=low")


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    return sweeps.write_corpora(tmp_path_factory.mktemp("corpora"))


@pytest.fixture(scope="module")
def grid(tmp_path_factory, corpora):
    """Interrupted half way. A width of 32 cannot have five heads."""
    folder = tmp_path_factory.mktemp("grid") / "<b>"
    sweeps.run(sweeps.sweep(folder, corpora, *GRID), most=2)
    return write_results(sweeps.run(sweeps.sweep(folder, corpora, *GRID)))


def test_a_high_temperature_wins_for_the_small_language_and_loses_for_the_large(grid):
    hot, cold = grid.finished
    assert (hot.values["mixture.temperature"], cold.values["mixture.temperature"]) == (100, 1)
    assert hot.chrf["en:de"] < cold.chrf["en:de"]
    assert grid.behind[cold.number].difference == pytest.approx(cold.chrf["en:cs"] - hot.chrf["en:cs"])
    assert hot.interim[0] < hot.interim[-1] < 0


def test_the_table_has_every_trial_and_why_one_failed(grid):
    rows = list(csv.DictReader(Path(grid.sweep.folder, "trials.csv").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["finished", "finished", "failed", "failed"]
    assert "heads" in rows[-1]["error"]
    assert [int(row["tokens"]) for row in rows[:2]] == pytest.approx([15000] * 2, abs=300)


def test_the_best_bundle_is_calibrated_and_gives_its_score(grid):
    questions = grid.sweep.exam.directions["en:cs"]
    assert Manifest.read(f"{grid.sweep.folder}/model").defaults.chrf
    results = manyway.load(grid.sweep.folder, "int8", 1, False).translate(questions.sources, "cs", "en")
    assert chrf([each.text for each in results], questions.references) == grid.sweep.score(grid.best)


def test_the_page_has_its_plots_and_keeps_text_as_text(grid):
    page = html.parse(Path(grid.sweep.folder, "report.html")).getroot()
    text = page.text_content()
    for words in ("/<b>", "High-resource", "Mid-resource", "Low-resource", "Pareto front", "failed: model"):
        assert words in text
    assert len(page.findall(".//svg")) == len(list(Path(grid.sweep.folder, "plots").iterdir())) == 4


def test_a_resumed_sweep_retries_only_failures_and_refuses_changes(grid, corpora):
    again = sweeps.sweep(grid.sweep.folder, corpora, *GRID, "tune.concurrent=2", "train.threads=2")
    assert [each.values["model.heads"] for each in iter(again.next_trial, None)] == [5, 5]
    for change in ("train.tokens=9", "tune.judge=worst", "tune.space.model.heads=[2]"):
        with pytest.raises(UserError, match=f"cannot resume .* {change.split('=')[0][:10]}"):
            sweeps.sweep(grid.sweep.folder, corpora, *GRID, change)


def test_a_key_that_is_newer_than_the_sweep_had_its_default(tmp_path, corpora):
    sweeps.sweep(tmp_path, corpora)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    del manifest["recipe"]["train.warmup"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=r"with another train\.warmup"):
        sweeps.sweep(tmp_path, corpora, "train.warmup=0.2")
    assert sweeps.sweep(tmp_path, corpora).has_work()


def test_a_folder_with_a_model_is_not_overwritten(tmp_path, corpora):
    (tmp_path / "model").mkdir()
    with pytest.raises(UserError, match="other work"):
        sweeps.sweep(tmp_path, corpora)


def test_budgets_are_equal_and_corpora_shared(tmp_path, corpora):
    space = ["tune.space.model.width=[32,64]", "tune.space.vocabulary.size=[400,500]"]
    for budget in ("flops=1e10", "steps=10"):
        sweep = sweeps.sweep(tmp_path / budget, corpora, *space, "train.tokens=null", f"train.{budget}")
        runs = [sweep.begin(each, sweeps.HARDWARE).run for each in iter(sweep.next_trial, None)]
        assert len({run.data_dir for run in runs}) == len(list((tmp_path / budget).glob("data*"))) == 2
        assert {run.settings.select_by for run in runs} == {"chrf"}
        tokens = {run.settings.tokens for run in runs}
        assert tokens == {2560} if budget == "steps=10" else len(tokens) == 4


def test_a_population_s_best_recipe_trains_the_same_weights_in_one_go(tmp_path, corpora):
    keys = ["tune.scheduler=pbt", "tune.space.mixture.temperature=[1,100]", "train.validations=2"]
    keys += ["train.tokens=3000"]
    sweeps.run(sweeps.sweep(tmp_path, corpora, *keys), most=3)
    standings = write_results(sweeps.run(sweeps.sweep(tmp_path, corpora, *keys)))
    sweep = standings.sweep
    assert [each.status for each in sweep.trials] == ["handed on"] * 2 + ["finished"] * 2
    assert sum(each.cost.tokens for each in sweep.trials) == pytest.approx(6000, abs=600)
    changed = sweep.trials[-1]
    assert sorted(changed.values["mixture.temperatures"]) == [1, 100]
    best = Recipe.from_arguments([str(tmp_path / "best.yaml")])
    assert list(best.mixture.temperatures) == standings.best.values["mixture.temperatures"]
    ranks.run_recipe(best.with_values(changed.values))
    torch.testing.assert_close(
        ranks.last_state(best.run_dir), ranks.last_state(sweep.folder_of(changed.number)), rtol=0, atol=0
    )
