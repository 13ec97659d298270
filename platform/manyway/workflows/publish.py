"""From a run's checkpoints to a bundle."""

import shutil
from collections.abc import Sequence
from typing import Any

from manyway import storage
from manyway.bundle.exporting import copy_licence
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import save_weights
from manyway.data.prepared import Prepared
from manyway.engine import shortlist
from manyway.errors import UserError
from manyway.model.folding import fold
from manyway.text.codec import Codec
from manyway.train import cost
from manyway.train.checkpoint import Checkpoints, Position
from manyway.train.settings import Run
from manyway.train.transfer import Inheritance
from manyway.workflows.calibrate import calibrate
from manyway.workflows.plan import bundle_of


def publish_run(run: Run, data: Prepared, position: Position) -> None:
    shape, steps = run.identity.choices.architecture, position.chosen_steps(run.settings)
    inherited = Inheritance.of(run, data.codec)
    parent, unchanged = inherited.parent, run.model.parent if inherited.keeps_old_languages else None
    directions = {source: set(targets) for source, targets in data.manifest.directions.items()}
    if parent and (unchanged if run.model.keep_directions is None else run.model.keep_directions):
        for source, targets in parent.directions.items():
            directions.setdefault(source, set()).update(targets)
    codec = data.manifest.codec
    is_joined = run.augment.joined_sources > 0 or bool(unchanged and codec.joined_sources)
    manifest = Manifest(
        architecture=shape.folded,
        codec=codec.model_copy(update={"joined_sources": is_joined}),
        languages=data.codec.languages,
        directions={source: tuple(sorted(targets)) for source, targets in sorted(directions.items())},
        licence=parent.licence if parent else None,
        origin=_origin(run, data, position, inherited) | {"checkpoints": steps},
    )
    with storage.publish(bundle_of(run.run_dir)) as draft:
        data.copy_text_files(draft)
        if run.model.parent:
            copy_licence(storage.fetch(run.model.parent), draft)
        save_weights(draft, fold(shape, Checkpoints(run.run_dir).mean_weight(steps), data.codec))
        if run.calibrates or unchanged:  # an unchanged parent's choices are taken over, at no cost
            manifest = calibrate(draft, manifest, data, unchanged)
        storage.write_manifest(draft, manifest)


def finish_bundle(source: str, destination: str, data: Prepared) -> None:
    """Publish a copy of a bundle, with the shortlist, defaults and routes that its run may have left out."""
    with storage.publish(destination) as draft:
        shutil.copytree(storage.fetch(source), draft, dirs_exist_ok=True)
        if not (draft / shortlist.FILE).exists():
            storage.write_manifest(draft, calibrate(draft, Manifest.read(source), data))


def publish_checkpoints(run_dir: str, steps: Sequence[int], destination: str) -> None:
    """Publish a finished run's bundle again, with the mean of some of its checkpoints as the weights."""
    checkpoints, manifest = Checkpoints(run_dir), Manifest.read(bundle_of(run_dir))
    latest, kept = checkpoints.latest(), checkpoints.steps()
    if not latest or not steps or not set(steps) <= set(kept):
        raise UserError(f"{run_dir} has checkpoints of these steps: {', '.join(map(str, kept)) or 'none'}")
    with storage.publish(destination) as draft:
        old_weights = shutil.ignore_patterns("weights-*")
        shutil.copytree(storage.fetch(bundle_of(run_dir)), draft, ignore=old_weights, dirs_exist_ok=True)
        codec = Codec.load(draft, manifest.codec, manifest.languages)
        save_weights(draft, fold(latest.identity.choices.architecture, checkpoints.mean_weight(steps), codec))
        origin = manifest.origin | {"checkpoints": sorted(steps)}
        storage.write_manifest(draft, manifest.model_copy(update={"origin": origin}))


def _origin(run: Run, data: Prepared, position: Position, inherited: Inheritance) -> dict[str, Any]:
    choices = run.identity.choices
    origin = {
        "recipe": run.identity.recipe | choices.as_recipe_keys(),
        "data": data.fingerprint,
        "sources": data.manifest.settings["data.train"],
        "lengths": data.manifest.long_sentences,
        "steps": position.step,
        "target_tokens": position.target_tokens,
        "flops": position.target_tokens * cost.flops_per_token(choices.architecture, inherited.is_frozen),
        "worker_hours": position.device_seconds / 3600,
        "estimated_kwh": position.kwh,
    }
    if run.data_dir != storage.join(run.run_dir, "data"):
        origin["data_dir"] = run.data_dir
    if parent := inherited.parent:
        origin["parent_flops"] = parent.origin.get("flops", 0) + parent.origin.get("parent_flops", 0)
    return origin
