"""Train a planned run and publish its bundle. Every rank of a process group calls `fit`."""

import torch
import torch.distributed as dist

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data.prepared import Prepared
from manyway.train.checkpoint import Checkpoints, Position
from manyway.train.loop import Observer, Trainer
from manyway.train.settings import Run, flops_per_token
from manyway.workflows.calibrate import calibrate
from manyway.workflows.plan import bundle_of
from manyway.workflows.validate import DevValidator


def fit(run: Run, device: torch.device, observe: Observer = lambda row: None) -> None:
    data = Prepared.open(storage.join(run.run_dir, "data"))
    validator = DevValidator(data, run.identity.choices.architecture, run.settings)
    position = Trainer(run, data, device, validator, observe).train()
    if dist.get_rank() == 0:
        _publish(run, data, position)


def _publish(run: Run, data: Prepared, position: Position) -> None:
    assert position.best_step is not None
    choices = run.identity.choices
    manifest = Manifest(
        architecture=choices.architecture,
        codec=data.manifest.codec,
        languages=data.languages,
        directions=data.manifest.directions,
        origin={
            "recipe": run.identity.recipe | choices.as_recipe_keys(),
            "data": data.fingerprint,
            "steps": position.step,
            "best_step": position.best_step,
            "dev_chrf": position.best_chrf,
            "target_tokens": position.target_tokens,
            "flops": position.target_tokens * flops_per_token(choices.architecture),
            "worker_hours": position.device_seconds / 3600,
        },
    )
    with storage.publish(bundle_of(run.run_dir)) as draft:
        data.copy_text_files(draft)
        Checkpoints(run.run_dir).copy_weights(position.best_step, draft)
        storage.write_manifest(
            draft, manifest.model_copy(update={"defaults": calibrate(draft, manifest, data)})
        )
