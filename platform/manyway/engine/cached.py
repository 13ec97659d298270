"""A network in torch tensors, and the context in which it decodes one token of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.model.build import build_network
from manyway.model.network import Network
from manyway.model.packed import Packed
from manyway.model.parts import Recurrence
from manyway.ops import plain as packed_ops
from manyway.ops.decoding import plain
from manyway.ops.decoding.packing import Order, arrange
from manyway.ops.decoding.rows import CELL, IMPOSSIBLE, POSITION, SOURCE_LENGTH
from manyway.ops.layout import Layout
from manyway.spec.architecture import NO_ADAPTER, Architecture


class TensorNetwork:
    """A copy of a network on a device, with its embeddings in the order of columns."""

    def __init__(
        self,
        network: Network,
        order: Order,
        adapter_languages: Sequence[str],
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        shape, weights = network.shape, {}
        bias = torch.zeros(shape.vocabulary_size) if network.output_bias is None else network.output_bias
        self.output_bias = arrange(bias, order, fill=IMPOSSIBLE).to(device)
        for name, tensor in network.state_dict().items():
            if name.removeprefix("language_model.") == "embedding":
                tensor = arrange(tensor, order)
            if not name.endswith("output_bias"):
                weights[name] = tensor.to(device, dtype, copy=True)
        resized = {"vocabulary_size": len(order), "output_bias": False}
        fused = shape.language_model and shape.language_model.model_copy(update=resized)
        with torch.device("meta"):
            self.network = build_network(shape.model_copy(update=resized | {"language_model": fused}))
        self.network.load_state_dict(weights, assign=True)
        self.network.requires_grad_(False)
        self.adapters = torch.tensor([*map(shape.adapter_of, adapter_languages), NO_ADAPTER], device=device)


@dataclass(frozen=True)
class Memory:
    """What a decoder keeps for each cell."""

    caches: Tensor
    """`[layer, cell, 2 * width]`: keys and values, or a recurrent state."""
    positions: Tensor
    """`Network.position_table`. A captured step needs it to stay where it is."""
    coverage: Tensor | None
    beside: "Memory | None"

    @classmethod
    def of(cls, network: Network, cells: int, length: int, watched: bool = False) -> Self:
        shape, like = network.shape, network.embedding
        return cls(
            like.new_zeros(shape.decoder_layers, cells, 2 * shape.width),
            network.position_table(),
            like.new_zeros(cells, length, dtype=torch.float32) if watched or shape.coverage_input else None,
            cls.of(network.language_model, cells, length) if network.language_model else None,
        )


@dataclass(frozen=True, kw_only=True)
class Cached(Packed):
    shape: Architecture
    table: Tensor
    """The rows' fields."""
    memory: Memory
    ancestry: Tensor
    sources: Tensor
    layout: Layout = field(default_factory=lambda: Layout.of([]))

    @property
    def positions(self) -> Tensor:
        return self.table[POSITION]

    def embed(self, network: Network, ids: Tensor) -> Tensor:
        positions = F.embedding(self.positions, self.memory.positions)
        return packed_ops.embed(network.embedding, ids, network.embedding_scale, positions, 0.0)

    def attend(self, layer: int, query_key_value: Tensor) -> Tensor:
        cache, width = self.memory.caches[layer], self.shape.width
        self._keep(cache, query_key_value[:, width:])
        return plain.attend(query_key_value[:, :width], cache, self.ancestry, self.positions + 1, self.heads)

    def recur(self, recurrence: Recurrence, inputs: Tensor) -> Tensor:
        cache, linear = self.memory.caches[recurrence.layer], (recurrence.weight, recurrence.bias)
        state = packed_ops.advance(inputs, self._before(cache), linear, recurrence.cell)
        self._keep(cache, state)
        return state[:, : self.shape.width]

    def attend_source(self, layer: int, query: Tensor, key_value: Tensor) -> Tensor:
        if self.memory.coverage is not None and layer == self.shape.alignment_layer:
            unmoved = query.new_zeros(len(query), self.heads)
            return self.attend_covered(layer, query, key_value, unmoved, self.shape.alignment_heads)
        return plain.attend(query, key_value, self.sources, self.table[SOURCE_LENGTH], self.heads)

    def attend_covered(
        self, layer: int, query: Tensor, key_value: Tensor, sensitivity: Tensor, counted: int
    ) -> Tensor:
        assert self.memory.coverage is not None
        coverage = self.memory.coverage[:, : self.sources.shape[1]]
        before, lengths = self._before(coverage), self.table[SOURCE_LENGTH]
        mixed, weights = plain.attend_covered(query, key_value, self.sources, lengths, sensitivity, before)
        self._keep(coverage, before + weights[:, :counted].mean(1))
        return mixed

    def beside(self, shape: Architecture) -> "Cached":
        assert self.memory.beside
        return replace(self, heads=shape.heads, shape=shape, memory=self.memory.beside)

    def _keep(self, cache: Tensor, rows: Tensor) -> None:
        cache.index_copy_(0, self.table[CELL].long(), rows)

    def _before(self, cache: Tensor) -> Tensor:
        """What each row's last token kept, or zeros."""
        positions = self.positions[:, None].long()
        cells = self.ancestry.gather(1, (positions - 1).clamp(min=0))[:, 0]
        return cache.index_select(0, cells).masked_fill(positions == 0, 0)
