"""What a trace's calls are made of: packed weights, and stand-ins for the memory that a lane gives them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from manyway.engine.models import Read
from manyway.model.network import Network
from manyway.ops import plain
from manyway.ops.decoding.packing import Arena, Matrix, Order, arrange, interleaved_heads, padded
from manyway.ops.decoding.rows import IMPOSSIBLE
from manyway.ops.decoding.team import Call


@dataclass(eq=False)
class Value:
    """A buffer of rows. Attention changes the order of its inputs before anything is packed."""

    order: Order
    dtype: type = np.float32


@dataclass(eq=False)
class Cache:
    """A row for each of a lane's cells."""

    size: int
    dtype: type = np.float32


class Weights:
    """What a network's encoder and decoder share. `columns` is the order of its output layer."""

    def __init__(
        self, network: Network, columns: Order, adapter_languages: Sequence[str], precision: str, read: Read
    ) -> None:
        shape = self.shape = network.shape
        self._read, self.precision, self.arena = read, precision, Arena()
        self.narrow: type = np.float32 if precision == "fp32" else np.uint16
        """The type of keys and values, and of what only a product reads."""
        self.plain = padded(np.arange(shape.width))
        self.by_head = interleaved_heads(shape.width, shape.heads)
        self.caches = [Cache(2 * len(self.by_head), self.narrow) for _ in range(shape.decoder_layers)]
        self.adapters = [*map(shape.adapter_of, adapter_languages), -1]
        self.positions = self.table(network.position_table())
        bias = torch.zeros(shape.vocabulary_size) if network.output_bias is None else network.output_bias
        self.embedding = self.pack(
            network.embedding, arrange(bias, columns, fill=IMPOSSIBLE), columns, self.plain
        )
        fused = network.language_model
        self.beside = Weights(fused, columns, (), precision, read) if fused else None

    def pack(
        self, weight: Tensor, bias: Tensor, outputs: Order, inputs: Order, precision: str = ""
    ) -> Matrix:
        rows = self._read(weight).flatten(0, -2)
        return Matrix.pack(rows, bias, outputs, inputs, precision or self.precision, self.arena)

    def stacked(
        self, weight: Tensor, bias: Tensor, runs: Iterable[int], outputs: Order, inputs: Order
    ) -> Matrix:
        """Those of a stack of matrices, one after another. Run -1 is all zeros."""
        order = repeated(outputs, bias.shape[1], runs)
        return self.pack(weight, arrange(bias.flatten(), order), order, inputs)

    def table(self, rows: Tensor) -> NDArray[np.float32]:
        return arrange(rows, self.plain, 1).numpy()

    def affine(self, weight: Tensor, bias: Tensor) -> NDArray[np.float32]:
        affine = self.arena.zeros((2, len(self.plain)))
        affine[:] = self.table(torch.stack([weight, bias]))
        return affine

    @cached_property
    def turns(self) -> NDArray[np.float32]:
        """What rotary positions make of a query whose pairs are all (1, 0)."""
        shape = self.shape
        pairs = torch.tensor([1.0, 0.0]).repeat(shape.max_length, 3 * shape.width // 2)
        return arrange(
            plain.rotate(pairs, torch.arange(shape.max_length), shape.heads), self.by_head, 1
        ).numpy()


def repeated(order: Order, columns: int, runs: Iterable[int]) -> Order:
    """The order for those runs of `columns`, side by side."""
    return np.concatenate([np.where((order < 0) | (run < 0), -1, order + run * columns) for run in runs])


def bind(
    calls: Sequence[Call],
    ports: Mapping[str, Any],
    rows: int,
    arena: Arena,
    cached: Callable[[Cache], NDArray],
) -> list[Call]:
    """The calls with their ports filled in, and with buffers that are used again once they have been read."""
    last_use = {value: call for call in calls for value in call.arguments if isinstance(value, Value)}
    spare: dict[tuple[int, type], list[NDArray]] = defaultdict(list)
    buffers: dict[Value, NDArray] = {}

    def resolve(argument: Any) -> Any:
        if isinstance(argument, Cache):
            return cached(argument)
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
