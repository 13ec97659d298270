"""Sinusoidal positions."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from manyway.spec.architecture import Architecture


@lru_cache(maxsize=8)
def sinusoids(shape: Architecture, device: torch.device | str = "cpu") -> Tensor:
    """`[max_length, width]` in fp32: sines, then cosines. Row 0 belongs to a sentence's first id."""
    half = shape.width // 2
    # fairseq counts positions from after its padding id, and works in fp32; Marian works in fp64.
    first, steps, dtype = (
        (2, half - 1, torch.float32) if shape.positions == "fairseq" else (0, half, torch.float64)
    )
    rates = torch.exp(torch.arange(half, dtype=dtype, device="cpu") * -(math.log(10000) / steps))
    angles = torch.arange(first, first + shape.max_length, dtype=dtype, device="cpu")[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1).to(device, torch.float32)
