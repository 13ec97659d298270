"""Where sentences lie in a flat run of tokens."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor


@dataclass(frozen=True)
class Layout:
    """Sentence `i` is tokens `offsets[i]:offsets[i + 1]`. Worked out on the host, so no device waits."""

    offsets: NDArray[np.int32]
    device: torch.device

    @classmethod
    def of(cls, lengths: ArrayLike, device: torch.device | str = "cpu") -> Self:
        return cls(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32), torch.device(device))

    @cached_property
    def lengths(self) -> NDArray[np.int32]:
        return np.diff(self.offsets)

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    @cached_property
    def device_offsets(self) -> Tensor:
        return self._on_device(self.offsets)

    @cached_property
    def positions(self) -> Tensor:
        """Each token's place in its sentence."""
        return self._on_device(np.arange(self.offsets[-1]) - np.repeat(self.offsets[:-1], self.lengths))

    @cached_property
    def sentences(self) -> Tensor:
        """Each token's sentence."""
        return self.spread(np.arange(len(self.lengths)))

    def spread(self, values: ArrayLike) -> Tensor:
        """One value for each sentence, as one for each token."""
        return self._on_device(np.repeat(values, self.lengths))

    @cached_property
    def mask(self) -> Tensor:
        """Which places of a padded `[sentences, longest]` grid hold a token."""
        return self._on_device(self._mask)

    @cached_property
    def places(self) -> Tensor:
        """Each token's index in that grid, flattened."""
        return self._on_device(np.flatnonzero(self._mask))

    def part(self, chosen: NDArray[np.bool_]) -> tuple[Self, Tensor]:
        """The layout of some sentences on their own, and their tokens' indices here."""
        rows = np.flatnonzero(chosen.repeat(self.lengths))
        return self.of(self.lengths[chosen], self.device), self._on_device(rows)

    @cached_property
    def longest_first(self) -> NDArray[np.int64]:
        return np.argsort(-self.lengths, kind="stable")

    def in_step(self, reverse: bool) -> tuple[Tensor, list[int]]:
        """Every sentence's first token, then every second one and so on, and how many each such step has.

        Longer sentences come first, so those that go on are the first rows of the step before.
        """
        order, steps = self.longest_first, np.arange(self.longest)[:, None]
        tokens = self.offsets[order + 1] - 1 - steps if reverse else self.offsets[order] + steps
        present = steps < self.lengths[order]
        return self._on_device(tokens[present]), present.sum(1).tolist()

    @property
    def _mask(self) -> NDArray[np.bool_]:
        return np.arange(self.longest) < self.lengths[:, None]

    def _on_device(self, array: NDArray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)
