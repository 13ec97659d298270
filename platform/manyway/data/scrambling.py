"""A control for transfer: languages that keep their amount of text, but have nothing to teach."""

from collections.abc import Collection

import numpy as np

from manyway.data.example import Sentence
from manyway.data.mixture import other_row
from manyway.data.shard import Shard
from manyway.languages import Direction
from manyway.text.codec import Codec


class Scrambler:
    """One fixed cipher turns each piece into another, and pairs are torn apart for good."""

    def __init__(self, codec: Codec, languages: Collection[str]) -> None:
        self.languages = frozenset(languages)
        pieces = np.random.default_rng(0).permutation(
            np.flatnonzero([bool(each) for each in codec.spellings])
        )
        self._cipher = np.arange(len(codec))
        self._cipher[pieces] = np.roll(pieces, 1)

    def source_row(self, shard: Shard, direction: Direction, row: int) -> int:
        """The row whose source goes with the target of `row`. Each source is still used once."""
        first, second = map(shard.languages.index, direction)
        return other_row(shard.offsets, len(shard.languages), first, second, row)

    def sentence(self, sentence: Sentence, language: str) -> Sentence:
        return Sentence(self._cipher[sentence.ids].tolist()) if language in self.languages else sentence
