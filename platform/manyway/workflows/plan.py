"""From a recipe to a run: prepare its data, make its open choices, and check it against the run_dir."""

from typing import Any

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data.prepared import Prepared
from manyway.data.spreading import Spread, in_turn
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.spec.shaping import Givens
from manyway.spec.training import RESUMABLE
from manyway.text.codec import Codec
from manyway.train import cost, schedule
from manyway.train.checkpoint import Checkpoints
from manyway.train.settings import Hardware, Identity, Run, choose, settle
from manyway.train.transfer import Inheritance
from manyway.train.unseen import new_sources
from manyway.workflows.prepare import prepare_recipe


def bundle_of(run_dir: str) -> str:
    return storage.join(run_dir, "model")


def prepare_run(recipe: Recipe, spread: Spread = in_turn) -> Prepared:
    """Prepare the data if need be, and refuse a recipe that would change or overwrite an earlier run."""
    latest = Checkpoints(recipe.run_dir).latest()
    if latest:
        _refuse_changes(recipe, latest.identity)
    elif storage.exists(bundle_of(recipe.run_dir)):
        raise UserError(
            f"{recipe.run_dir} has a model and no checkpoint to resume from; choose a new run_dir"
        )
    data = prepare_recipe(recipe, spread)
    if latest and latest.identity.data != data.fingerprint:
        raise UserError(
            f"{recipe.run_dir} was trained on other data or vocabulary settings; choose a new run_dir"
        )
    return data


def plan_run(recipe: Recipe, data: Prepared, hardware: Hardware) -> Run:
    if latest := Checkpoints(recipe.run_dir).latest():
        identity = latest.identity
    else:
        choices = choose(recipe, hardware, givens_of(recipe, data.codec), data.tokens)
        identity = Identity(recipe=_fixed_keys(recipe), choices=choices, data=data.fingerprint)
    inherited = Inheritance(recipe.model, recipe.train, identity.choices.architecture, data.codec)
    settings = settle(recipe.train, identity.choices, hardware, data.tokens, inherited.is_frozen)
    run_dir, data_dir = storage.absolute(recipe.run_dir), storage.absolute(recipe.prepared)
    bundles = recipe.model.model_dump(include={"parent", "language_model"}, exclude_none=True)
    model = recipe.model.model_copy(update={key: storage.absolute(path) for key, path in bundles.items()})
    run = Run(run_dir, data_dir, identity, settings, recipe.mixture, recipe.augment, model)
    _refuse_idle(run, data, inherited)
    return run


def givens_of(recipe: Recipe, codec: Codec) -> Givens:
    model = recipe.model
    parent, fused = (Manifest.read(path) if path else None for path in (model.parent, model.language_model))
    if fused and model.language_model:
        own = Codec.load(storage.fetch(model.language_model), fused.codec, fused.languages)
        if own.vocabulary.pieces != codec.vocabulary.pieces:
            raise UserError("model.language_model has another vocabulary; train one with vocabulary.like")
        if own.spec.reverse != codec.spec.reverse:
            raise UserError("model.language_model needs the same vocabulary.reverse as this run")
    added = tuple(language for language in codec.languages if not parent or language not in parent.languages)
    return Givens(
        len(codec),
        added or (parent and parent.architecture.adapter_languages) or codec.languages,
        recipe.data.monolingual,
        () if recipe.data.monolingual else codec.source_factor_sizes,
        codec.target_factor_sizes,
        parent.architecture if parent else None,
        fused.architecture if fused else None,
        bool(added),
    )


def _refuse_idle(run: Run, data: Prepared, inherited: Inheritance) -> None:
    """Refuse settings that would have nothing to act on."""
    settings, shape = run.settings, run.identity.choices.architecture
    if all(map(inherited.is_frozen, cost.sizes(shape))):
        raise UserError("train.freeze leaves nothing to learn; add model.adapter_width or model.lora_rank")
    if settings.online_backtranslation and not any(new_sources(data.directions).values()):
        raise UserError("train.online_backtranslation needs a direction that data.directions leaves unseen")
    if settings.validation_directions != ("*:*",) and not run.validated(data.directions):
        raise UserError("train.validation_directions names none of data.directions")


def is_finished(run: Run) -> bool:
    """Whether the budget is spent and the bundle holds its result."""
    latest, bundle = Checkpoints(run.run_dir).latest(), bundle_of(run.run_dir)
    if (
        not latest
        or schedule.share_spent(run.settings, latest.position) < 1
        or not storage.is_published(bundle)
    ):
        return False
    origin, chosen = Manifest.read(bundle).origin, latest.position.chosen_steps(run.settings)
    return origin.get("steps") == latest.position.step and origin.get("checkpoints") == chosen


def _fixed_keys(recipe: Recipe) -> dict[str, Any]:
    """`data` and `vocabulary` are left to preparation, which compares the files and not their names."""
    dotted = recipe.dotted("model", "mixture", "augment", "train")
    return {key: value for key, value in dotted.items() if key not in RESUMABLE}


def _refuse_changes(recipe: Recipe, before: Identity) -> None:
    chosen = before.choices.as_recipe_keys()
    defaults = _fixed_keys(Recipe(run_dir=recipe.run_dir, data=recipe.data))  # of keys newer than the run
    changes = [
        f"{key} was {'not set' if old is None else old}"
        for key, value in _fixed_keys(recipe).items()
        if value != (old := before.recipe.get(key, defaults[key]))
        and (value is None or value != chosen.get(key))
    ]
    if changes:
        raise UserError(
            f"cannot resume {recipe.run_dir} with a changed recipe ({'; '.join(changes)}); "
            "choose a new run_dir"
        )
