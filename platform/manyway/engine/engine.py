"""The local backend: beam search and sampling with continuous batching."""

import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import load_network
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
from manyway.search.lane import Finished, Lane, Scorer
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
        shortlist = Shortlist.load(folder, shape.vocabulary_size) if spec.shortlist else None
        codec = Codec.load(folder, manifest.codec, manifest.languages)
        network = load_network(folder, shape)
        return cls(network, codec, spec, shortlist, _reading_afresh(folder, network))

    @property
    def queued_tokens(self) -> int:
        """Source tokens of the sentences that are waiting or running."""
        return self._scheduler.queued_tokens

    @property
    def alive(self) -> bool:
        return self._scheduler.alive

    def submit(self, jobs: Sequence[Job]) -> list[Future[Output]]:
        """One future for each job. Cancelling one frees its slot, also while it runs."""
        return self._submit(jobs, [None] * len(jobs))

    def run(self, jobs: Sequence[Job]) -> list[Output]:
        return _results(self.submit(jobs))

    def score(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[float]:
        return _results(self._submit(jobs, translations))

    def close(self) -> None:
        """Stop the engine's threads. Futures that are not done fail."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, jobs: Sequence[Job], translations: Sequence[str | None]) -> list[Future[Any]]:
        futures = [self._ticket(job, given) for job, given in zip(jobs, translations, strict=True)]
        tickets = [future for future in futures if isinstance(future, Ticket)]
        # Long sentences first, so that none runs alone at the end; equal ones together, to share a source.
        tickets.sort(key=lambda ticket: (-len(ticket.request.source), ticket.request.source))
        self._scheduler.submit(tickets)
        return futures

    def _ticket(self, job: Job, translation: str | None) -> Future[Any]:
        try:
            request = self._wording.request(job, translation)
        except Exception as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed
        answer = partial(self._answer, job, request, translation is not None)
        return Ticket(request, "draw" if request.sampling else "probe" if request.terms else "best", answer)

    def _answer(self, job: Job, request: Request, given: bool, finished: list[Finished]) -> Output | float:
        return (
            self._wording.score(job, finished[0]) if given else self._wording.output(job, request, finished)
        )


def _results(futures: Sequence[Future[Any]]) -> list[Any]:
    try:
        return [future.result() for future in futures]
    except BaseException:
        for future in futures:
            future.cancel()
        raise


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


def _reading_afresh(folder: Path, network: Transformer) -> Read:
    """Each weight from a mapping of its own, so that its pages leave memory as soon as it is packed."""
    files = {name: file for file in folder.glob("weights-*") for name in safe_open(file, "pt").offset_keys()}
    names = {id(weight): name for name, weight in network.named_parameters()}
    return lambda weight: safe_open(files[names[id(weight)]], "pt").get_tensor(names[id(weight)])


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
    return Lane(
        rows, cells, scorer, [rules.well_formed], pickers.Each() if head == "draw" else pickers.Best()
    )
