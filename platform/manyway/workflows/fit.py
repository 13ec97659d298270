"""Train a planned run and publish its bundle. Every rank of a process group calls `fit`."""

from functools import partial

import torch
import torch.distributed as dist

from manyway import storage
from manyway.bundle.exporting import copy_licence
from manyway.bundle.manifest import Manifest
from manyway.data.prepared import Prepared
from manyway.train.checkpoint import Checkpoints, Position
from manyway.train.cost import flops_per_token
from manyway.train.loop import Trainer
from manyway.train.settings import Run
from manyway.train.supervisor import Supervisor
from manyway.workflows.calibrate import calibrate
from manyway.workflows.plan import bundle_of
from manyway.workflows.validate import dev_chrf


def fit(run: Run, device: torch.device, supervisor: Supervisor) -> None:
    data = Prepared.open(run.data_dir)
    position = Trainer(run, data, device, partial(dev_chrf, run, data.codec), supervisor).train()
    if position and dist.get_rank() == 0:
        _publish(run, data, position)


def _publish(run: Run, data: Prepared, position: Position) -> None:
    assert position.best_step is not None
    choices = run.identity.choices
    manifest = Manifest(
        architecture=choices.architecture,
        codec=data.manifest.codec,
        languages=data.languages,
        directions=data.manifest.directions,
        licence=Manifest.read(run.parent).licence if run.parent else None,
        origin={
            "recipe": run.identity.recipe | choices.as_recipe_keys(),
            "data": data.fingerprint,
            "steps": position.step,
            "best_step": position.best_step,
            "target_tokens": position.target_tokens,
            "flops": position.target_tokens * flops_per_token(choices.architecture),
            "worker_hours": position.device_seconds / 3600,
            "estimated_kwh": position.kwh,
        },
    )
    with storage.publish(bundle_of(run.run_dir)) as draft:
        data.copy_text_files(draft)
        if run.parent:
            copy_licence(storage.fetch(run.parent), draft)
        Checkpoints(run.run_dir).copy_weights(position.best_step, draft)
        storage.write_manifest(
            draft, manifest.model_copy(update={"defaults": calibrate(draft, manifest, data)})
        )
