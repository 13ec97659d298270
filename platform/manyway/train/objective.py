"""What a step minimises."""

from dataclasses import dataclass
from types import ModuleType

import torch
from torch import Tensor

from manyway.data.batches import Batch
from manyway.model.packed import Dropout, Packed
from manyway.model.transformer import Transformer
from manyway.ops import plain
from manyway.ops.training import fused
from manyway.ops.training.loss import token_loss
from manyway.spec.architecture import Architecture


def fastest_ops(shape: Architecture, device: torch.device) -> ModuleType:
    return fused if device.type == "cpu" and fused.supports(shape) else plain


@dataclass(frozen=True)
class Objective:
    ops: ModuleType
    dropout: Dropout
    smoothing: float

    def __call__(self, network: Transformer, batch: Batch) -> Tensor:
        """The batch's cross-entropy, summed over its target tokens."""
        heads = network.shape.heads
        source = network.encode(Packed(heads, batch.source, None, self.dropout, self.ops), batch.source_ids)
        context = Packed(heads, batch.target, batch.source, self.dropout, self.ops)
        x_TD = network.decode(context, batch.target_ids, source)
        return token_loss(
            x_TD, network.embedding, network.output_bias, batch.labels, self.smoothing, self.ops.cross_entropy
        )
