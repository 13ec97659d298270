import pytest

from manyway.cli import main
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.workflows.estimate import estimate


def estimate_of(*keys, tflops=None):
    given = "run_dir=nowhere", "data.train=none", "vocabulary.size=32000", "train.tokens=1e9"
    return estimate(Recipe.from_arguments([*given, *keys]), tflops)


@pytest.mark.parametrize(("preset", "millions"), [("base", 60.5), ("big", 209), ("3b", 2885), ("12b", 11405)])
def test_presets_have_their_sizes(preset, millions):
    assert estimate_of(f"model.preset={preset}").parameters / 1e6 == pytest.approx(millions, rel=0.005)


def test_time_follows_the_arithmetic_and_idle_experts_cost_none():
    dense = estimate_of("model.preset=base", "train.workers=4", tflops=50)
    assert dense.hours == pytest.approx(6 * dense.parameters * 1e9 / 200e12 / 3600)
    sparse = estimate_of(
        "model.preset=base", "train.workers=4", "model.experts=16", "model.experts_per_token=1", tflops=50
    )
    assert sparse.parameters > 3 * dense.parameters
    assert sparse.hours == pytest.approx(dense.hours, rel=0.001)


def test_memory_falls_with_the_stage_and_with_each_saving():
    def totals(*keys):
        return [
            sum(kinds.values())
            for kinds in estimate_of("model.preset=3b", "train.workers=8", *keys).memory.values()
        ]

    assert totals()[0] > totals()[1] > totals()[2] > totals("train.offload=true")[2]
    assert totals("train.recompute=true")[2] < totals()[2]


def test_without_prepared_data_it_asks_for_what_the_corpus_would_decide():
    with pytest.raises(UserError, match=r"set vocabulary\.size and a budget"):
        estimate_of("vocabulary.size=null", "train.tokens=null")


def test_the_command(capsys):
    main(
        ["plan", "run_dir=a", "data.train=b", "vocabulary.size=32000", "model.preset=big", "train.minutes=60"]
    )
    assert "1.00 GPU-hours" in capsys.readouterr().out
