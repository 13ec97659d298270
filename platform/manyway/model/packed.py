"""The context for whole sentences laid end to end: training and scoring."""

from dataclasses import dataclass, field
from types import ModuleType

import torch.nn.functional as F
from torch import Tensor

from manyway.model.positions import sinusoids
from manyway.model.transformer import Branches, Norm, Projection, Transformer
from manyway.ops import plain
from manyway.ops.layout import Layout


@dataclass(frozen=True)
class Dropout:
    residual: float = 0.0
    attention: float = 0.0
    ffn: float = 0.0


@dataclass(frozen=True)
class Packed:
    """An encoder's context or, with `source`, a decoder's. `ops` is `plain` or a module that mirrors it."""

    heads: int
    layout: Layout
    source: Layout | None = None
    dropout: Dropout = Dropout()
    ops: ModuleType = plain
    languages: Tensor | None = None
    """For each token, its index in `Architecture.adapter_languages`."""
    routings: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    """Filled as the layers run: each mixture's probabilities and choices."""

    def embed(self, network: Transformer, ids: Tensor) -> Tensor:
        positions = sinusoids(network.shape, ids.device).index_select(0, self.layout.positions)
        return self.ops.embed(
            network.embedding, ids, network.embedding_scale, positions, self.dropout.residual
        )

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
        )
        return self.ops.norm(y, norm) if projection.norm == "output" else y

    def attend(self, layer: int, query_key_value: Tensor) -> Tensor:
        causal = self.source is not None
        return self.ops.attend(
            query_key_value, None, self.layout, self.layout, self.heads, causal, self.dropout.attention
        )

    def attend_source(self, layer: int, query: Tensor, key_value: Tensor) -> Tensor:
        return self.ops.attend(
            query, key_value, self.layout, self.source, self.heads, False, self.dropout.attention
        )

    def branch(self, branches: Branches, x: Tensor) -> Tensor:
        normed = self.ops.norm(x, (branches.norm_weight, branches.norm_bias))
        if branches.router is None:
            assert self.languages is not None
            gates, chosen = x.new_ones(len(x), 1), self.languages[:, None]
        else:
            probabilities, gates, chosen = plain.route(normed, branches.router, branches.top_k)
            self.routings.append((probabilities, chosen))
        weights = (branches.in_weight, branches.in_bias), (branches.out_weight, branches.out_bias)
        outputs = plain.branch(normed, chosen, *weights, branches.activation, self.dropout.ffn)
        return x + F.dropout((outputs * gates.to(x.dtype)[..., None]).sum(1), self.dropout.residual)
