"""Word alignments, and what they mean for pieces."""

import re
from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import ArrayLike, NDArray

from manyway.data.identity import Mask
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.text.codec import Codec

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""Scripts that put no space between words."""

_LINK = re.compile(r"([0-9]{1,6})-([0-9]{1,6})")
_STANDS_ALONE = regex.compile(rf"[\p{{P}}\p{{S}}{UNSPACED}]")


def links_column(pair: Direction) -> str:
    return ":".join(pair)


def parse_pharaoh(line: str, first_words: int, second_words: int) -> list[tuple[int, int]]:
    """The links of a line such as `0-0 1-2`, between sentences of so many words."""
    links = []
    for written in line.lstrip("\ufeff").split():
        if not (match := _LINK.fullmatch(written)):
            raise UserError(f"{written[:30]!r} is not a link; write links such as 0-0 1-2")
        links.append((int(match[1]), int(match[2])))
        if links[-1][0] >= first_words or links[-1][1] >= second_words:
            raise UserError(
                f"the link {written} is outside sentences of {first_words} and {second_words} words; "
                "words count from 0, and the pair's first language comes first"
            )
    return links


def piece_links(word_links: ArrayLike, first: NDArray, second: NDArray) -> NDArray[np.uint8]:
    """The places of linked pieces, two by two. `first` and `second` give each piece's word, or -1."""
    ends = np.reshape(word_links, (-1, 2))
    linked = (first[:, None] == ends[:, 0]) @ (ends[:, 1, None] == second)
    return np.argwhere(linked).astype(np.uint8).ravel()


class Words:
    """Finds words among stored ids. Punctuation stands alone, as does each piece of an unspaced script."""

    def __init__(self, codec: Codec) -> None:
        self._spellings = codec.spellings
        texts = [spelling.decode(errors="ignore") for spelling in self._spellings]
        self._spells = np.array([bool(spelling.strip()) for spelling in self._spellings])
        alone = np.array([bool(_STANDS_ALONE.search(text)) for text in texts])
        self._opens = alone | [text[:1].isspace() for text in texts]
        self._closes = alone
        self._is_space = np.array([spelling.isspace() for spelling in self._spellings])

    def starts(self, ids: Sequence[int] | NDArray) -> Mask:
        """Whether a word, or the space before it, starts at each piece."""
        starts = self._opens[ids]
        starts[1:] = (starts[1:] | self._closes[ids[:-1]]) & ~self._is_space[ids[:-1]]
        starts[:1] = True
        return starts

    def stand_apart(self, ids: Sequence[int]) -> bool:
        """Whether each piece starts a word whatever comes before it, which `une` of `d'une` does not."""
        return all(self._opens[id_] for id_ in ids)

    def split(self, ids: NDArray) -> tuple[list[str], NDArray[np.int64]]:
        """The words, and the word of each piece: -1 for spaces and marks."""
        spelled: list[bytes] = []
        word_of, is_open = np.full(len(ids), -1), False
        for place, (id_, starts) in enumerate(zip(ids.tolist(), self.starts(ids).tolist(), strict=True)):
            is_open &= not (starts or self._is_space[id_])
            if self._spells[id_]:
                spelled += [] if is_open else [b""]
                spelled[-1] += self._spellings[id_]
                word_of[place], is_open = len(spelled) - 1, True
        return ["".join(word.decode(errors="replace").split()) or "_" for word in spelled], word_of
