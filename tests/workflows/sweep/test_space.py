import pytest

from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.workflows.sweep.space import Space, Span
from manyway.workflows.sweep.sweep import Sweep


def recipe(*keys):
    return Recipe.from_arguments(["run_dir=nowhere", "data.train=nothing", *keys])


def test_values_take_the_types_of_their_keys():
    space = Space.of(
        recipe(
            "tune.search=random",
            "tune.space.mixture.temperature={low: 1, high: 100, log: true}",
            "tune.space.model.width={low: 64, high: 256, step: 64}",
            "tune.space.model.experts=[null,4,4]",
            "tune.space.train.recompute=true",
        )
    )
    assert space.axes == {
        "mixture.temperature": Span(1, 100, True, None, is_whole=False),
        "model.width": Span(64, 256, False, 64, is_whole=True),
        "model.experts": [{"model.experts": None}, {"model.experts": 4}],
        "train.recompute": [{"train.recompute": True}],
    }


def test_a_section_moves_several_keys_together():
    space = Space.of(recipe("tune.space.model=[{width: 64, heads: 2}, {preset: small}]"))
    assert space.values_at({"model": 0}) == {"model.width": 64, "model.heads": 2}
    assert space.keys == ["model.width", "model.heads", "model.preset"]


def test_overrides_replace_and_remove_the_axes_of_a_file(tmp_path):
    (tmp_path / "r.yaml").write_text("tune: {space: {model.width: [64], mixture.temperature: [1, 2]}}")
    given = ["run_dir=x", "data.train=y", "tune.space.model.width=null", "tune.space.mixture.temperature=[5]"]
    space = Space.of(Recipe.from_arguments([str(tmp_path / "r.yaml"), *given]))
    assert space.axes == {"mixture.temperature": [{"mixture.temperature": 5.0}]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("tune.space.model.widht=[1]", "model.widht is not a recipe key .*width"),
        ("tune.space.model.width=[64,wide]", "model.width=wide"),
        ("tune.space.mixture.temperature=[0]", "mixture.temperature=0"),
        ("tune.space.model.width=[]", "model.width"),
        ("tune.space.model=[3]", "model is a section"),
        ("tune.space.train.tokens=[1,2]", "equal budgets"),
        ("tune.space.data.dev=[a,b]", "judged alike"),
        ("tune.space.data.term_hints=[0,0.2]", "needs data.dev"),
        ("data.dev=d;tune.space.data.directions=[en:de,en:*]", "needs tune.directions"),
        ("tune.space.model.width={low: 1, high: 9}", "needs a list for model.width"),
        ("tune.search=random;tune.space.model.width={low: 9, high: 1}", "less than high"),
        ("tune.search=random;tune.space.model.preset={low: 1, high: 2}", "model.preset=1"),
        ("tune.scheduler=pbt;tune.space.model.width=[64]", "mixture.temperature alone"),
        ("tune.scheduler=pbt;tune.trials=1", "two or more"),
        ("tune.scheduler=asha;train.validations=1", "2 or more"),
        ("mixture.temperatures=[1,2]", "would override"),
        ("train.minutes=3", "train.minutes=null"),
        ("train.flops=1e9;train.tokens=5", "one budget"),
        ("tune.compare_by=loss;tune.space.vocabulary.size=[400,500]", "changes pieces"),
        (f"tune.space.train.seed={list(range(200))};tune.space.model.ffn={list(range(1, 99))}", "limit"),
    ],
)
def test_a_sweep_that_would_mislead_is_refused_before_any_work(keys, message):
    with pytest.raises(UserError, match=message):
        Sweep(recipe(*keys.split(";")))
