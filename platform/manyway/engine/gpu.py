"""A network in torch tensors, with static buffers, so that a step can be captured as a CUDA graph.

All but the capture also runs on a CPU, where it is the reference for the fused kernels.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.model.packed import Packed
from manyway.model.positions import sinusoids
from manyway.model.transformer import Transformer
from manyway.ops import plain as packed_ops
from manyway.ops.decoding import plain
from manyway.ops.decoding.rows import (
    ADAPTER,
    CELL,
    FORBIDDEN,
    FORCED,
    IMPOSSIBLE,
    MAX_BEAM,
    PANEL,
    POSITION,
    RANK,
    SLOT,
    SOURCE_LENGTH,
    TOKEN,
    Head,
    Rows,
)
from manyway.ops.layout import Layout
from manyway.search.tree import Ints

ROW_COUNTS = (8, 32, 128, 256, 512)
LEAST_LENGTH = 32
"""A step is padded to one of those numbers of rows, and to this length times a power of two."""

Step = Callable[[], None]


class TensorNetwork:
    """A copy of a network on a device, with its embedding in the order of columns."""

    capacity = ROW_COUNTS[-1]

    def __init__(self, network: Transformer, order: Ints, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        weights = {name: tensor.to(device, dtype, copy=True) for name, tensor in network.state_dict().items()}
        ids, padding = torch.from_numpy(order).to(device), -len(order) % PANEL
        bias = weights.get("output_bias", torch.zeros(len(order), device=device))
        self.output_bias = F.pad(bias.float()[ids], (0, padding), value=IMPOSSIBLE)
        weights["embedding"] = F.pad(weights["embedding"][ids], (0, 0, 0, padding))
        weights.pop("output_bias", None)
        shape = network.shape.model_copy(
            update={"vocabulary_size": len(order) + padding, "output_bias": False}
        )
        with torch.device("meta"):
            self.network = Transformer(shape)
        self.network.load_state_dict(weights, assign=True)
        self.network.requires_grad_(False)
        self.positions = sinusoids(network.shape, device)

    def scorer(self, rows: Rows, cells: int, head: Head) -> "TensorScorer":
        capture = partial(_capture, torch.cuda.graph_pool_handle()) if self.device.type == "cuda" else None
        return TensorScorer(self, rows, cells, head, capture)

    def close(self) -> None:
        """It holds nothing but tensors."""


@dataclass(frozen=True, kw_only=True)
class _Cached(Packed):
    """A decoder's context for one token of each row."""

    table: Tensor
    sinusoids: Tensor
    caches: Tensor
    ancestry: Tensor
    sources: Tensor
    layout: Layout = field(default_factory=lambda: Layout.of([]))

    def embed(self, network: Transformer, ids: Tensor) -> Tensor:
        positions = F.embedding(self.table[POSITION], self.sinusoids)
        return packed_ops.embed(network.embedding, ids, network.embedding_scale, positions, 0.0)

    def attend(self, layer: int, query_key_value: Tensor) -> Tensor:
        width = query_key_value.shape[1] // 3
        self.caches[layer].index_copy_(0, self.table[CELL].long(), query_key_value[:, width:])
        query, lengths = query_key_value[:, :width], self.table[POSITION] + 1
        return plain.attend(query, self.caches[layer], self.ancestry, lengths, self.heads)

    def attend_source(self, layer: int, query: Tensor, key_value: Tensor) -> Tensor:
        return plain.attend(query, key_value, self.sources, self.table[SOURCE_LENGTH], self.heads)


class TensorScorer:
    """The host waits once between steps, for the candidates. `capture` records a step for replay."""

    def __init__(
        self,
        model: TensorNetwork,
        rows: Rows,
        cells: int,
        head: Head,
        capture: Callable[[Step], Step] | None,
    ) -> None:
        shape = model.network.shape
        self._model, self._rows, self._head, self._capture = model, rows, head, capture
        self._on_device = {
            part.name: torch.from_numpy(getattr(rows, part.name)).to(model.device, copy=True)
            for part in fields(rows)
        }
        self._spare_cell = cells  # where the rows that pad a step write
        self._caches = torch.zeros(
            shape.decoder_layers, cells + 1, 2 * shape.width, device=model.device, dtype=model.dtype
        )
        self._steps: dict[tuple[int, int], Step] = {}

    def encode(self, tokens: Ints, lengths: Ints, adapters: Ints, cells: Ints) -> None:
        network, device = self._model.network, self._model.device
        languages = torch.from_numpy(adapters.repeat(lengths)).to(device, torch.int64)
        context = Packed(network.shape.heads, Layout.of(lengths, device), languages=languages)
        places = torch.from_numpy(cells).to(device, torch.int64)
        encoded = network.encode(context, torch.from_numpy(tokens).to(device))
        for cache, key_value in zip(self._caches, encoded, strict=True):
            cache.index_copy_(0, places, key_value)

    def step(self, count: int) -> None:
        rows = self._rows
        padded = min(next(size for size in ROW_COUNTS if size >= count), rows.capacity)
        rows.fields[:, count:padded] = rows.fields[:, :1]
        rows.fields[CELL, count:padded] = self._spare_cell
        longest = int(max(rows.fields[POSITION, :count].max() + 1, rows.fields[SOURCE_LENGTH, :count].max()))
        length = min(max(LEAST_LENGTH, 1 << (longest - 1).bit_length()), rows.ancestry.shape[1])
        for name, part in (
            ("fields", np.s_[:]),
            ("ancestry", np.s_[:padded, :length]),
            ("sources", np.s_[:, :length]),
            ("panels", np.s_[:]),
            ("sampling", np.s_[:]),
            ("candidates", np.s_[:padded]),
        ):
            self._on_device[name][part].copy_(torch.from_numpy(getattr(rows, name)[part]), non_blocking=True)
        if (padded, length) not in self._steps:
            self._steps[padded, length] = self._build_step(count, padded, length)
        self._steps[padded, length]()
        for name in ("candidates", "log_probs"):
            getattr(rows, name)[:count] = self._on_device[name][:count].cpu().numpy()

    def _build_step(self, count: int, padded: int, length: int) -> Step:
        step = partial(self._compute, padded, length)
        if not self._capture:
            return step
        replay = self._capture(step)
        log_probs = self._on_device["log_probs"][:count, : 1 if self._head == "draw" else MAX_BEAM]
        step()
        expected = log_probs.clone()
        log_probs.fill_(1)
        replay()
        if not torch.allclose(log_probs, expected, atol=0.05, equal_nan=True):
            raise RuntimeError(f"the captured step for {padded} rows differs from the plain one")
        return replay

    def _compute(self, count: int, length: int) -> None:
        """One step, on the device alone. Doing it twice changes nothing."""
        model, rows = self._model, self._on_device
        table = rows["fields"][:, :count]
        slots = table[SLOT]
        context = _Cached(
            heads=model.network.shape.heads,
            languages=table[ADAPTER].long(),
            table=table,
            sinusoids=model.positions,
            caches=self._caches,
            ancestry=rows["ancestry"][:count, :length],
            sources=rows["sources"][:, :length].index_select(0, slots),
        )
        x = model.network.decode(context, table[TOKEN], self._caches.unbind())
        logits = F.linear(x, model.network.embedding) + model.output_bias
        log_probs = plain.log_probs(logits, rows["panels"].index_select(0, slots))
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
