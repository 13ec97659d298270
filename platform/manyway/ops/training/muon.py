"""Muon's update of one matrix, in as few passes as eager torch allows."""

from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


def muon_update(grad: Tensor, momentum: Tensor, beta: float = 0.95, **_: Any) -> Tensor:
    """The Nesterov direction, nearly orthogonalised. It works in the gradient's own precision."""
    if grad.ndim == 3:  # a stack of experts
        return torch.stack([muon_update(*pair, beta) for pair in zip(grad, momentum, strict=True)])
    linear, cubic, quintic = _NEWTON_SCHULZ
    rows, columns = grad.shape
    x = grad.lerp(momentum.lerp_(grad, 1 - beta), beta)
    x /= torch.linalg.vector_norm(x) + 1e-7
    for _step in range(_ITERATIONS):
        gram = x.T @ x if rows > columns else x @ x.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        x = torch.addmm(x, *((x, factor) if rows > columns else (factor, x)), beta=linear)
    return x.mul_((rows / columns) ** 0.5) if rows > columns else x
