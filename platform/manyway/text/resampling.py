"""Subword sampling: the same text in other pieces."""

from collections.abc import Collection, Sequence
from random import Random


class Resampler:
    """Splits pieces at random. SentencePiece's own sampling has no seed for each sentence, and needs text."""

    def __init__(self, pieces: Sequence[str], fixed: Collection[int]) -> None:
        self._pieces, self._fixed = pieces, fixed
        self._ids = {piece: id_ for id_, piece in enumerate(pieces) if id_ not in fixed}
        self._splits: dict[int, list[list[int]]] = {}

    def __call__(self, ids: Sequence[int], rate: float, draw: Random) -> tuple[list[int], list[int]]:
        """Each piece is split with the chance `rate`, and so are its parts. Also gives their origins."""
        sampled, origin = [], []
        for place, id_ in enumerate(ids):
            waiting = [id_]
            while waiting:
                id_ = waiting.pop()
                if draw.random() < rate and (splits := self._splits_of(id_)):
                    waiting += reversed(draw.choice(splits))
                else:
                    sampled.append(id_)
                    origin.append(place)
        return sampled, origin

    def _splits_of(self, id_: int) -> list[list[int]]:
        """The ways to spell a piece in the fewest others: as a rule, two."""
        if id_ not in self._splits:
            piece = "" if id_ in self._fixed else self._pieces[id_]
            halves = ((self._spell(piece[:cut]), self._spell(piece[cut:])) for cut in range(1, len(piece)))
            ways = sorted({(*left, *right) for left, right in halves if left and right})
            self._splits[id_] = [list(way) for way in ways if len(way) == min(map(len, ways))]
        return self._splits[id_]

    def _spell(self, text: str) -> list[int]:
        """By longest matches. Empty if a character is no piece."""
        ids = []
        while text:
            length = next((n for n in range(len(text), 0, -1) if text[:n] in self._ids), 0)
            if not length:
                return []
            ids.append(self._ids[text[:length]])
            text = text[length:]
        return ids
