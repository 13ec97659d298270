"""What makes a sweep's trials comparable."""

from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.train.settings import Hardware
from manyway.workflows.plan import plan_run
from manyway.workflows.sweep import search
from manyway.workflows.sweep.space import Space, Values, shaping_data


def refuse_unequal_trials(recipe: Recipe, space: Space) -> None:
    train, spec = recipe.train, recipe.tune
    if train.minutes:
        raise UserError(
            "a sweep needs a budget that does not depend on the machine's load: "
            "write train.minutes=null, and give train.tokens or train.flops"
        )
    if train.flops and (train.tokens or train.steps):
        raise UserError("a sweep takes one budget: train.flops, or train.tokens, or train.steps")
    if recipe.data.monolingual:
        raise UserError("a sweep judges translations, so it cannot go with data.monolingual")
    if spec.scheduler != "none" and train.validations < 2:
        raise UserError(f"tune.scheduler={spec.scheduler} needs train.validations of 2 or more")
    if spec.scheduler == "pbt" and search.planned_trials(spec, space) < 2:
        raise UserError("tune.scheduler=pbt needs a population of two or more temperatures")
    if spec.compare_by == "loss" and (shaping := shaping_data(dict.fromkeys(space.keys))):
        raise UserError(
            f"tune.compare_by=loss cannot go with a sweep of {min(shaping)}, which changes pieces"
        )


def judged_directions(recipe: Recipe) -> tuple[str, ...]:
    is_given = recipe.tune.directions != ("*:*",)
    return recipe.tune.directions if is_given else recipe.train.validation_directions


def common_values(reference: Recipe, space: Space, data: Prepared) -> Values:
    """The keys that make trials comparable. A budget in steps, or the default one, is fixed in tokens."""
    shares_vocabulary = not shaping_data(dict.fromkeys(space.keys))
    values: Values = {
        "train.select_by": reference.tune.compare_by or ("loss" if shares_vocabulary else "chrf"),
        "train.validation_directions": judged_directions(reference),
    }
    if not reference.train.flops:
        settings = plan_run(reference, data, Hardware("cpu", 1, 1, has_bf16=False)).settings
        in_steps = settings.steps and settings.steps * settings.batch_tokens
        values |= {"train.tokens": min(filter(None, (settings.tokens, in_steps))), "train.steps": None}
    return values
