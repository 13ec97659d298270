"""The local backend: beam search and sampling with continuous batching."""

import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import load_network, read_weight
from manyway.engine.cpu import FusedNetwork
from manyway.engine.gpu import TensorNetwork
from manyway.engine.scheduler import Scheduler, Ticket
from manyway.engine.shortlist import Shortlist
from manyway.engine.trace import Read
from manyway.engine.wording import Wording
from manyway.errors import UserError
from manyway.model.transformer import Transformer
from manyway.ops.decoding.rows import MAX_BEAM, Head, Rows
from manyway.search import pickers, rules
from manyway.search.lane import Lane, Scorer
from manyway.search.request import Request
from manyway.search.terms import Banks
from manyway.spec.decoding import EngineSpec
from manyway.text.codec import Codec
from manyway.translate.backend import Job, Output

CELLS_FOR_A_ROW = 128
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Network(Protocol):
    """A network's weights, made ready for a device."""

    capacity: int
    """The most rows in a step."""

    def scorer(self, rows: Rows, cells: int, head: Head) -> Scorer: ...

    def close(self) -> None: ...


class Engine:
    """Thread-safe. It keeps its own copy of the weights; `spec` holds the settings that it came to."""

    def __init__(
        self,
        network: Transformer,
        codec: Codec,
        spec: EngineSpec,
        shortlist: Shortlist | None = None,
        read: Read = Tensor.detach,
    ) -> None:
        if spec.shortlist and not shortlist:
            raise UserError("this model has no shortlist; training makes one")
        shortlist = None if spec.shortlist is False else shortlist
        self.codec = codec
        self.spec = _complete(spec).model_copy(update={"shortlist": bool(shortlist)})
        self._wording = Wording(codec, network.shape, shortlist)
        ready = _make_ready(network, self._wording.order, self.spec, read)
        build_lane = partial(_build_lane, ready, self._wording, network.shape.max_length)
        self._scheduler = Scheduler(build_lane, ready.close)
        self._close = weakref.finalize(self, self._scheduler.close)

    @classmethod
    def open(cls, location: storage.Location, spec: EngineSpec) -> Self:
        folder = storage.fetch(location)
        manifest = Manifest.read(folder)
        shape, defaults = manifest.architecture, manifest.defaults
        if _complete(spec).device == "cpu":
            chosen = {"precision": defaults.precision, "shortlist": defaults.shortlist}
            spec = EngineSpec(**chosen | spec.model_dump(exclude_none=True))
        codec = Codec.load(folder, manifest.codec, manifest.languages)
        shortlist = Shortlist.open(folder, codec, shape.vocabulary_size) if spec.shortlist else None
        network = load_network(folder, shape)
        names = {id(weight): name for name, weight in network.named_parameters()}
        return cls(network, codec, spec, shortlist, lambda weight: read_weight(folder, names[id(weight)]))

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
        tickets = self._search([self._wording.request(job) for job in jobs])
        return [self._output(job, ticket) for job, ticket in zip(jobs, tickets, strict=True)]

    def score(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[float]:
        tickets = self._search(
            [self._wording.request(*pair) for pair in zip(jobs, translations, strict=True)]
        )
        return [
            self._wording.score(job, ticket.result()[0]) for job, ticket in zip(jobs, tickets, strict=True)
        ]

    def close(self) -> None:
        """Stop the engine's threads. Futures that are not done fail."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _output(self, job: Job, ticket: Ticket) -> Output:
        return self._wording.output(job, ticket.request, ticket.result())

    def _search(self, requests: list[Request]) -> list[Ticket]:
        """Wait for them all. A future for each would cost a tenth of a small model's time."""
        settled, all_settled = itertools.count(1), threading.Event()

        def count(_: Ticket) -> None:
            if next(settled) == len(requests):
                all_settled.set()

        tickets = [_ticket(request, count) for request in requests]
        self._scheduler.submit(tickets)
        try:
            if tickets:
                all_settled.wait()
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
            self.ticket = _ticket(engine._wording.request(job), self._keep)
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


def _ticket(request: Request, on_settled: Callable[[Ticket], None]) -> Ticket:
    return Ticket(request, "draw" if request.sampling else "probe" if request.terms else "best", on_settled)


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


def _make_ready(network: Transformer, order: NDArray[np.int32], spec: EngineSpec, read: Read) -> Network:
    assert spec.precision
    if spec.device == "cpu":
        return FusedNetwork(network, order, spec.precision, spec.threads or torch.get_num_threads(), read)
    return TensorNetwork(network, order, torch.device("cuda", 0), DTYPES[spec.precision])


def _build_lane(network: Network, wording: Wording, length: int, head: Head) -> Lane:
    rows = Rows.allocate(network.capacity, length, wording.kinds)
    cells = max(CELLS_FOR_A_ROW * network.capacity, (MAX_BEAM + 1) * length)
    scorer = partial(network.scorer, head=head)
    if head == "probe":
        banks = Banks(wording.spellings)
        return Lane(rows, cells, scorer, [rules.well_formed, banks.constrain], banks)
    picker = pickers.Each() if head == "draw" else pickers.Best()
    return Lane(rows, cells, scorer, [rules.well_formed], picker)
