"""Weights in the order that the kernels read them, and the memory that holds them."""

import contextlib
import math
import mmap
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from manyway.ops.decoding.rows import PANEL
from manyway.ops.simd import LANES

Order = NDArray[np.int64]
"""The column in each place of a buffer's row, or -1 for a zero. It is a multiple of `PANEL` long."""

STORED = {"fp32": np.float32, "bf16": np.uint16, "int8": np.int8}
_PANELS_AT_ONCE = 8


class Arena:
    """Zeroed, aligned arrays on huge pages, which take memory only once they are written."""

    BLOCK = 64 << 20

    def __init__(self) -> None:
        self._left = np.zeros(0, np.uint8)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > len(self._left):
            block = mmap.mmap(-1, max(size, self.BLOCK), flags=mmap.MAP_PRIVATE)
            with contextlib.suppress(AttributeError, OSError):  # Linux alone has them
                block.madvise(mmap.MADV_HUGEPAGE)
            self._left = np.frombuffer(block, np.uint8)
        array, self._left = self._left[:size], self._left[size + -size % 64 :]
        return array.view(dtype).reshape(shape)


def padded(columns: NDArray) -> Order:
    return np.pad(columns.astype(np.int64), (0, -len(columns) % PANEL), constant_values=-1)


def heads_side_by_side(heads: int) -> int:
    return math.gcd(heads, LANES)


def interleaved_heads(width: int, heads: int) -> Order:
    """The order for attention: heads in groups, so that each lane of a vector stays with one head."""
    groups = np.arange(width).reshape(-1, heads_side_by_side(heads), width // heads)
    return np.concatenate([padded(group.T.ravel()) for group in groups])


def arrange(values: Tensor, order: Order, dimension: int = 0, fill: float = 0.0) -> Tensor:
    """An fp32 copy on the CPU, with one dimension in that order."""
    places = torch.from_numpy(order)
    arranged = values.detach().index_select(dimension, places.clamp(min=0).to(values.device))
    return arranged.to("cpu", torch.float32).index_fill_(dimension, (places < 0).nonzero()[:, 0], fill)


@dataclass(frozen=True)
class Matrix:
    panels: NDArray
    """As `tile` describes them, with the narrower types side by side in int32."""
    scales: NDArray[np.float32]
    bias: NDArray[np.float32]
    steps: int

    @classmethod
    def pack(
        cls, weight: Tensor, bias: Tensor, outputs: Order, inputs: Order, precision: str, arena: Arena
    ) -> "Matrix":
        """`bias` is already in the order of `outputs`. int8 has one scale for each output."""
        steps = len(inputs) * np.dtype(STORED[precision]).itemsize // 4
        dtype = np.float32 if precision == "fp32" else np.int32
        panels = arena.zeros((len(outputs) // PANEL, steps + (precision == "int8"), PANEL), dtype)
        scales, packed_bias = arena.zeros((2, len(outputs)))
        scales[:], packed_bias[:] = 1, bias.numpy()
        in_order = np.array_equal(inputs, np.arange(weight.shape[1]))
        for first in range(0, len(panels), _PANELS_AT_ONCE):
            chosen = slice(first * PANEL, (first + _PANELS_AT_ONCE) * PANEL)
            part = arrange(weight, outputs[chosen])
            part = part if in_order else arrange(part, inputs, 1)
            if precision == "int8":
                scale = part.abs().amax(1).clamp(min=1e-20) / 127
                scales[chosen] = scale.numpy()
                whole = part.div_(scale[:, None]).round_()
                part = F.pad(whole.to(torch.int8).view(torch.int32), (1, 0))
                part[:, 0] = whole.sum(1).int() * -128
            elif precision == "bf16":
                part = part.bfloat16().view(torch.int32)
            panels[first : first + _PANELS_AT_ONCE] = (
                part.numpy().reshape(-1, PANEL, part.shape[1]).swapaxes(1, 2)
            )
        return cls(panels, scales, packed_bias, steps)
