"""The context for whole sentences laid end to end: training and scoring."""

from dataclasses import dataclass, field
from types import ModuleType

import torch.nn.functional as F
from torch import Tensor

from manyway.model.network import Network
from manyway.model.parts import Branches, Norm, Projection, Recurrence
from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.spec.architecture import NO_ADAPTER, Architecture


@dataclass(frozen=True)
class Dropout:
    residual: float = 0.0
    attention: float = 0.0
    ffn: float = 0.0


@dataclass
class Watch:
    """Asks a context for one layer's attention: an encoder's own, or a decoder's to the source."""

    layer: int
    heads: int
    """The first so many are averaged."""
    weights: Tensor = field(init=False)
    """Once the layer has run: `[tokens, longest source]`, by place in the token's own source."""


@dataclass(frozen=True)
class Packed:
    """An encoder's context or, with `source`, a decoder's. `ops` is `plain` or a module that mirrors it."""

    heads: int
    layout: Layout
    source: Layout | None = None
    dropout: Dropout = Dropout()
    ops: ModuleType = plain
    languages: Tensor | None = None
    """For each token, `Architecture.adapter_of` its language."""
    factors: Tensor | None = None
    """An encoder's `[tokens, source factors]`."""
    causal: bool = False
    """Makes it a decoder's context without a source: a language model's."""
    embedding: Tensor | None = None
    """Stands for the network's own, where that has yet to gain its substrings'."""
    watch: Watch | None = None
    routings: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    """Filled as the layers run: each mixture's probabilities and choices."""

    @property
    def positions(self) -> Tensor:
        return self.layout.positions

    def embed(self, network: Network, ids: Tensor) -> Tensor:
        table = network.embedding if self.embedding is None else self.embedding
        added = network.added(self.positions, self.factors)
        return self.ops.embed(table, ids, network.embedding_scale, added, self.dropout.residual)

    def norm(self, norm: Norm, x: Tensor) -> Tensor:
        return self.ops.norm(x, (norm.weight, norm.bias))

    def project(self, projection: Projection, x: Tensor, residual: Tensor | None) -> Tensor:
        norm = (projection.norm_weight, projection.norm_bias) if projection.norm else None
        dropout = self.dropout.ffn if projection.activation else 0.0
        y = self.ops.project(
            x,
            (projection.weight, projection.bias),
            norm if projection.norm == "input" else None,
            projection.activation,
            residual,
            dropout if residual is None else self.dropout.residual,
            (projection.lora_down, projection.lora_up) if projection.rank else None,
        )
        return self.ops.norm(y, norm) if projection.norm == "output" else y

    def attend(self, layer: int, query_key_value: Tensor) -> Tensor:
        causal = self.causal or self.source is not None
        if not causal:
            self._note_weights(layer, query_key_value, None, self.layout)
        return self.ops.attend(
            query_key_value, None, self.layout, self.layout, self.heads, causal, self.dropout.attention
        )

    def rotate(self, query_key_value: Tensor) -> Tensor:
        return plain.rotate(query_key_value, self.positions, self.heads)

    def recur(self, recurrence: Recurrence, inputs: Tensor) -> Tensor:
        linear = recurrence.weight, recurrence.bias
        return self.ops.recur(inputs, linear, recurrence.cell, self.layout, recurrence.reverse)

    def attend_source(self, layer: int, query: Tensor, key_value: Tensor) -> Tensor:
        assert self.source
        self._note_weights(layer, query, key_value, self.source)
        return self.ops.attend(
            query, key_value, self.layout, self.source, self.heads, False, self.dropout.attention
        )

    def attend_covered(
        self, layer: int, query: Tensor, key_value: Tensor, sensitivity: Tensor, counted: int
    ) -> Tensor:
        assert self.source
        mixed, weights = plain.attend_covered(
            query, key_value, sensitivity, self.layout, self.source, counted, self.dropout.attention
        )
        if self.watch and self.watch.layer == layer:
            self.watch.weights = weights
        return mixed

    def branch(self, branches: Branches, x: Tensor) -> Tensor:
        normed = self.ops.norm(x, (branches.norm_weight, branches.norm_bias))
        if branches.router is None:
            assert self.languages is not None
            gates, chosen = self.languages[:, None] != NO_ADAPTER, self.languages[:, None].clamp(min=0)
        else:
            probabilities, gates, chosen = plain.route(normed, branches.router, branches.top_k)
            self.routings.append((probabilities, chosen))
        weights = (branches.in_weight, branches.in_bias), (branches.out_weight, branches.out_bias)
        outputs = plain.branch(normed, chosen, *weights, branches.activation, self.dropout.ffn)
        return x + F.dropout((outputs * gates.to(x.dtype)[..., None]).sum(1), self.dropout.residual)

    def gate(self, gates: Tensor, x: Tensor) -> Tensor:
        return plain.gate(gates, x)

    def beside(self, shape: Architecture) -> "Packed":
        return Packed(shape.heads, self.layout, ops=self.ops, causal=True)

    def _note_weights(self, layer: int, query: Tensor, key_value: Tensor | None, keys: Layout) -> None:
        if (watch := self.watch) and watch.layer == layer:
            watch.weights = plain.attention_weights(
                query, key_value, self.layout, keys, self.heads, watch.heads
            )
