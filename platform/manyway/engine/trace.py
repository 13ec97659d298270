"""A context that does no arithmetic: it packs the weights that it meets and writes down kernel calls."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from manyway.model.positions import sinusoids
from manyway.model.transformer import Branches, Norm, Projection, Transformer
from manyway.ops.decoding import attention, layers, output, products
from manyway.ops.decoding.packing import (
    STORED,
    Arena,
    Matrix,
    Order,
    arrange,
    heads_side_by_side,
    interleaved_heads,
    padded,
)
from manyway.ops.decoding.rows import IMPOSSIBLE, PANEL
from manyway.ops.decoding.team import Call
from manyway.search.tree import Ints

TYPICAL_LENGTH = 16

Read = Callable[[Tensor], Tensor]
"""Gives one of the network's weights for a single reading, such as from a mapping that ends with it."""


@dataclass(eq=False)
class Value:
    """A buffer of rows. Attention changes the order of its inputs before anything is packed."""

    order: Order
    dtype: type = np.float32


@dataclass(frozen=True)
class Attention:
    """The ports that say which cells each row reads; see `attention.attend`."""

    table: str
    table_size: int
    entries: str
    lengths: str
    more: int = 0


class Weights:
    """What the encoder's and the decoder's traces share."""

    def __init__(self, network: Transformer, order: Ints, precision: str, read: Read) -> None:
        self._read = read
        self.shape, self.precision, self.arena = network.shape, precision, Arena()
        self.narrow: type = np.float32 if precision == "fp32" else np.uint16
        """The type of keys and values, and of what only a product reads."""
        self.plain = padded(np.arange(self.shape.width))
        self.by_head = interleaved_heads(self.shape.width, self.shape.heads)
        self.sinusoids = arrange(sinusoids(self.shape), self.plain, 1).numpy()
        columns = padded(order)
        bias = torch.zeros(len(order)) if network.output_bias is None else network.output_bias
        self.embedding = self.pack(
            network.embedding, arrange(bias, columns, fill=IMPOSSIBLE), columns, self.plain
        )

    def pack(
        self, weight: Tensor, bias: Tensor, outputs: Order, inputs: Order, precision: str = ""
    ) -> Matrix:
        rows = self._read(weight).flatten(0, -2)
        return Matrix.pack(rows, bias, outputs, inputs, precision or self.precision, self.arena)

    def affine(self, weight: Tensor, bias: Tensor) -> NDArray[np.float32]:
        affine = self.arena.zeros((2, len(self.plain)))
        affine[:] = arrange(weight, self.plain).numpy(), arrange(bias, self.plain).numpy()
        return affine


class Trace:
    """In its calls a string is a port: an argument that `bind` is given by name."""

    def __init__(self, weights: Weights, own: Attention, source: Attention | None = None) -> None:
        self._weights, self._own, self._source = weights, own, source
        self._calls: list[Call | Callable[[], Call]] = []

    def embed(self, network: Transformer, ids: Any) -> Value:
        weights, matrix = self._weights, self._weights.embedding
        out, size = Value(weights.plain), len(weights.plain)
        panels = matrix.panels.view(STORED[weights.precision])
        layout = panels, panels[0].size, panels[0].size - size * PANEL, 4 // panels.itemsize
        scales = matrix.scales, np.array([network.embedding_scale], np.float32)
        self._add(layers.embed, 4 * size, out, size, ids, "positions", weights.sinusoids, *layout, *scales)
        return out

    def norm(self, norm: Norm, x: Value) -> Value:
        return self._norm(x, self._weights.affine(norm.weight, norm.bias))

    def project(self, projection: Projection, x: Value, residual: Value | None) -> Value:
        weights = self._weights
        affine = weights.affine(projection.norm_weight, projection.norm_bias) if projection.norm else None
        operands = self._operands(x, affine if projection.norm == "input" else None)
        out = Value(padded(np.arange(len(projection.weight))))
        if projection.activation:
            out.dtype = weights.narrow

        def pack() -> Call:
            bias = arrange(projection.bias, out.order)
            matrix = weights.pack(projection.weight, bias, out.order, x.order)
            finish = products.ACTIVATIONS.index(projection.activation), residual or out, int(bool(residual))
            return _product(products.product, matrix, (out, *operands), finish)

        self._calls.append(pack)
        return self._norm(out, affine) if affine is not None and projection.norm == "output" else out

    def attend(self, layer: int, query_key_value: Value) -> Value:
        cache = f"cache {layer}" if self._source else "encoder cache"
        self.remember(query_key_value, 3, cache, "cells" if self._source else "counting")
        return self._attend(query_key_value, cache, self._own)

    def attend_source(self, layer: int, query: Value, key_value: Any) -> Value:
        assert self._source
        query.order = self._weights.by_head
        return self._attend(query, key_value, self._source)

    def branch(self, branches: Branches, x: Value) -> Value:
        weights, (count, inner, _) = self._weights, branches.in_weight.shape
        affine, inner_order = (
            weights.affine(branches.norm_weight, branches.norm_bias),
            padded(np.arange(inner)),
        )

        def stacked(weight: Tensor, bias: Tensor, outputs: Order, inputs: Order) -> Matrix:
            order = _repeated(outputs, bias.shape[1], count)
            return weights.pack(weight, arrange(bias.flatten(), order), order, inputs)

        inward = stacked(branches.in_weight, branches.in_bias, inner_order, x.order)
        outward = stacked(branches.out_weight, branches.out_bias, x.order, inner_order)
        choice = ("adapters", "ones") if branches.router is None else ("experts", "gates")
        if branches.router is not None:  # in fp32, because a small error here would pick another expert
            logits = Value(padded(np.arange(count)))
            router = weights.pack(
                branches.router, torch.zeros(len(logits.order)), logits.order, x.order, "fp32"
            )
            self._calls.append(
                _product(products.product, router, (logits, self._norm(x, affine), "ones"), (0, logits, 0))
            )
        total, activation = x, products.ACTIVATIONS.index(branches.activation)
        for rank in range(branches.top_k):
            if branches.router is not None:
                self._add(products.route, 30 * count, *choice, logits, len(logits.order), count, rank)
            hidden, out = Value(inner_order), Value(x.order)
            for matrix, given, norm, result, finish in (
                (inward, x, affine, hidden, (activation, hidden, 0)),
                (outward, hidden, None, out, (0, total, 1)),
            ):
                before, after = (result, *self._operands(given, norm)), (*finish, *choice, len(result.order))
                self._calls.append(_product(products.branch_product, matrix, before, after))
            total = out
        return total

    def remember(self, x: Value, pieces: int, cache: str, cells: str) -> None:
        """Keep the keys and values that are the last two of its `pieces`."""
        by_head, width = self._weights.by_head, self._weights.shape.width
        x.order = _repeated(by_head, width, pieces)
        self._add(attention.remember, len(by_head) // 2, cache, cells, 2 * len(by_head), x, len(x.order))

    def score(self, x: Value) -> None:
        inputs = "logits", "summaries", "summary size", *self._operands(x, None)
        self._calls.append(
            _product(output.score_panels, self._weights.embedding, inputs, ("slots", "panels"))
        )

    def finish(self) -> list[Call]:
        return [call if isinstance(call, Call) else call() for call in self._calls]

    def _add(self, kernel: Callable[..., None], row_cost: int, *arguments: Any) -> None:
        self._calls.append(Call(kernel, arguments, row_cost))

    def _norm(self, x: Value, affine: NDArray[np.float32], dtype: type = np.float32) -> Value:
        out = Value(x.order, dtype)
        self._add(layers.norm, len(x.order) // 2, out, x, len(x.order), self._weights.shape.width, affine)
        return out

    def _operands(self, x: Value, affine: NDArray[np.float32] | None) -> tuple[Value, str]:
        """A product's input, after the norm if there is one, and the port with its rows' scales."""
        narrow, size = self._weights.narrow, len(x.order)
        if self._weights.precision != "int8":
            if affine is not None:
                return self._norm(x, affine, narrow), "ones"
            if x.dtype is not narrow:
                x, wide = Value(x.order, narrow), x
                self._add(attention.remember, size // 4, x, "counting", size, wide, size)
            return x, "ones"
        out = Value(x.order, np.uint8)
        norm = (0, "ones") if affine is None else (self._weights.shape.width, affine)
        self._add(layers.quantise, size // 2, out, "scales", x, size, *norm, "scratch", "scratch size")
        return out, "scales"

    def _attend(self, query: Value, cache: str, reads: Attention) -> Value:
        shape, out = self._weights.shape, Value(self._weights.by_head, self._weights.narrow)
        together = heads_side_by_side(shape.heads)
        self._add(
            attention.attend,
            TYPICAL_LENGTH * len(out.order) // 4,
            *(out, len(out.order), query, len(query.order), cache),
            *(reads.table, reads.table_size, reads.entries, reads.lengths, reads.more),
            *(together, shape.heads // together, shape.width // shape.heads, "scratch", "scratch size"),
        )
        return out


def _repeated(order: Order, columns: int, times: int) -> Order:
    """The order for that many runs of `columns`, side by side."""
    return np.concatenate([np.where(order < 0, -1, order + run * columns) for run in range(times)])


def _product(
    kernel: Callable[..., None], matrix: Matrix, before: Sequence[Any], after: Sequence[Any]
) -> Call:
    panels = matrix.panels
    arguments = *before, panels, len(panels), panels[0].size, matrix.steps, matrix.scales, matrix.bias, *after
    return Call(kernel, arguments, row_cost=panels.size // 32, fixed_cost=panels.nbytes // 16)


def bind(calls: Sequence[Call], ports: Mapping[str, Any], rows: int, arena: Arena) -> list[Call]:
    """The calls with their ports filled in, and with buffers that are used again once they have been read."""
    last_use = {value: call for call in calls for value in call.arguments if isinstance(value, Value)}
    spare: dict[tuple[int, type], list[NDArray]] = defaultdict(list)
    buffers: dict[Value, NDArray] = {}

    def resolve(argument: Any) -> Any:
        if not isinstance(argument, Value):
            return ports[argument] if isinstance(argument, str) else argument
        if argument not in buffers:
            free = spare[len(argument.order), argument.dtype]
            buffers[argument] = (
                free.pop() if free else arena.zeros((rows, len(argument.order)), argument.dtype)
            )
        return buffers[argument]

    bound = []
    for call in calls:
        bound.append(replace(call, arguments=[resolve(argument) for argument in call.arguments]))
        for value in [value for value in buffers if last_use[value] is call]:
            spare[len(value.order), value.dtype].append(buffers.pop(value))
    return bound
