"""The output layer and its loss, by chunks of rows, so that no `[tokens, vocabulary]` tensor is kept."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

CrossEntropy = Callable[[Tensor, Tensor, int, float], Tensor]

_CHUNK_LOGITS = {"cpu": 1 << 22, "cuda": 1 << 27}
_FEWEST_ROWS = 512  # below this, adding up the table's gradient costs more than its product
_ALIGNMENT = 16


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
        if padding := -vocabulary % _ALIGNMENT:
            table_VD = F.pad(table_VD, (0, 0, 0, padding))
            bias_V = None if bias_V is None else F.pad(bias_V, (0, padding))
        x_grad, table_grad = torch.empty_like(x_TD), torch.zeros_like(table_VD, dtype=torch.float32)
        bias_grad = None if bias_V is None else torch.zeros_like(bias_V, dtype=torch.float32)
        rows = max(_FEWEST_ROWS, _CHUNK_LOGITS[x_TD.device.type] // vocabulary) // 32 * 32
        rows = len(x_TD) if len(x_TD) < 1.5 * rows else rows
        losses = []
        for x, labels, grad in zip(x_TD.split(rows), labels_T.split(rows), x_grad.split(rows), strict=True):
            logits = F.linear(x, table_VD, bias_V)
            losses.append(cross_entropy(logits, labels, vocabulary, smoothing))
            torch.mm(logits, table_VD, out=grad)
            table_grad += logits.T @ x
            if bias_grad is not None:
                bias_grad += logits.sum(0, dtype=torch.float32)
        ctx.grads = x_grad, table_grad[:vocabulary], None if bias_grad is None else bias_grad[:vocabulary]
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
