"""Embeddings composed from the pieces' substrings, so that pieces which are spelt alike learn together."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from manyway.spec.architecture import Architecture
from manyway.text.codec import Codec
from manyway.text.substrings import hashed_substrings


@dataclass(frozen=True)
class _Sparse:
    """A sparse matrix, row by row."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: NDArray, columns: NDArray, values: NDArray, count: int, device: torch.device) -> Self:
        order = np.argsort(rows, kind="stable")
        parts = columns[order].astype(np.int64), np.searchsorted(rows[order], np.arange(count)), values[order]
        return cls(*(torch.from_numpy(part).to(device) for part in parts))

    def __matmul__(self, dense: Tensor) -> Tensor:
        product = F.embedding_bag(
            self.columns, dense.detach().float(), self.starts, mode="sum", per_sample_weights=self.values
        )
        return product.to(dense.dtype)


class _Product(torch.autograd.Function):
    """torch's own backward pass would sort the entries anew each time."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: _Sparse, transposed: _Sparse) -> Tensor:
        ctx.transposed = transposed
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed @ grad.contiguous(), None, None


class Substrings:
    """`hashed_VK` lists each piece's buckets, padded with -1."""

    def __init__(self, hashed_VK: NDArray[np.int32], buckets: int, device: torch.device) -> None:
        listed_VK = hashed_VK >= 0
        pieces, hashed = listed_VK.nonzero()[0], hashed_VK[listed_VK]
        shares = (listed_VK.sum(1)[pieces] ** -0.5).astype(np.float32)
        self._sums = _Sparse.of(pieces, hashed, shares, len(hashed_VK), device)
        self._transposed = _Sparse.of(hashed, pieces, shares, buckets, device)

    @classmethod
    def of(cls, shape: Architecture, codec: Codec, device: torch.device) -> Self | None:
        if not (buckets := shape.substring_buckets):
            return None
        vocabulary = codec.vocabulary
        return cls(hashed_substrings(vocabulary.pieces, vocabulary.reserved, buckets), buckets, device)

    def compose(self, embedding_VD: Tensor, substring_embedding: Tensor) -> Tensor:
        """Each piece's own row, plus the sum of its substrings' rows over the root of their number."""
        return embedding_VD + _Product.apply(substring_embedding, self._sums, self._transposed)
