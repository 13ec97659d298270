"""Networks in torch tensors, with static buffers, so that a step can be captured as a CUDA graph.

All but the capture also runs on a CPU, where it is the reference for the fused kernels.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from manyway.engine.cached import Cached, Memory, TensorNetwork
from manyway.engine.models import Models
from manyway.model.packed import Packed
from manyway.ops import plain as packed_ops
from manyway.ops.decoding import plain
from manyway.ops.decoding.packing import Order
from manyway.ops.decoding.rows import (
    ADAPTER,
    CELL,
    FORBIDDEN,
    FORCED,
    MAX_BEAM,
    POSITION,
    RANK,
    SLOT,
    SOURCE_LENGTH,
    TOKEN,
    Head,
)
from manyway.ops.layout import Layout
from manyway.search.request import Request
from manyway.search.scorers import Member, Reading
from manyway.search.tree import Ints

ROW_COUNTS = (8, 32, 128, 256, 512)
LEAST_LENGTH = 32
"""A step is padded to one of those numbers of rows, and to this length times a power of two."""

Step = Callable[[], None]


class Tensors:
    capacity = ROW_COUNTS[-1]

    def __init__(self, models: Models, order: Order, device: torch.device, dtype: torch.dtype) -> None:
        self._networks = [
            TensorNetwork(model.network, order, models.adapter_languages, device, dtype)
            for model in models.all
        ]
        self._captures = device.type == "cuda"

    def scorer(self, members: Sequence[Member], cells: int, head: Head, watched: bool) -> "TensorScorer":
        passes = [
            _Pass(self._networks[member.network], member, cells, watched and not place)
            for place, member in enumerate(members)
        ]
        capture = partial(_capture, torch.cuda.graph_pool_handle()) if self._captures else None
        return TensorScorer(passes, head, capture)

    def close(self) -> None:
        """It holds nothing but tensors."""


class _Pass:
    """A member's caches and its copy of the rows."""

    def __init__(self, model: TensorNetwork, member: Member, cells: int, watched: bool) -> None:
        rows, length = member.rows, member.rows.ancestry.shape[1]
        self.member, self._model, self._device = member, model, model.output_bias.device
        self._on_host = {part.name: getattr(rows, part.name) for part in fields(rows)} | {
            "weights": member.weights
        }
        self.on_device = {name: self._upload(array).clone() for name, array in self._on_host.items()}
        self._spare_cell = cells  # where the rows that pad a step write
        self._memory = Memory.of(model.network, cells + 1, length, watched)
        self.coverage = np.zeros((cells if watched else 0, length), np.float32)
        self._fertility = np.ones(cells, np.float32)

    def encode(self, reading: Reading) -> None:
        network, shape = self._model.network, self._model.network.shape
        context = Packed(
            shape.heads,
            Layout.of(reading.lengths, self._device),
            languages=self._model.adapters[self._upload(reading.adapters.repeat(reading.lengths))],
            factors=self._upload(np.stack(reading.factors, 1)) if shape.source_factors else None,
        )
        encoded, places = (
            network.encode(context, self._upload(reading.tokens)),
            self._upload(reading.cells).long(),
        )
        for cache, key_value in zip(self._memory.caches, encoded, strict=False):
            cache.index_copy_(0, places, key_value)
        if shape.fertility and len(self.coverage):
            due = packed_ops.fertility(network.fertility_logits(context, encoded))
            self._fertility[reading.cells] = due.cpu().numpy()

    def fertility(self, cells: Ints) -> NDArray[np.float32]:
        return self._fertility[cells]

    def send(self, count: int, padded: int, length: int) -> None:
        table = self.member.rows.fields
        table[:, count:padded] = table[:, :1]
        table[CELL, count:padded] = self._spare_cell
        for name, part in (
            ("fields", np.s_[:]),
            ("ancestry", np.s_[:padded, :length]),
            ("sources", np.s_[:, :length]),
            ("panels", np.s_[:]),
            ("sampling", np.s_[:]),
            ("candidates", np.s_[:padded]),
            ("weights", np.s_[:]),
        ):
            self.on_device[name][part].copy_(torch.from_numpy(self._on_host[name][part]), non_blocking=True)

    def log_probs(self, count: int, length: int) -> Tensor:
        model, rows, shape = self._model, self.on_device, self._model.network.shape
        table = rows["fields"][:, :count]
        context = Cached(
            heads=shape.heads,
            languages=model.adapters.index_select(0, table[ADAPTER]),
            shape=shape,
            table=table,
            memory=self._memory,
            ancestry=rows["ancestry"][:count, :length],
            sources=rows["sources"][:, :length].index_select(0, table[SLOT]),
        )
        x = model.network.decode(context, table[TOKEN], self._memory.caches.unbind())
        logits = F.linear(x, model.network.embedding) + model.output_bias
        return plain.log_probs(logits, rows["panels"].index_select(0, table[SLOT]))

    def receive(self, count: int, length: int) -> None:
        for name in ("candidates", "log_probs"):
            self._on_host[name][:count] = self.on_device[name][:count].cpu().numpy()
        if len(self.coverage) and self._memory.coverage is not None:
            kept = self._memory.coverage[self.on_device["fields"][CELL, :count], :length]
            self.coverage[self.member.rows.fields[CELL, :count], :length] = kept.cpu().numpy()

    def _upload(self, array: NDArray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


class TensorScorer:
    """The host waits once between steps, for the candidates. `capture` records a step for replay."""

    def __init__(self, passes: Sequence[_Pass], head: Head, capture: Callable[[Step], Step] | None) -> None:
        self.watcher, self._passes, self._head, self._capture = passes[0], passes, head, capture
        self._steps: dict[tuple[int, int], Step] = {}

    def admit(self, slot: int, request: Request) -> None:
        """The rows say all that it needs."""

    def encode(self, readings: Sequence[Reading]) -> None:
        for each in self._passes:
            each.encode(readings[each.member.source])

    def step(self, count: int) -> None:
        capacity, most = self.watcher.member.rows.ancestry.shape
        padded = min(next(size for size in ROW_COUNTS if size >= count), capacity)
        tables = np.stack([each.member.rows.fields[:, :count] for each in self._passes], 1)
        longest = int(max(tables[POSITION].max() + 1, tables[SOURCE_LENGTH].max()))
        length = min(max(LEAST_LENGTH, 1 << (longest - 1).bit_length()), most)
        for each in self._passes:
            each.send(count, padded, length)
        if (padded, length) not in self._steps:
            self._steps[padded, length] = self._build_step(count, padded, length)
        self._steps[padded, length]()
        self.watcher.receive(count, length)

    def _build_step(self, count: int, padded: int, length: int) -> Step:
        step = partial(self._compute, padded, length)
        if not self._capture:
            return step
        replay = self._capture(step)
        log_probs = self.watcher.on_device["log_probs"][:count, : 1 if self._head == "draw" else MAX_BEAM]
        step()
        expected = log_probs.clone()
        log_probs.fill_(1)
        replay()
        if not torch.allclose(log_probs, expected, atol=0.05, equal_nan=True):
            raise RuntimeError(f"the captured step for {padded} rows differs from the plain one")
        return replay

    def _compute(self, count: int, length: int) -> None:
        """One step, on the device alone. Doing it twice changes nothing."""
        rows = self.watcher.on_device
        table = rows["fields"][:, :count]
        slots, log_probs = table[SLOT], self.watcher.log_probs(count, length)
        for other in self._passes[1:]:
            weights = other.on_device["weights"].index_select(0, slots)
            log_probs = plain.combine(log_probs, other.log_probs(count, length), weights, other.member.fused)
        if self._head == "probe":
            probes = rows["candidates"][:count, MAX_BEAM:].long()
            rows["log_probs"][:count, MAX_BEAM:].copy_(log_probs.gather(1, probes))
        log_probs = plain.allowed(log_probs, rows["kinds"], table[FORBIDDEN], table[FORCED])
        if self._head == "draw":
            sampling = rows["sampling"].index_select(0, slots)
            best = plain.draw(log_probs, sampling, table[POSITION], table[RANK])
        else:
            best = log_probs.topk(MAX_BEAM)
        for name, found in zip(("log_probs", "candidates"), best, strict=True):
            rows[name][:count, : found.shape[1]].copy_(found)


def _capture(pool: Any, step: Step) -> Step:
    """A lane's graphs share one pool of memory: none leaves anything in it that is read later."""
    warm_up = torch.cuda.Stream()
    warm_up.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm_up):
        step()
    torch.cuda.current_stream().wait_stream(warm_up)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
        step()
    return graph.replay
