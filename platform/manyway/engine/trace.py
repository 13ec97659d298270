"""A context that does no arithmetic: it packs the weights that it meets and writes down kernel calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from manyway.engine.tape import Cache, Value, Weights, repeated
from manyway.model.network import Network
from manyway.model.parts import Branches, Norm, Projection, Recurrence
from manyway.ops.decoding import attention, gates, layers, output, products
from manyway.ops.decoding.packing import STORED, Matrix, arrange, heads_side_by_side, padded
from manyway.ops.decoding.rows import PANEL
from manyway.ops.decoding.team import Call
from manyway.ops.plain import GATES
from manyway.ops.simd import LANES
from manyway.spec.architecture import Architecture

TYPICAL_LENGTH = 16

# The ports that say which cells each row reads; see `attention.attend`.
_SENTENCE = "counting", 1, "starts", "lengths", 0
_PAST = "ancestry", "longest", "counting", "positions", 1
_SOURCE = "sources", "longest", "slots", "lengths", 0


class Trace:
    """In its calls a string is a port: an argument that `bind` is given by name."""

    def __init__(self, weights: Weights, decodes: bool, calls: list[Any] | None = None) -> None:
        self._weights, self._decodes = weights, decodes
        self._calls: list[Call | Callable[[], None]] = [] if calls is None else calls
        together = heads_side_by_side(weights.shape.heads)
        self._heads = together, weights.shape.heads // together, weights.shape.width // weights.shape.heads
        self._head_of_lane = np.tile(
            np.arange(weights.shape.heads).reshape(-1, together), LANES // together
        ).ravel()
        self.when_watched: dict[int, Call] = {}
        """By the `id` of a call, one that also keeps the coverage."""

    def embed(self, network: Network, ids: Any) -> Value:
        weights, matrix = self._weights, self._weights.embedding
        out, size = Value(weights.plain), len(weights.plain)
        panels = matrix.panels.view(STORED[weights.precision])
        layout = panels, panels[0].size, panels[0].size - size * PANEL, 4 // panels.itemsize
        scales = matrix.scales, np.array([network.embedding_scale], np.float32)
        self._add(layers.embed, 4 * size, out, size, ids, "positions", weights.positions, *layout, *scales)
        if network.shape.source_factors and not self._decodes:
            tables = network.source_factor_embedding.float() * network.embedding_scale
            for number, table in enumerate(tables.split(list(network.shape.source_factors))):
                self._add(layers.add_rows, size // 4, out, size, weights.table(table), f"factor {number}")
        return out

    def norm(self, norm: Norm, x: Value) -> Value:
        return self._norm(x, self._weights.affine(norm.weight, norm.bias))

    def project(self, projection: Projection, x: Value, residual: Value | None) -> Value:
        weights = self._weights
        affine = weights.affine(projection.norm_weight, projection.norm_bias) if projection.norm else None
        out = Value(padded(np.arange(len(projection.weight))))
        if projection.activation:
            out.dtype = weights.narrow

        def once_orders_are_known() -> None:
            operands = self._operands(x, affine if projection.norm == "input" else None)
            matrix = weights.pack(projection.weight, arrange(projection.bias, out.order), out.order, x.order)
            finish = products.ACTIVATIONS.index(projection.activation), residual or out, int(bool(residual))
            self._product(products.product, matrix, (out, *operands), finish)

        self._calls.append(once_orders_are_known)
        return self._norm(out, affine) if affine is not None and projection.norm == "output" else out

    def attend(self, layer: int, query_key_value: Value) -> Value:
        weights, size = self._weights, 2 * len(self._weights.by_head)
        kept = weights.caches[layer] if self._decodes else Value(np.arange(size), weights.narrow)
        self._by_head(query_key_value, 3)
        self.remember(query_key_value, kept, size, "cells" if self._decodes else "counting")
        return self._attend(query_key_value, kept, _PAST if self._decodes else _SENTENCE)

    def rotate(self, query_key_value: Value) -> Value:
        size = len(self._weights.by_head)
        self._by_head(query_key_value, 3)
        self._add(
            attention.rotate,
            2 * size,
            query_key_value,
            size,
            self._heads[0],
            self._weights.turns,
            "positions",
        )
        return query_key_value

    def recur(self, recurrence: Recurrence, inputs: Value) -> Value:
        weights, count, depth = self._weights, GATES[recurrence.cell], len(recurrence.weight)
        size, exact = len(weights.plain), weights.precision == "int8"
        inputs.order = repeated(weights.plain, weights.shape.width, range(count))
        matrix = weights.stacked(
            recurrence.weight, recurrence.bias, range(depth), inputs.order, weights.plain
        )
        factor, panels = 127 if exact else 1, matrix.panels
        out, states, cache = Value(weights.plain, weights.narrow), Value(np.arange(2 * size)), Cache(2 * size)
        if self._decodes:
            self._add(gates.recall, size // 2, states, 2 * size, cache, "ancestry", "longest", "positions")
        self._add(
            gates.recur,
            panels.size // 16,
            *(
                out,
                inputs,
                states,
                Value(weights.plain, np.uint8 if exact else weights.narrow),
                Value(inputs.order),
            ),
            *(size, count, depth, "counting" if self._decodes else "starts", "lengths"),
            *(int(not self._decodes), int(recurrence.reverse), factor),
            *(panels, panels[0].size, matrix.steps, matrix.scales / np.float32(factor), matrix.bias),
        )
        if self._decodes:
            self.remember(states, cache, cache.size)
        return out

    def attend_source(self, layer: int, query: Value, key_value: Cache) -> Value:
        shape = self._weights.shape
        self._by_head(query, 1)
        out = self._attend(query, key_value, _SOURCE)
        if layer == shape.alignment_layer:
            unmoved = np.zeros(len(self._head_of_lane), np.float32), 0
            covered = self._covered(out, query, key_value, unmoved, shape.alignment_heads)
            self.when_watched[id(self._calls[-1])] = covered
        return out

    def attend_covered(
        self, layer: int, query: Value, key_value: Cache, sensitivity: Value, counted: int
    ) -> Value:
        self._by_head(query, 1)
        out, sensitivity.order = Value(query.order, self._weights.narrow), padded(self._head_of_lane)
        self._calls.append(
            self._covered(out, query, key_value, (sensitivity, len(sensitivity.order)), counted)
        )
        return out

    def branch(self, branches: Branches, x: Value) -> Value:
        weights, (count, inner, _) = self._weights, branches.in_weight.shape
        affine, inner_order = (
            weights.affine(branches.norm_weight, branches.norm_bias),
            padded(np.arange(inner)),
        )
        runs = weights.adapters if branches.router is None else range(count)
        inward = weights.stacked(branches.in_weight, branches.in_bias, runs, inner_order, x.order)
        outward = weights.stacked(branches.out_weight, branches.out_bias, runs, x.order, inner_order)
        choice = ("adapters", "ones") if branches.router is None else ("experts", "gates")
        if branches.router is not None:  # in fp32, because a small error here would pick another expert
            logits = Value(padded(np.arange(count)))
            router = weights.pack(
                branches.router, torch.zeros(len(logits.order)), logits.order, x.order, "fp32"
            )
            self._product(products.product, router, (logits, self._norm(x, affine), "ones"), (0, logits, 0))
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
                self._product(products.branch_product, matrix, before, after)
            total = out
        return total

    def gate(self, logits: Value, x: Value) -> Value:
        out = Value(x.order)
        self._add(gates.gate, len(x.order), out, logits, x, len(x.order))
        return out

    def beside(self, shape: Architecture) -> "Trace":
        assert self._weights.beside
        return Trace(self._weights.beside, True, self._calls)

    def remember(self, x: Value, cache: Cache | Value, size: int, cells: str = "cells") -> None:
        """Keep the last `size` values of each row."""
        self._add(attention.remember, size // 4, cache, cells, size, x, len(x.order))

    def remember_source(self, encoded: Sequence[Value]) -> None:
        for key_value, cache in zip(encoded, self._weights.caches, strict=False):
            self._by_head(key_value, 2)
            self.remember(key_value, cache, cache.size)

    def score(self, x: Value) -> None:
        inputs = "logits", "summaries", "summary size", *self._operands(x, None)
        self._product(output.score_panels, self._weights.embedding, inputs, ("slots", "panels"))

    def finish(self) -> list[Call]:
        steps = self._calls.copy()
        self._calls.clear()
        for step in steps:
            if isinstance(step, Call):
                self._calls.append(step)
            else:
                step()
        return [call for call in self._calls if isinstance(call, Call)]

    def _add(self, kernel: Callable[..., None], row_cost: int, *arguments: Any) -> None:
        self._calls.append(Call(kernel, arguments, row_cost))

    def _product(
        self, kernel: Callable[..., None], matrix: Matrix, before: Sequence[Any], after: Sequence[Any]
    ) -> None:
        panels = matrix.panels
        packed = panels, len(panels), panels[0].size, matrix.steps, matrix.scales, matrix.bias
        self._calls.append(Call(kernel, (*before, *packed, *after), panels.size // 32, panels.nbytes // 16))

    def _by_head(self, x: Value, pieces: int) -> None:
        x.order = repeated(self._weights.by_head, self._weights.shape.width, range(pieces))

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
                self.remember(wide, x, size, "counting")
            return x, "ones"
        out = Value(x.order, np.uint8)
        norm = (0, "ones") if affine is None else (self._weights.shape.width, affine)
        self._add(layers.quantise, size // 2, out, "scales", x, size, *norm, "scratch", "scratch size")
        return out, "scales"

    def _attend(self, query: Value, cache: Cache | Value, reads: Sequence[Any]) -> Value:
        out, size = Value(self._weights.by_head, self._weights.narrow), len(self._weights.by_head)
        arguments = out, size, query, len(query.order), cache, *reads, *self._heads, "scratch", "scratch size"
        self._add(attention.attend, TYPICAL_LENGTH * size // 4, *arguments)
        return out

    def _covered(
        self, out: Value, query: Value, cache: Cache, sensitivity: Sequence[Any], counted: int
    ) -> Call:
        size, lanes_for_a_head = len(out.order), LANES // self._heads[0]
        shares = ((self._head_of_lane < counted) / (counted * lanes_for_a_head)).astype(np.float32)
        reads = out, size, query, cache, *_SOURCE[:-1], *self._heads, "scratch", "scratch size"
        kept = *sensitivity, shares, "coverage", "ancestry", "positions"
        return Call(attention.attend_covered, (*reads, *kept), TYPICAL_LENGTH * size // 4)
