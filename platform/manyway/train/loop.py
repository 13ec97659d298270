"""The one training loop. It runs on every rank of an initialised process group."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

import torch
import torch.distributed as dist
from torch import Tensor

from manyway import storage
from manyway.data import batches
from manyway.data.batches import Batch
from manyway.data.mixture import Mixture
from manyway.data.prepared import Prepared
from manyway.model.packed import Dropout
from manyway.ops.training.fused import use_threads
from manyway.train import schedule
from manyway.train.checkpoint import Checkpoint, Checkpoints, Position, diverged, tensor_reader
from manyway.train.metrics import MetricsLog, Row
from manyway.train.objective import Objective, fastest_ops
from manyway.train.settings import Run
from manyway.train.zero import Loss, Sharded

LOG_EVERY = 10

Validator = Callable[[Iterator[tuple[str, Tensor]]], dict[str, dict[str, float]]]
"""Called on all ranks with the weights; gives all of them each direction's scores, `chrf` among them."""

Observer = Callable[[Row], None]
"""Sees each metrics row on the first rank."""


class Trainer:
    def __init__(
        self, run: Run, data: Prepared, device: torch.device, validate: Validator, observe: Observer
    ) -> None:
        self._run, self._data, self._device, self._validate, self._observe = (
            run,
            data,
            device,
            validate,
            observe,
        )
        self._settings = settings = run.settings
        choices = run.identity.choices
        use_threads(settings.threads)
        self._objective = Objective(
            fastest_ops(choices.architecture, device),
            Dropout(choices.dropout, choices.attention_dropout, choices.ffn_dropout),
            settings.label_smoothing,
        )
        self._frames = [data.codec.frame(*direction) for direction in data.directions]
        self._mixture = Mixture(data.shards, data.pair_counts, data.directions, run.mixture, settings.seed)
        self._passes = math.ceil(settings.batch_tokens / dist.get_world_size() / settings.micro_batch_tokens)
        self._sharded = Sharded(choices.architecture, settings, self._passes, device)
        self._host = dist.new_group(backend="gloo")  # for agreeing on the time without waiting for a GPU
        self._checkpoints = Checkpoints(run.run_dir)
        self._position = self._restore()
        self._log = MetricsLog(run.run_dir, self._position.step) if dist.get_rank() == 0 else None
        self._loss, self._loss_tokens = torch.zeros((), device=device), 0

    def _restore(self) -> Position:
        self._sharded.prime(self._loss_of([]))
        if latest := self._checkpoints.latest():
            self._mixture.cursors = self._checkpoints.load(latest.position.step, self._sharded)
            return latest.position
        if self._run.parent:
            self._sharded.load_weights(tensor_reader(storage.fetch(self._run.parent)))
        return Position()

    def train(self) -> Position:
        """Spend what is left of the budget."""
        settings, position = self._settings, self._position
        self._origin = time.perf_counter() - position.elapsed
        saved_at, share = position.elapsed, schedule.share_spent(settings, position)
        while share < 1 or position.best_step is None:
            rate = schedule.learning_rate(settings, share, position.step)
            self._step(rate)
            before, share = share, schedule.share_spent(settings, position)
            validates = share == 1 or int(share * settings.validations) > int(before * settings.validations)
            saves = validates or position.elapsed - saved_at >= 60 * settings.checkpoint_minutes
            if position.step % LOG_EVERY == 0 or share == 1:
                self._record_loss(rate, share)
            if validates:
                self._record_validation()
            if saves:
                self._save()
                saved_at, share = position.elapsed, max(share, schedule.share_spent(settings, position))
        return position

    def _step(self, rate: float) -> None:
        position, started = self._position, time.perf_counter()
        examples = self._mixture.draw(position.step, self._settings.batch_tokens)
        tokens = batches.target_tokens(examples)
        parts = batches.split(examples, dist.get_world_size() * self._passes)
        losses = [
            self._loss_of(batches.read_pairs(parts[part], self._data.shards, self._frames))
            for part in range(dist.get_rank(), len(parts), dist.get_world_size())
        ]
        torch.manual_seed(hash((self._settings.seed, position.step, dist.get_rank())))
        self._loss += self._sharded.step(losses, tokens, rate)
        self._loss_tokens += tokens
        position.step += 1
        position.target_tokens += tokens
        self._read_clock()
        position.seconds += time.perf_counter() - started

    def _loss_of(self, pairs: list[batches.Pair]) -> Loss:
        return partial(self._objective, batch=Batch.of(pairs, self._device))

    def _read_clock(self) -> None:
        """All ranks take the first one's time, so that they decide alike."""
        elapsed = torch.tensor(time.perf_counter() - self._origin, dtype=torch.float64)
        if dist.get_world_size() > 1:
            dist.broadcast(elapsed, 0, self._host)
        self._position.device_seconds += (elapsed.item() - self._position.elapsed) * dist.get_world_size()
        self._position.elapsed = elapsed.item()

    def _record_loss(self, rate: float, share: float) -> None:
        dist.all_reduce(self._loss)
        loss = self._loss.item() / self._loss_tokens
        if not math.isfinite(loss):
            raise diverged(self._position.step)
        self._loss.zero_()
        self._loss_tokens = 0
        totals = self._position.model_dump(include={"target_tokens", "seconds", "elapsed"})
        self._record(
            {"loss": loss, **totals, "learning_rate": rate * self._settings.learning_rate, "progress": share}
        )

    def _record_validation(self) -> None:
        position, before = self._position, self._position.elapsed
        directions = self._validate(self._sharded.weights())
        names = next(iter(directions.values()), ())
        macro = {name: fmean(scores[name] for scores in directions.values()) for name in names}
        chrf = macro.get("chrf")  # None where there are no dev data: then the latest is the best
        if chrf is None or position.best_chrf is None or chrf > position.best_chrf:
            position.best_step, position.best_chrf, position.stale_validations = position.step, chrf, 0
        else:
            position.stale_validations += 1
        self._read_clock()
        position.validation_seconds = position.elapsed - before
        if directions:
            self._record({"validation": {"macro": macro, "directions": directions}})

    def _record(self, fields: Row) -> None:
        if self._log:
            row = {"step": self._position.step, **fields}
            self._log.add(row)
            self._observe(row)

    def _save(self) -> None:
        if self._log:
            self._log.flush()
        checkpoint = Checkpoint(identity=self._run.identity, position=self._position)
        self._checkpoints.save(checkpoint, self._sharded, self._mixture.cursors, self._settings.keep)
