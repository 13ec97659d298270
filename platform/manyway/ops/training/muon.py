"""Muon's update of one matrix: the gradient with momentum, after four Newton-Schulz steps."""

from typing import Any

import torch
from torch import Tensor

from manyway.ops.training.products import multiply

_STEPS = (7.176, -19.088, 13.156), (4.02, -3.356, 0.726), (3.718, -3.005, 0.644), (2.286, -1.612, 0.3555)
"""Each odd quintic is the closest to 1 on the range that the one before leaves, widened by 3% for rounding.
Together they take singular values from 0.003 to 1 to between 0.68 and 1.12, as Muon's usual five steps do.
Taking steps on the Gram matrix alone is cheaper, but in bfloat16 a lopsided gradient then runs away."""


def muon_update(grad: Tensor, momentum: Tensor, beta: float = 0.95, **_: Any) -> Tensor:
    """The Nesterov direction, nearly orthogonalised. It works in the gradient's own precision."""
    if grad.ndim == 3:  # a stack of experts
        return torch.stack([muon_update(*pair, beta) for pair in zip(grad, momentum, strict=True)])
    rows, columns = grad.shape
    x = grad.contiguous().lerp(momentum.lerp_(grad, 1 - beta), beta)
    for step, (linear, cubic, quintic) in enumerate(_STEPS):
        gram = multiply(x.T, x) if rows > columns else multiply(x, x.T)
        if step == 0:  # this bounds the largest singular value more tightly than the norm of x
            bound = torch.linalg.vector_norm(gram, dtype=torch.float32) + 1e-14
            gram /= bound
            x *= bound.rsqrt()
        factor = multiply(gram, gram, gram, quintic, cubic)
        x = multiply(*((x, factor) if rows > columns else (factor, x)), x, 1.0, linear)
    return x.mul_((rows / columns) ** 0.5) if rows > columns else x
