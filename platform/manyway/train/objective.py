"""What a step minimises."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.data.batches import Batch
from manyway.model.network import Network
from manyway.model.packed import Dropout, Packed, Watch
from manyway.model.substrings import Substrings
from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.ops.training import fused
from manyway.ops.training.loss import each_tokens_loss, token_loss
from manyway.spec.architecture import Architecture
from manyway.train import losses


def fastest_ops(shape: Architecture, device: torch.device) -> ModuleType:
    if device.type == "cuda":
        from manyway.ops.training import gpu  # setting up torch.compile takes seconds

        return gpu
    return fused if fused.supports(shape) else plain


@dataclass(frozen=True)
class Pass:
    """What a network made of a batch."""

    encoder: Packed
    decoder: Packed
    encoded: list[Tensor]
    x_TD: Tensor
    table_VD: Tensor


@dataclass(frozen=True)
class Objective:
    """The token loss and weighted further terms.

    Each is a sum over sentences, so a step's gradient is the same however its batch is divided. Which terms
    there are never depends on the batch, so every parameter takes part on every rank, as ZeRO requires.
    """

    ops: ModuleType
    dropout: Dropout
    smoothing: float
    balance: float = 0.0
    alignment: float = 0.0
    dependency: float = 0.0
    coverage: float = 0.0
    factors: float = 1.0
    substrings: Substrings | None = None
    """For a network with `substring_buckets`."""

    def loss(self, network: Network, batch: Batch) -> Tensor:
        run = self.run(network, batch)
        output = run.table_VD, network.output_bias
        tokens = token_loss(run.x_TD, *output, batch.labels, self.smoothing, self.ops.cross_entropy)
        return sum((weight * term for weight, term in self._terms(network, batch, run)), tokens)

    def sentence_losses(self, network: Network, batch: Batch) -> Tensor:
        """Each pair's cross-entropy, with no dropout, smoothing or gradient."""
        run = Objective(self.ops, Dropout(), 0.0, substrings=self.substrings).run(network, batch)
        output = run.table_VD, network.output_bias
        losses_T = each_tokens_loss(run.x_TD, *output, batch.labels, self.ops.cross_entropy)
        return losses.by_sentence(batch.target, losses_T)

    def _terms(self, network: Network, batch: Batch, run: Pass) -> Iterator[tuple[float, Tensor]]:
        shape, encoder, decoder = network.shape, run.encoder, run.decoder
        mixtures = [(each.layout, *routing) for each in (encoder, decoder) for routing in each.routings]
        if mixtures:
            yield self.balance, torch.stack([losses.imbalance(*mixture) for mixture in mixtures]).mean()
        if encoder.watch:
            yield self.dependency, losses.guidance(encoder.watch.weights, batch.heads, batch.source)
        if decoder.watch and shape.guided_alignment:
            yield self.alignment, losses.guidance(decoder.watch.weights, batch.links, batch.source)
        if decoder.watch and (self.coverage or shape.fertility):
            due_S = None
            if shape.fertility:
                due_S = plain.fertility(network.fertility_logits(encoder, run.encoded))
            yield self.coverage, losses.coverage(decoder.watch.weights, batch.target, batch.source, due_S)
        if shape.target_factors:
            assert batch.target_factors is not None
            pieces_TD = F.embedding(batch.labels.clamp(min=0), run.table_VD)
            states_TD = network.factor_states(decoder, run.x_TD, pieces_TD)
            for factor, table in enumerate(network.factor_tables()):
                labels_T = batch.target_factors[:, factor].contiguous()
                yield self.factors, token_loss(states_TD, table, None, labels_T, 0.0, self.ops.cross_entropy)

    def run(self, network: Network, batch: Batch) -> Pass:
        """The forward pass, which watches the attention that the terms need."""
        shape = network.shape
        table_VD: Tensor = network.embedding
        if shape.substring_buckets:
            assert self.substrings
            table_VD = self.substrings.compose(table_VD, network.substring_embedding)

        def context(side: int, layout: Layout) -> Packed:
            languages = None
            if shape.adapter_width:
                languages = layout.spread([*(shape.adapter_of(each[side]) for each in batch.directions), 0])
            return Packed(shape.heads, layout, None, self.dropout, self.ops, languages, embedding=table_VD)

        syntax = alignment = None
        if self.dependency and shape.dependency_head:
            syntax = Watch(shape.dependency_layer, 1)
        if (self.alignment or self.coverage or shape.fertility) and not shape.is_language_model:
            alignment = Watch(shape.alignment_layer, shape.alignment_heads)
        factors = batch.source_factors if shape.source_factors else None
        encoder = replace(context(0, batch.source), factors=factors, watch=syntax)
        decoder = replace(context(1, batch.target), source=batch.source, watch=alignment)
        encoded = network.encode(encoder, batch.source_ids)
        return Pass(encoder, decoder, encoded, network.decode(decoder, batch.target_ids, encoded), table_VD)
