"""The one training loop. It runs on every rank of an initialised process group."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from statistics import fmean

import torch
import torch.distributed as dist
from torch import Tensor

from manyway.data import batches
from manyway.data.example import Example
from manyway.data.feed import Feed
from manyway.data.mixture import Mixture, count_labels
from manyway.data.prepared import Prepared
from manyway.model.packed import Dropout
from manyway.model.substrings import Substrings
from manyway.ops.training.fused import use_threads
from manyway.train import cost, schedule, unseen
from manyway.train.checkpoint import Checkpoint, Checkpoints, Position, diverged
from manyway.train.metrics import MetricsLog, Row
from manyway.train.objective import Objective, fastest_ops
from manyway.train.settings import Run
from manyway.train.supervisor import Request, Supervisor
from manyway.train.transfer import Inheritance
from manyway.train.validation import dev_chrf, dev_losses, sample_dev
from manyway.train.zero import Loss, Sharded
from manyway.translate.backend import Job

LOG_EVERY = 10
_POLL_SECONDS = 1.0

Translate = Callable[[Iterator[tuple[str, Tensor]], Sequence[Job]], list[str]]
"""Called on all ranks together, with the weights and each rank's own jobs."""


class Trainer:
    def __init__(
        self, run: Run, data: Prepared, device: torch.device, translate: Translate, supervisor: Supervisor
    ) -> None:
        self._run, self._data, self._device = run, data, device
        self._translate_with, self._supervisor = translate, supervisor
        self._settings = settings = run.settings
        choices = run.identity.choices
        shape = choices.architecture
        use_threads(settings.threads)
        dropout = Dropout(choices.dropout, choices.attention_dropout, choices.ffn_dropout)
        self._objective = Objective(
            fastest_ops(shape, device),
            dropout,
            settings.label_smoothing,
            substrings=Substrings.of(shape, data.codec, device),
            **settings.model_dump(include={"balance", "alignment", "dependency", "coverage", "factors"}),
        )
        self._mixture = Mixture(data.shards, data.pair_counts, data.directions, run.mixture, settings.seed)
        self._feed = Feed(data, run.augment, shape.max_length, links=settings.alignment > 0)
        self._unseen = unseen.UnseenDirections(run, data.directions, data.codec)
        self._dev = sample_dev(
            data, run.validated(data.directions), settings.validation_sentences, shape.max_length
        )
        self._inherited = Inheritance.of(run, data.codec)
        self._passes = math.ceil(settings.batch_tokens / dist.get_world_size() / settings.micro_batch_tokens)
        self._sharded = Sharded(shape, settings, self._passes, device, self._inherited)
        self._host = dist.new_group(backend="gloo")  # for agreeing on things without waiting for a GPU
        self._checkpoints = Checkpoints(run.run_dir)
        self._position = self._restore()
        self._log = MetricsLog(run.run_dir, self._position.step) if dist.get_rank() == 0 else None
        self._loss, self._loss_tokens = torch.zeros((), device=device), 0

    def _restore(self) -> Position:
        self._sharded.prime(self._loss_of([]))
        if latest := self._checkpoints.latest():
            self._mixture.cursors = self._checkpoints.load(latest.position.step, self._sharded)
            return latest.position
        if self._run.model.parent or self._run.model.language_model:
            fresh = self._sharded.weight
            self._sharded.load_weights(lambda name: self._inherited.weight(name, partial(fresh, name)))
        return Position()

    def train(self) -> Position | None:
        """Spend what is left of the budget. Gives None if it was asked to stop first."""
        settings, position = self._settings, self._position
        self._origin = time.perf_counter() - position.elapsed
        self._polled_at = saved_at = position.elapsed
        share = schedule.share_spent(settings, position)
        while share < 1:
            rate = schedule.learning_rate(settings, share, position.step)
            self._step(rate, share)
            # A quicker validation gives time back, which must not bring the next one round again.
            before, share = share, max(share, schedule.share_spent(settings, position))
            if position.step % LOG_EVERY == 0 or share == 1:
                self._record_loss(rate, share)
            if validates := int(share * settings.validations) > int(before * settings.validations):
                self._record_validation()
                share = max(share, schedule.share_spent(settings, position))
            request = self._poll()
            if validates or request or position.elapsed - saved_at >= 60 * settings.checkpoint_minutes:
                self._save()
                saved_at = position.elapsed
            if share < 1 and (request == Request.SAVE_AND_STOP or (validates and self._is_called_off())):
                return None
        if position.step not in position.scores:  # resumed with a budget that was already spent
            self._record_validation()
            self._save()
        return position

    def close(self) -> None:
        self._sharded.close()

    def _step(self, rate: float, share: float) -> None:
        position, started = self._position, time.perf_counter()
        drawn = self._mixture.draw(position.step, self._settings.batch_tokens, share)
        tokens, parts = count_labels(drawn), batches.split(drawn, dist.get_world_size() * self._passes)
        passes = [
            self._feed.read(part, position.step) for part in parts[dist.get_rank() :: dist.get_world_size()]
        ]
        if self._settings.online_backtranslation and share >= unseen.STARTS_AT:
            rewritten = iter(self._unseen.rewrite([*chain(*passes)], position.step, self._translate))
            passes = [[next(rewritten) for _ in examples] for examples in passes]
        losses = [self._loss_of(examples) for examples in passes]
        torch.manual_seed(hash((self._settings.seed, position.step, dist.get_rank())))
        self._loss += self._sharded.step(losses, tokens, rate)
        self._loss_tokens += tokens
        position.step += 1
        position.target_tokens += tokens
        position.mixture_spent = self._mixture.share_spent
        position.seconds += time.perf_counter() - started
        self._read_clock()

    def _translate(self, jobs: Sequence[Job]) -> list[str]:
        return self._translate_with(self._sharded.weights(), jobs)

    def _loss_of(self, examples: list[Example]) -> Loss:
        return partial(self._objective.loss, batch=batches.Batch.of(examples, self._data.codec, self._device))

    def _is_called_off(self) -> bool:
        return bool(self._greatest(not self._supervisor.may_go_on()))

    def _greatest(self, value: float) -> float:
        """Of all ranks' values, so that they decide alike."""
        shared = torch.tensor(value, dtype=torch.float64)
        if dist.get_world_size() > 1:
            dist.all_reduce(shared, dist.ReduceOp.MAX, self._host)
        return shared.item()

    def _read_clock(self) -> None:
        position, elapsed = self._position, self._greatest(time.perf_counter() - self._origin)
        spent = (elapsed - position.elapsed) * dist.get_world_size()
        position.elapsed = elapsed
        position.device_seconds += spent
        position.kwh += cost.kwh(self._settings.device, self._settings.threads, spent)

    def _poll(self) -> Request:
        if self._position.elapsed - self._polled_at < _POLL_SECONDS:
            return Request.GO_ON
        self._polled_at = self._position.elapsed
        return Request(int(self._greatest(self._supervisor.poll())))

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
        if not self._dev:  # then the latest is the best
            position.note_validation(position.step, 0.0)
            return
        metrics = {"loss": dev_losses(self._dev, self._data, self._objective, self._sharded, self._device)}
        if not all(map(math.isfinite, metrics["loss"].values())):
            raise diverged(position.step)
        if self._settings.select_by == "chrf":
            metrics["chrf"] = dev_chrf(self._dev, self._translate)
        macro = {name: fmean(values.values()) for name, values in metrics.items()}
        self._read_clock()
        position.note_validation(macro.get("chrf", -macro["loss"]), position.elapsed - before)
        directions = {":".join(each): {name: metrics[name][each] for name in metrics} for each in self._dev}
        totals = position.model_dump(include={"target_tokens", "seconds"})
        self._record({"validation": {"macro": macro, "directions": directions}, **totals})

    def _record(self, fields: Row) -> None:
        if self._log:
            row = {"step": self._position.step, **fields}
            self._log.add(row)
            self._supervisor.observe(row)

    def _save(self) -> None:
        if self._log:
            self._log.flush()
        checkpoint = Checkpoint(identity=self._run.identity, position=self._position)
        self._checkpoints.save(checkpoint, self._sharded, self._mixture.cursors, self._settings)
