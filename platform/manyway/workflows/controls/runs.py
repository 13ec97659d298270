"""Derive the controls of a multilingual recipe, and train them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from manyway import languages, storage
from manyway.bundle.manifest import Manifest
from manyway.data.mixture import Mixture, count_labels
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.spec.recipe import Recipe
from manyway.spec.training import SHAPE_KEYS
from manyway.workflows.exam import Exam
from manyway.workflows.plan import prepare_run
from manyway.workflows.prepare import prepare_recipe
from manyway.workflows.records import write_dev, write_recipe
from manyway.workflows.sweep.space import BUDGET

Arm = Literal["multilingual", "scrambled", "same-passes", "same-budget"]
Train = Callable[[Arm, Recipe], str]
"""Trains or resumes a recipe, and gives its bundle."""

_SHAPE = [f"model.{key}" for key in SHAPE_KEYS]
_DROPOUT = ["model.dropout", "model.attention_dropout", "model.ffn_dropout"]
_NEED_MORE_LANGUAGES = ["augment.code_switch", "augment.joined_sources", "train.online_backtranslation"]
_SIZED_FOR_ALL = [*_DROPOUT, "vocabulary.size", "train.batch_tokens", "train.patience", "mixture.max_repeats"]
_BILINGUAL_VALIDATIONS = 10
_DRAWS, _DRAW_TOKENS = 100, 50_000


@dataclass(frozen=True)
class Experiment:
    folder: str
    direction: str
    helpers: tuple[str, ...]
    exam: Exam
    bundles: dict[Arm, str]
    passes: dict[Arm, float]
    """How often each saw a training pair of the direction."""


def run_controls(recipe: Recipe, pattern: str, train: Train) -> Experiment:
    """The recipe runs as it is, in its own run_dir. The controls follow from what that run spent."""
    if recipe.augment.scramble:
        raise UserError("the recipe already sets augment.scramble; controls need one without it")
    data = prepare_run(recipe)
    direction = _one_direction(pattern, data)
    name = ":".join(direction)
    helpers = tuple(sorted({tag for each in data.directions for tag in each} - set(direction)))
    if not helpers:
        raise UserError(f"the recipe trains no language beside those of {name}, so there is nothing to test")
    exam = _exam(data, name)
    folder = storage.join(recipe.run_dir, "controls", "_".join(direction))

    bundles: dict[Arm, str] = {"multilingual": train("multilingual", recipe)}
    origin = Manifest.read(bundles["multilingual"]).origin
    common = {key: origin["recipe"][key] for key in _SHAPE if not recipe.model.parent}
    common["train.validation_directions"] = [name]
    alone = recipe.with_values(common | _bilingual_values(recipe, data, direction, folder))
    own_data = prepare_recipe(alone)
    passes = _passes_a_token(recipe, data, direction) * origin["target_tokens"]
    passes = min(passes, recipe.mixture.max_repeats or passes)
    own_rate = _passes_a_token(alone, own_data, direction)
    controls: dict[Arm, Recipe] = {
        "scrambled": recipe.with_values(common | _scrambled_values(recipe, origin, helpers)),
        "same-passes": alone.with_values({"train.tokens": max(1, round(passes / own_rate))}),
        "same-budget": alone.with_values({"train.flops": origin["flops"]}),
    }
    for arm, control in controls.items():
        placed = control.with_values({"run_dir": storage.join(folder, arm)})
        write_recipe(storage.join(folder, f"{arm}.yaml"), placed)
        bundles[arm] = train(arm, placed)
    seen = dict.fromkeys(bundles, passes)
    for arm in ("same-passes", "same-budget"):
        seen[arm] = own_rate * Manifest.read(bundles[arm]).origin["target_tokens"]
    return Experiment(storage.absolute(folder), name, helpers, exam, bundles, seen)


def _one_direction(pattern: str, data: Prepared) -> Direction:
    source, target = (languages.resolve(side, data.languages) for side in languages.split_direction(pattern))
    if (source, target) not in data.directions:
        raise UserError(f"the recipe does not train {source}:{target}, so it has no bilingual baseline")
    return source, target


def _exam(data: Prepared, name: str) -> Exam:
    """Dev data must be there, to stop each control at its best."""
    on_dev = Exam.of(data, "dev", [name])
    try:
        return Exam.of(data, "test", [name])
    except UserError:
        return on_dev


def _scrambled_values(recipe: Recipe, origin: dict[str, Any], helpers: tuple[str, ...]) -> dict[str, Any]:
    """The same corpus, draws and steps."""
    values = {key: origin["recipe"][key] for key in (*_DROPOUT, "train.batch_tokens", "train.learning_rate")}
    if recipe.train.minutes:
        values |= dict.fromkeys(BUDGET) | {"train.steps": origin["steps"]}
    return values | {"augment.scramble": helpers, "data_dir": recipe.prepared}


def _bilingual_values(recipe: Recipe, data: Prepared, direction: Direction, folder: str) -> dict[str, Any]:
    """What was sized for all languages is chosen anew: it would make a small corpus look worse than it is."""
    values: dict[str, Any] = dict.fromkeys([*BUDGET, *_NEED_MORE_LANGUAGES, *_SIZED_FOR_ALL])
    if not recipe.data.dev:  # rows held out anew would be others than the multilingual model's
        tags = {tag for shard in data.shards if set(direction) <= set(shard.languages) for tag in shard.tags}
        values["data.dev"] = write_dev(folder, data, direction, tags)
    return values | {
        "data_dir": storage.join(folder, "data"),
        "data.languages": direction,
        "data.directions": [":".join(direction)],
        "train.validations": max(recipe.train.validations, _BILINGUAL_VALIDATIONS),
    }


def _passes_a_token(recipe: Recipe, data: Prepared, direction: Direction) -> float:
    """Passes over the direction for each target token of the run, from draws spread over its budget."""
    unbounded = recipe.mixture.model_copy(update={"max_repeats": None})
    mixture = Mixture(data.shards, data.pair_counts, data.directions, unbounded, recipe.train.seed)
    place, pairs, tokens = data.directions.index(direction), 0, 0
    for step in range(_DRAWS):
        drawn = mixture.draw(step, _DRAW_TOKENS, (step + 0.5) / _DRAWS)
        pairs += int((drawn["direction"] == place).sum())
        tokens += count_labels(drawn)
    return pairs / tokens / data.sizes[direction]
