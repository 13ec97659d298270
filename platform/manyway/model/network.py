"""What surrounds the layers of any network: embeddings, final norms, fusion and auxiliary predictions."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from manyway.model.context import Context, X
from manyway.model.layer import Layer
from manyway.model.parts import ENTRY_GAIN, Norm, Projection, random_weight
from manyway.model.positions import sinusoids
from manyway.spec.architecture import Architecture

_EMBEDDING_GAIN = 0.3


class Network(nn.Module):
    """Logits are `decode(...) @ embedding.T + output_bias`; callers fuse that into their loss or search.

    Whatever may be added to a trained network starts with no effect on it.
    """

    layer: ClassVar[type[Layer]]
    shape: Architecture

    def __init__(self, shape: Architecture, language_model: "Network | None" = None) -> None:
        super().__init__()
        assert shape.language_model == (language_model and language_model.shape), "use build_network"
        self.shape, width, pre = shape, shape.width, shape.norm == "pre"
        self.embedding_scale = math.sqrt(width) if shape.scale_embedding else 1.0
        self.embedding = random_weight(shape.vocabulary_size, width, gain=_EMBEDDING_GAIN)
        self.output_bias = nn.Parameter(torch.zeros(shape.vocabulary_size)) if shape.output_bias else None
        self.encoder = nn.ModuleList(self.layer(shape, n, False) for n in range(shape.encoder_layers))
        self.decoder = nn.ModuleList(self.layer(shape, n, True) for n in range(shape.decoder_layers))
        self.encoder_norm = Norm(width) if pre and shape.encoder_layers else None
        self.decoder_norm = Norm(width) if pre else None
        if shape.positions == "learned":
            self.position_embedding = random_weight(shape.max_length, width, gain=_EMBEDDING_GAIN)
        if shape.substring_buckets:
            self.substring_embedding = nn.Parameter(torch.zeros(shape.substring_buckets, width))
        if shape.source_factors and shape.encoder_layers:
            self.source_factor_embedding = nn.Parameter(torch.zeros(sum(shape.source_factors), width))
        if shape.target_factors:
            self.target_factor_embedding = random_weight(
                sum(shape.target_factors), width, gain=_EMBEDDING_GAIN
            )
            self.target_factor_hidden = Projection(width, width, "input", "relu")
        if shape.fertility:
            self.fertility = Projection(2 * width, 1, gain=0.0)
        self.language_model = language_model
        if language_model:
            language_model.requires_grad_(False)
            inner = language_model.shape.width
            self.fusion_gate = Projection(inner, inner, gain=ENTRY_GAIN)
            self.fusion_out = Projection(inner, width, gain=0.0)

    def encode(self, context: Context[X], ids: X) -> list[X]:
        """The source's keys and values, `[tokens, 2 * width]`, for each decoder layer that reads any."""
        if self.shape.is_language_model:
            return []
        x = context.embed(self, ids)
        for layer in self.encoder:
            x = layer(context, x)
        if self.encoder_norm:
            x = self.encoder_norm(context, x)
        return [layer.get_submodule("source_key_value")(context, x) for layer in self.decoder]

    def decode(self, context: Context[X], ids: X, source: Sequence[X] = ()) -> X:
        x = context.embed(self, ids)
        for index, layer in enumerate(self.decoder):
            x = layer(context, x, None if self.shape.is_language_model else source[index])
        if self.decoder_norm:
            x = self.decoder_norm(context, x)
        if self.language_model:
            state = self.language_model(lambda fused: fused.decode(context.beside(fused.shape), ids))
            x = self.fusion_out(context, context.gate(self.fusion_gate(context, state), state), x)
        return x

    def position_table(self) -> Tensor:
        """`[max_length, width]`: what is added to the embedding at each place of a sentence."""
        shape, device = self.shape, self.embedding.device
        if shape.positions == "learned":
            return self.position_embedding.float() * self.embedding_scale
        if shape.positions == "rotary" or shape.recurrent:
            return torch.zeros(1, shape.width, device=device).expand(shape.max_length, -1)
        return sinusoids(shape, device)

    def added(self, positions_T: Tensor, factors_TF: Tensor | None) -> Tensor:
        """What is added to the pieces' scaled embeddings: their positions', and their factors'."""
        added_TD = self.position_table().index_select(0, positions_T)
        if factors_TF is not None:
            starts = accumulate(self.shape.source_factors, initial=0)
            table = self.source_factor_embedding.float() * self.embedding_scale
            for values_T, start in zip(factors_TF.unbind(1), starts, strict=False):
                added_TD = added_TD + F.embedding(values_T + start, table)
        return added_TD

    def fertility_logits(self, context: Context[X], source: Sequence[X]) -> X:
        """`[source tokens, 1]`, for `plain.fertility`, from what `encode` gave."""
        return self.fertility(context, source[self.shape.alignment_layer])

    def factor_states(self, context: Context[Tensor], x_TD: Tensor, pieces_TD: Tensor) -> Tensor:
        """From the states that predicted some pieces, and those pieces' rows of the embedding.

        A factor's logits are `factor_states(...) @ table.T`, with its own of the `factor_tables`.
        """
        return self.target_factor_hidden(context, torch.add(x_TD, pieces_TD, alpha=self.embedding_scale))

    def factor_tables(self) -> tuple[Tensor, ...]:
        return self.target_factor_embedding.split(list(self.shape.target_factors))

    def forward(self, compute: Callable[["Network"], Any]) -> Any:
        """Run `compute` as this module's own call, which is when ZeRO-3 keeps the embeddings whole."""
        return compute(self)
