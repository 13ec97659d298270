"""One sentence pair on its way from a shard to a batch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from manyway.data.identity import Mask
from manyway.languages import Direction
from manyway.text.codec import Codec


@dataclass(slots=True)
class Example:
    """As the network gets it. `source` and `target` are pieces, with no language tag or end mark."""

    direction: Direction
    source: list[int]
    target: list[int]
    tags: tuple[str, ...] = ()
    source_factors: NDArray[np.integer] | None = None
    """`[source, factors]`."""
    target_factors: NDArray[np.integer] | None = None
    """`[target, factors]`."""
    links: Mask | None = None
    """`[target, source]`: whether two pieces belong to aligned words."""
    heads: NDArray[np.integer] | None = None
    """For each source piece, the first piece of its word's dependency head, or -1."""


@dataclass(frozen=True, slots=True)
class Sentence:
    """In the codec's stored form."""

    ids: list[int]
    notes: NDArray[np.int32] | None = None


@dataclass(frozen=True, slots=True)
class StoredPair:
    """What transforms work on. They change a side through these methods, so notes and links follow."""

    direction: Direction
    source: Sentence
    target: Sentence
    tags: tuple[str, ...] = ()
    links: Mask | None = None
    """`[target, source]`."""

    def with_source(self, ids: list[int], origin: NDArray, keeps_notes: Mask | None = None) -> "StoredPair":
        """`origin` has the old place that each id stands for, or -1. By default it keeps that one's notes."""
        notes = _taken(
            self.source.notes, origin if keeps_notes is None else np.where(keeps_notes, origin, -1)
        )
        links = None if self.links is None else self.links[:, origin] & (origin >= 0)
        return StoredPair(self.direction, Sentence(ids, notes), self.target, self.tags, links)

    def with_target(self, ids: list[int], origin: NDArray) -> "StoredPair":
        target = Sentence(ids, _taken(self.target.notes, origin))
        return StoredPair(self.direction, self.source, target, self.tags, _taken(self.links, origin))

    def followed_by(self, ids: list[int], links: Mask | None = None) -> "StoredPair":
        """With more source, which has no annotation. `links` are `[target, ids]`."""
        own = len(self.source.ids)
        longer = self.with_source(self.source.ids + ids, np.append(np.arange(own), np.full(len(ids), -1)))
        if longer.links is not None and links is not None:
            longer.links[:, own:] = links
        return longer

    def example(self, codec: Codec, factors: bool = True) -> Example:
        """Without `factors`, the source is as plain text would be."""
        if codec.plain:
            return Example(self.direction, self.source.ids, self.target.ids, self.tags, links=self.links)
        source = codec.source_side(self.source.ids, self.source.notes, factors)
        target = codec.target_side(self.target.ids, self.target.notes)
        links = None if self.links is None else self.links[target.origin][:, source.origin]
        return Example(
            self.direction,
            source.ids,
            target.ids,
            self.tags,
            source.factors,
            target.factors,
            links,
            source.heads,
        )


def _taken(rows: NDArray | None, origin: NDArray) -> NDArray | None:
    return None if rows is None else rows[origin] * (origin >= 0)[:, None]
