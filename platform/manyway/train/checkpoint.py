"""Resume checkpoints: whole tensors by name, so that any number of workers at any ZeRO stage can continue."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch.distributed as dist
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from manyway import storage
from manyway.bundle.weights import read_weight, save_weights
from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.spec.training import TrainSpec
from manyway.train.settings import Identity

if TYPE_CHECKING:
    from manyway.train.zero import Sharded

_OPTIMISER, _CURSORS = "optimiser", "cursors.npy"


class Position(BaseModel):
    """How far a run has come."""

    step: int = 0
    target_tokens: int = 0
    seconds: float = 0.0
    """In training steps."""
    elapsed: float = 0.0
    """Seconds of the budget: validation and saving too."""
    device_seconds: float = 0.0
    kwh: float = 0.0
    mixture_spent: float = 0.0
    """Of the repeats that `mixture.max_repeats` allows."""
    validation_seconds: float = 0.0
    """What the latest validation took, and so what a budget in minutes keeps back for the last one."""
    scores: dict[int, float] = {}
    """For each validation whose checkpoint is kept, by step: macro chrF, or minus the macro loss."""
    stale_validations: int = 0

    def best_steps(self, count: int) -> list[int]:
        return sorted(self.scores, key=lambda step: (-self.scores[step], step))[:count]

    def chosen_steps(self, train: TrainSpec) -> list[int]:
        """The checkpoints that a bundle would be made from now."""
        steps = self.best_steps(train.average) if train.average_of == "best" else self.scores
        return sorted(steps)[-train.average :]

    def note_validation(self, score: float, seconds: float) -> None:
        is_best = score > max(self.scores.values(), default=-math.inf)
        self.stale_validations = 0 if is_best else self.stale_validations + 1
        self.scores[self.step], self.validation_seconds = score, seconds


class Checkpoint(Spec):
    format: Literal["manyway checkpoint"] = "manyway checkpoint"
    version: Literal[1] = 1
    identity: Identity
    position: Position


class Checkpoints:
    """A run's checkpoints. One without a manifest was cut short, and is never used."""

    def __init__(self, run_dir: str) -> None:
        self._root = storage.join(run_dir, "checkpoints")

    def folder(self, step: int) -> str:
        return storage.join(self._root, f"step-{step:09}")

    def steps(self) -> list[int]:
        fs, inner = storage.filesystem(self._root)
        names = [Path(path).name for path in fs.ls(inner, detail=False)] if fs.exists(inner) else []
        steps = (int(name[5:]) for name in names if name.startswith("step-") and name[5:].isdecimal())
        return sorted(step for step in steps if storage.is_published(self.folder(step)))

    def latest(self) -> Checkpoint | None:
        steps = self.steps()
        return storage.read_manifest(self.folder(steps[-1]), Checkpoint) if steps else None

    def save(self, checkpoint: Checkpoint, sharded: "Sharded", cursors: NDArray, train: TrainSpec) -> None:
        """All ranks call this; the first writes, holding a part of the tensors at a time."""
        position, step = checkpoint.position, checkpoint.position.step
        weights = _finite(sharded.weights(), step)
        if dist.get_rank() > 0:
            deque(weights, maxlen=0)
            deque(sharded.optimiser_state(), maxlen=0)
            return
        latest = sorted({*self.steps(), step})[-train.keep :]
        kept = {*latest, *position.best_steps(1), *position.chosen_steps(train)}
        position.scores = {each: score for each, score in position.scores.items() if each in kept}
        with storage.publish(self.folder(step)) as draft:
            save_weights(draft, weights)
            (draft / _OPTIMISER).mkdir()
            save_weights(draft / _OPTIMISER, sharded.optimiser_state())
            np.save(draft / _CURSORS, cursors, allow_pickle=False)
            storage.write_manifest(draft, checkpoint)
        for old in set(self.steps()) - kept:
            storage.remove(self.folder(old))
        storage.discard_drafts(self._root)

    def load(self, step: int, sharded: "Sharded") -> NDArray:
        """Restore weights and optimiser; gives the mixture's cursors."""
        folder = storage.fetch(self.folder(step))
        sharded.load_weights(partial(read_weight, folder))
        sharded.load_optimiser_state(partial(read_weight, folder / _OPTIMISER))
        sharded.set_step(step)
        return np.load(folder / _CURSORS, allow_pickle=False)

    def mean_weight(self, steps: Sequence[int]) -> Callable[[str], Tensor]:
        """Reads a weight's mean over those checkpoints. A weight that never moved is given exactly."""
        first, *others = (storage.fetch(self.folder(step)) for step in steps)

        def read(name: str) -> Tensor:
            base = read_weight(first, name)
            return base + sum(read_weight(folder, name) - base for folder in others) / len(steps)

        return read


def diverged(step: int) -> UserError:
    return UserError(
        f"training diverged by step {step}: values are no longer finite. Earlier checkpoints are intact; "
        "start a new run_dir with a lower train.learning_rate"
    )


def _finite(tensors: Iterable[tuple[str, Tensor]], step: int) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in tensors:
        if not tensor.isfinite().all():
            raise diverged(step)
        yield name, tensor
