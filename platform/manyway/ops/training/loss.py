"""The output layer and its loss, by chunks of rows, so that no `[tokens, vocabulary]` tensor is kept."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.ops.training.products import Product, multiply, run

CrossEntropy = Callable[[Tensor, Tensor, int, float], Tensor]

_CHUNK_LOGITS = {"cpu": 1 << 22, "cuda": 1 << 27}
_FEWEST_ROWS = 512  # below this, adding up the table's gradient costs more than its product
_ALIGNMENT = 32


def _aligned(table_VD: Tensor, bias_V: Tensor | None) -> tuple[Tensor, Tensor | None]:
    if padding := -len(table_VD) % _ALIGNMENT:
        return F.pad(table_VD, (0, 0, 0, padding)), None if bias_V is None else F.pad(bias_V, (0, padding))
    return table_VD, bias_V


def _logits(x_TD: Tensor, table_VD: Tensor, bias_V: Tensor | None) -> Tensor:
    return multiply(x_TD, table_VD.T) if bias_V is None else F.linear(x_TD, table_VD, bias_V)


def _chunks(x_TD: Tensor, vocabulary: int) -> list[slice]:
    rows = max(_FEWEST_ROWS, _CHUNK_LOGITS[x_TD.device.type] // vocabulary) // 32 * 32
    rows = len(x_TD) if len(x_TD) < 1.5 * rows else rows
    return [slice(start, start + rows) for start in range(0, len(x_TD), rows)]


class _TokenLoss(torch.autograd.Function):
    """Gradients are worked out with the loss, while each chunk's logits are at hand."""

    @staticmethod
    def forward(
        ctx: Any,
        x_TD: Tensor,
        table_VD: Tensor,
        bias_V: Tensor | None,
        labels_T: Tensor,
        smoothing: float,
        cross_entropy: CrossEntropy,
    ) -> Tensor:
        vocabulary = len(table_VD)
        table_VD, bias_V = _aligned(table_VD, bias_V)
        x_grad = torch.empty_like(x_TD)
        table_grad = torch.zeros_like(table_VD, dtype=torch.float32) if ctx.needs_input_grad[1] else None
        bias_grad = None if bias_V is None else torch.zeros_like(bias_V, dtype=torch.float32)
        losses = []
        for rows in _chunks(x_TD, vocabulary):
            logits = _logits(x_TD[rows], table_VD, bias_V)
            losses.append(cross_entropy(logits, labels_T[rows], vocabulary, smoothing))
            to_table = [] if table_grad is None else [Product(logits.T, x_TD[rows], table_grad, table_grad)]
            run(Product(logits, table_VD, x_grad[rows]), *to_table)
            if bias_grad is not None:
                bias_grad += logits.sum(0, dtype=torch.float32)
        ctx.grads = x_grad, *(None if grad is None else grad[:vocabulary] for grad in (table_grad, bias_grad))
        return torch.cat(losses).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        grads, ctx.grads = ctx.grads, None
        return *(None if grad is None else grad.mul_(scale) for grad in grads), None, None, None


def token_loss(
    x_TD: Tensor,
    table_VD: Tensor,
    bias_V: Tensor | None,
    labels_T: Tensor,
    smoothing: float,
    cross_entropy: CrossEntropy,
) -> Tensor:
    """The summed, smoothed cross-entropy of `x @ table.T + bias`."""
    return _TokenLoss.apply(x_TD, table_VD, bias_V, labels_T, smoothing, cross_entropy)


@torch.no_grad()
def each_tokens_loss(
    x_TD: Tensor, table_VD: Tensor, bias_V: Tensor | None, labels_T: Tensor, cross_entropy: CrossEntropy
) -> Tensor:
    """Unsmoothed, and with no gradient."""
    vocabulary, linear = len(table_VD), _aligned(table_VD, bias_V)
    chunks = _chunks(x_TD, vocabulary)
    return torch.cat(
        [cross_entropy(_logits(x_TD[rows], *linear), labels_T[rows], vocabulary, 0.0) for rows in chunks]
    )
