import pytest

from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.spec.shaping import Givens
from manyway.train.settings import Hardware, choose, settle

LAPTOP, OLD_LAPTOP, CLUSTER = (
    Hardware("cpu", 1, 2, True),
    Hardware("cpu", 1, 2, False),
    Hardware("cuda", 8, 4, True),
)


def recipe_of(*keys):
    return Recipe.from_arguments(["run_dir=a", "data.train=b", *keys])


def choices_for(*keys, hardware=LAPTOP, corpus=2_000_000):
    return choose(recipe_of(*keys), hardware, Givens(4000, ("de", "en")), corpus)


def test_the_model_grows_with_the_budget_and_the_corpus():
    widths = [
        choices_for("train.minutes=5").architecture.width,
        choices_for("train.minutes=600").architecture.width,
        choices_for("train.minutes=600", hardware=CLUSTER).architecture.width,
        choices_for("train.minutes=600", hardware=CLUSTER, corpus=10**9).architecture.width,
    ]
    assert widths == [128, 256, 256, 1024]


def test_dropout_grows_as_the_corpus_repeats():
    rates = [choices_for("model.preset=tiny", f"train.tokens={tokens}").dropout for tokens in (2e6, 4e7, 1e9)]
    assert rates == [0, 0.1, 0.3]


def test_a_budget_in_steps_gives_the_same_choices_on_any_hardware():
    assert choices_for("train.steps=50000") == choices_for("train.steps=50000", hardware=CLUSTER)


def test_dropout_covers_every_site_unless_one_is_set():
    choices = choices_for("model.dropout=0.2", "model.attention_dropout=0")
    assert (choices.dropout, choices.attention_dropout, choices.ffn_dropout) == (0.2, 0, 0.2)


def test_bf16_only_where_the_hardware_has_it():
    settings = [
        settle(recipe_of().train, choices_for(), hardware, 10**6) for hardware in (LAPTOP, OLD_LAPTOP)
    ]
    assert [(each.precision, each.tokens) for each in settings] == [("bf16", 10**7), ("fp32", 10**7)]


def test_a_width_that_the_heads_do_not_divide_is_refused():
    with pytest.raises(UserError, match=r"model: width 130 .*heads"):
        choices_for("model.width=130")
