"""The local backend: beam search and sampling with continuous batching."""

import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Self

import torch

from manyway import storage
from manyway.engine.cpu import Fused
from manyway.engine.gpu import Tensors
from manyway.engine.lanes import Device, Lanes, Variant
from manyway.engine.models import Model, Models
from manyway.engine.scheduler import Scheduler, Ticket
from manyway.engine.shortlist import Shortlist
from manyway.engine.wording import Wording
from manyway.errors import UserError
from manyway.model.network import Network
from manyway.ops.decoding.packing import Order
from manyway.search.request import Request
from manyway.spec.decoding import EngineSpec
from manyway.text.codec import Codec
from manyway.translate.backend import Job, Output

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Engine:
    """Thread-safe. It keeps its own copy of the weights; `spec` holds the settings that it came to."""

    def __init__(
        self, network: Network | Models, codec: Codec, spec: EngineSpec, shortlist: Shortlist | None = None
    ) -> None:
        if spec.shortlist and not shortlist:
            raise UserError("this model has no shortlist; training makes one")
        models = network if isinstance(network, Models) else Models([Model(network, codec)])
        shortlist = None if spec.shortlist is False else shortlist
        self.codec = codec
        self.spec = _complete(spec).model_copy(update={"shortlist": bool(shortlist)})
        self._wording = Wording(models, shortlist)
        self._writers = {language: models.writers(language) for language in codec.languages}
        device = _make_ready(models, self._wording.columns.order, self.spec)
        self._scheduler = Scheduler(Lanes(device, self._wording.columns, models).build, device.close)
        self._close = weakref.finalize(self, self._scheduler.close)

    @classmethod
    def open(
        cls,
        location: storage.Location,
        spec: EngineSpec,
        ensemble: Sequence[storage.Location] = (),
        lm: storage.Location | None = None,
        weights: Sequence[float] = (),
    ) -> Self:
        """`weights` has one number for the model, and one for each of the `ensemble`. Default: equal."""
        named = zip((location, *ensemble), weights or [1.0] * (1 + len(ensemble)), strict=True)
        models = Models([Model.open(*each) for each in named], Model.open(lm) if lm else None)
        main, choices = models.ensemble[0], [model.defaults for model in models.ensemble if model.defaults]
        if _complete(spec).device == "cpu":
            models = models if spec.precision else models.with_own_precisions()
            chosen = {"precision": choices[0].precision, "shortlist": all(each.shortlist for each in choices)}
            spec = EngineSpec(**chosen | spec.model_dump(exclude_none=True))
        size = main.network.shape.vocabulary_size
        shortlist = Shortlist.open(storage.fetch(location), main.codec, size) if spec.shortlist else None
        return cls(models, main.codec, spec, shortlist)

    @property
    def queued_tokens(self) -> int:
        """Source tokens of the sentences that are waiting or running."""
        return self._scheduler.queued_tokens

    @property
    def alive(self) -> bool:
        return self._scheduler.alive

    def submit(self, jobs: Sequence[Job]) -> list[Future[Output]]:
        """One future for each job. Cancelling one frees its slot, also while it runs."""
        promises = [_Promise(self, job) for job in jobs]
        self._scheduler.submit([promise.ticket for promise in promises if promise.ticket])
        return list(promises)

    def run(self, jobs: Sequence[Job]) -> list[Output]:
        tickets = self._search(jobs, [self._wording.request(job) for job in jobs])
        return [self._output(job, ticket) for job, ticket in zip(jobs, tickets, strict=True)]

    def score(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[float]:
        self._wording.refuse_scoring()
        return [output.hypotheses[0].score for output in self._force(jobs, translations, align=False)]

    def align(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[Output]:
        return self._force(jobs, translations, align=True)

    def close(self) -> None:
        """Stop the engine's threads. Futures that are not done fail."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _output(self, job: Job, ticket: Ticket) -> Output:
        return self._wording.output(job, ticket.request, ticket.result())

    def _force(self, jobs: Sequence[Job], translations: Sequence[str], align: bool) -> list[Output]:
        pairs = list(zip(jobs, translations, strict=True))
        tickets = self._search(jobs, [self._wording.request(*pair, align) for pair in pairs])
        return [
            self._wording.given(*pair, ticket.request, ticket.result()[0])
            for pair, ticket in zip(pairs, tickets, strict=True)
        ]

    def _ticket(self, job: Job, request: Request, on_settled: Callable[[Ticket], None]) -> Ticket:
        return Ticket(request, Variant.of(request, self._writers[job.target]), on_settled)

    def _search(self, jobs: Sequence[Job], requests: list[Request]) -> list[Ticket]:
        """Wait for them all. A future for each would cost a tenth of a small model's time."""
        settled, unsettled = itertools.count(1), threading.Lock()
        unsettled.acquire()

        def count(_: Ticket) -> None:
            if next(settled) == len(requests):
                unsettled.release()

        tickets = [self._ticket(*pair, count) for pair in zip(jobs, requests, strict=True)]
        self._scheduler.submit(tickets)
        try:
            if tickets:
                unsettled.acquire()
        except BaseException:
            self._scheduler.cancel(tickets)
            raise
        return tickets


class _Promise(Future[Output]):
    """It stays pending while its sentence runs, so that it can be cancelled at any time."""

    def __init__(self, engine: Engine, job: Job) -> None:
        super().__init__()
        self._engine, self._job = engine, job
        self.ticket: Ticket | None = None
        try:
            self.ticket = engine._ticket(job, engine._wording.request(job), self._keep)
        except Exception as error:
            self.set_exception(error)

    def cancel(self) -> bool:
        cancelled, ticket = super().cancel(), self.ticket
        if cancelled and ticket:
            self._engine._scheduler.cancel([ticket])
        return cancelled

    def _keep(self, ticket: Ticket) -> None:
        self.ticket = None
        if self.set_running_or_notify_cancel():
            try:
                self.set_result(self._engine._output(self._job, ticket))
            except Exception as error:
                self.set_exception(error)


def _complete(spec: EngineSpec) -> EngineSpec:
    """The settings with the device and the precision decided."""
    if spec.device == "cuda" and not torch.cuda.is_available():
        raise UserError("device is cuda, but torch finds no GPU")
    if spec.device == "cpu" or spec.precision == "int8" or not torch.cuda.is_available():
        if spec.precision == "fp16":
            raise UserError("fp16 needs a GPU; on a CPU choose fp32, bf16 or int8")
        return spec.model_copy(update={"device": "cpu", "precision": spec.precision or "fp32"})
    half = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return spec.model_copy(update={"device": "cuda", "precision": spec.precision or half})


def _make_ready(models: Models, order: Order, spec: EngineSpec) -> Device:
    assert spec.precision
    if spec.device == "cpu":
        return Fused(models, order, spec.precision, spec.threads or torch.get_num_threads())
    return Tensors(models, order, torch.device("cuda", 0), DTYPES[spec.precision])
