"""What a step minimises."""

from dataclasses import dataclass
from types import ModuleType

import torch
from torch import Tensor

from manyway.data.batches import Batch
from manyway.model.packed import Dropout, Packed
from manyway.model.transformer import Transformer
from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.ops.training import fused
from manyway.ops.training.loss import each_tokens_loss, token_loss
from manyway.spec.architecture import Architecture


def fastest_ops(shape: Architecture, device: torch.device) -> ModuleType:
    if device.type == "cuda":
        from manyway.ops.training import gpu  # setting up torch.compile takes seconds

        return gpu
    return fused if fused.supports(shape) else plain


@dataclass(frozen=True)
class Objective:
    """Each term is a sum over sentences, so a step's gradient is the same however its batch is divided."""

    ops: ModuleType
    dropout: Dropout
    smoothing: float
    balance: float = 0.0

    def loss(self, network: Transformer, batch: Batch) -> Tensor:
        x_TD, contexts = self._run(network, batch, self.dropout)
        output = network.embedding, network.output_bias
        loss = token_loss(x_TD, *output, batch.labels, self.smoothing, self.ops.cross_entropy)
        imbalances = [_imbalance(each.layout, *routing) for each in contexts for routing in each.routings]
        return loss + self.balance * torch.stack(imbalances).mean() if imbalances else loss

    def sentence_losses(self, network: Transformer, batch: Batch) -> Tensor:
        """Each pair's cross-entropy, with no dropout, smoothing or gradient."""
        x_TD, _ = self._run(network, batch, Dropout())
        losses_T = each_tokens_loss(
            x_TD, network.embedding, network.output_bias, batch.labels, self.ops.cross_entropy
        )
        return _by_sentence(batch.target, losses_T)

    def _run(self, network: Transformer, batch: Batch, dropout: Dropout) -> tuple[Tensor, list[Packed]]:
        shape = network.shape

        def context(side: int, layout: Layout, source: Layout | None) -> Packed:
            languages = None
            if shape.adapter_width:
                own = [shape.adapter_languages.index(direction[side]) for direction in batch.directions]
                languages = layout.spread([*own, 0])
            return Packed(shape.heads, layout, source, dropout, self.ops, languages)

        encoder, decoder = context(0, batch.source, None), context(1, batch.target, batch.source)
        x_TD = network.decode(decoder, batch.target_ids, network.encode(encoder, batch.source_ids))
        return x_TD, [encoder, decoder]


def _by_sentence(layout: Layout, values: Tensor) -> Tensor:
    """Sums over each sentence's tokens, without the batch's filler."""
    sums = values.new_zeros(len(layout.lengths), *values.shape[1:])
    return sums.index_add(0, layout.sentences, values)[:-1]


def _imbalance(layout: Layout, probabilities_TE: Tensor, chosen_TK: Tensor) -> Tensor:
    """Switch Transformer's balance loss, within each sentence. It is 1 a token when experts share equally."""
    chosen_BE = _by_sentence(layout, torch.zeros_like(probabilities_TE).scatter_(1, chosen_TK, 1.0))
    shares_BE = chosen_BE / chosen_BE.sum(1, keepdim=True)
    return probabilities_TE.shape[1] * (shares_BE * _by_sentence(layout, probabilities_TE)).sum()
