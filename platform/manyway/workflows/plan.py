"""From a recipe to a run: prepare its data, make its open choices, and check it against the run_dir."""

from typing import Any

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.spec.training import RESUMABLE
from manyway.train import schedule
from manyway.train.checkpoint import Checkpoints
from manyway.train.settings import CorpusFacts, Hardware, Identity, Run, choose, settle
from manyway.workflows.prepare import prepare


def bundle_of(run_dir: str) -> str:
    return storage.join(run_dir, "model")


def prepare_run(recipe: Recipe) -> Prepared:
    """Prepare the data if need be, and refuse a recipe that would change or overwrite an earlier run."""
    latest = Checkpoints(recipe.run_dir).latest()
    if latest:
        _refuse_changes(recipe, latest.identity)
    elif storage.exists(bundle_of(recipe.run_dir)):
        raise UserError(
            f"{recipe.run_dir} has a model and no checkpoint to resume from; choose a new run_dir"
        )
    data = prepare(recipe.run_dir, recipe.data, recipe.vocabulary, recipe.model.parent)
    if latest and latest.identity.data != data.fingerprint:
        raise UserError(
            f"{recipe.run_dir} was trained on other data or vocabulary settings; choose a new run_dir"
        )
    return data


def plan_run(recipe: Recipe, data: Prepared, hardware: Hardware) -> Run:
    parent = recipe.model.parent and storage.absolute(recipe.model.parent)
    if latest := Checkpoints(recipe.run_dir).latest():
        identity = latest.identity
    else:
        shape = Manifest.read(parent).architecture if parent else None
        choices = choose(recipe, hardware, CorpusFacts(data.languages, len(data.codec), data.tokens), shape)
        identity = Identity(recipe=_fixed_keys(recipe), choices=choices, data=data.fingerprint)
    settings = settle(recipe.train, identity.choices, hardware, data.tokens)
    run_dir, data_dir = storage.absolute(recipe.run_dir), storage.absolute(recipe.prepared)
    return Run(run_dir, data_dir, identity, settings, recipe.mixture, parent)


def is_finished(run: Run) -> bool:
    """Whether the budget is spent and the bundle holds its result."""
    latest, bundle = Checkpoints(run.run_dir).latest(), bundle_of(run.run_dir)
    if (
        not latest
        or schedule.share_spent(run.settings, latest.position) < 1
        or not storage.is_published(bundle)
    ):
        return False
    return Manifest.read(bundle).origin.get("steps") == latest.position.step


def _fixed_keys(recipe: Recipe) -> dict[str, Any]:
    """`data` and `vocabulary` are left to preparation, which compares the files and not their names."""
    sections = recipe.model_dump(mode="json", include={"model", "mixture", "train"})
    dotted = {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
    return {key: value for key, value in dotted.items() if key not in RESUMABLE}


def _refuse_changes(recipe: Recipe, before: Identity) -> None:
    chosen = before.choices.as_recipe_keys()
    changes = [
        f"{key} was {'not set' if old is None else old}"
        for key, value in _fixed_keys(recipe).items()
        if value != (old := before.recipe.get(key)) and (value is None or value != chosen.get(key))
    ]
    if changes:
        raise UserError(
            f"cannot resume {recipe.run_dir} with a changed recipe ({'; '.join(changes)}); "
            "choose a new run_dir"
        )
