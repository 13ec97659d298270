"""From what the mixture drew to examples."""

import numpy as np
from numpy.typing import NDArray

from manyway.data.batches import read_pairs
from manyway.data.example import Example
from manyway.data.hints import with_hints
from manyway.data.prepared import Prepared
from manyway.spec.data import AugmentSpec


class Feed:
    def __init__(self, data: Prepared, augment: AugmentSpec, max_length: int, links: bool = True) -> None:
        self._data, self._max_length = data, max_length

    def read(self, drawn: NDArray[np.void], step: int) -> list[Example]:
        data = self._data
        pairs = read_pairs(drawn, data.shards, data.directions)
        return [Example(*pair) for pair in with_hints(pairs, data.codec, step, self._max_length)]
