"""Matrix products: by `blocks` where it beats the library, which is in bfloat16 with AVX-512 and no AMX."""

import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from manyway.ops.compiled import has_feature
from manyway.ops.simd import LANES
from manyway.ops.training import blocks

_IS_FASTER = has_feature("avx512bf16") and not has_feature("amx-bf16")


class Product(NamedTuple):
    """y = scale * a @ b + added_scale * added, where `added` may be `y`.

    The scales are for products with `added`, and a `y` in fp32 beside narrower sides takes none.
    """

    a: Tensor
    b: Tensor
    y: Tensor
    added: Tensor | None = None
    scale: float = 1.0
    added_scale: float = 1.0

    @classmethod
    def of(cls, a: Tensor, b: Tensor, *rest: Any) -> "Product":
        return cls(a, b, a.new_empty(a.shape[0], b.shape[1]), *rest)

    @property
    def suits_blocks(self) -> bool:
        a, b = self.a, self.b
        (rows, depth), columns = a.shape, b.shape[1]
        whole = rows % LANES == columns % LANES == depth % blocks.DEPTH_UNIT == 0 < rows * depth * columns
        dense = a.stride() in ((depth, 1), (1, rows)) and b.stride() in ((columns, 1), (1, depth))
        return _IS_FASTER and whole and dense and a.is_cpu and a.dtype == torch.bfloat16


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


@lru_cache(8)
def _scratch(caller: int, threads: int) -> NDArray:
    return np.zeros((threads, blocks.SCRATCH), np.float32)


def by_blocks(*products: Product, after: tuple[int, bool, float, int] = (0, False, 0.0, 0)) -> None:
    """`after` is a bias's address, a ReLU, and dropout's rate and seed, for before the addition."""
    jobs = [
        (
            (*y.shape, b.shape[0]),
            (a.data_ptr(), *a.stride()),
            (b.data_ptr(), *b.stride()[::-1]),
            (y.data_ptr(), y.dtype == torch.float32, address(added)),
        )
        for a, b, y, added, *_ in products
    ]
    scales = np.array([(each.scale, each.added_scale) for each in products], np.float32)
    blocks.multiply(_scratch(threading.get_ident(), torch.get_num_threads()), np.array(jobs), scales, after)


def run(*products: Product) -> None:
    """One or two that do not depend on each other. Put the larger result last: it evens out the threads."""
    if products and all(product.suits_blocks for product in products):
        return by_blocks(*products)
    for a, b, y, added, scale, added_scale in products:
        if added is None:
            torch.mm(a, b, out=y)
        elif y.dtype == a.dtype:
            torch.addmm(added, a, b, alpha=scale, beta=added_scale, out=y)
        else:
            torch.add(added, a @ b, out=y)
    return None


def multiply(a: Tensor, b: Tensor, *rest: Any) -> Tensor:
    run(product := Product.of(a, b, *rest))
    return product.y
