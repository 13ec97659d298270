"""From what the mixture drew to examples, with every transform that the recipe asks for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

import numpy as np
from numpy.typing import NDArray

from manyway.data.example import Example, Sentence, StoredPair
from manyway.data.hints import hints_for
from manyway.data.links import Words
from manyway.data.prepared import Prepared
from manyway.data.scrambling import Scrambler
from manyway.data.shard import Shard
from manyway.data.switching import switched
from manyway.languages import Direction
from manyway.spec.data import AugmentSpec

MOST_JOINED = 2
"""Further sources."""


@dataclass(frozen=True, slots=True)
class _Row:
    shard: Shard
    number: int
    trains: NDArray[np.int64]
    """The shard's pairs, `[sources, targets]`."""

    def sentence(self, language: str) -> Sentence:
        span, notes = self.shard.span(self.number, language), self.shard.notes
        return Sentence(self.shard.ids[span].tolist(), None if notes is None else notes[span])

    def languages(self) -> list[str]:
        """Those that it has a sentence in."""
        tags = self.shard.languages
        offsets = self.shard.offsets[self.number * len(tags) : (self.number + 1) * len(tags) + 1]
        return [tags[column] for column in (offsets[1:] > offsets[:-1]).nonzero()[0].tolist()]


_Transform = Callable[[StoredPair, _Row, Random], StoredPair]


class Feed:
    """What becomes of an example depends on it and the step alone, so not on the number of workers."""

    def __init__(self, data: Prepared, augment: AugmentSpec, max_length: int, links: bool = True) -> None:
        """Without `links`, examples carry no word alignments."""
        self._data, self._codec, self._max_length = data, data.codec, max_length
        self._sampling, spec = augment.subword_sampling, data.codec.spec
        self._links = links and any(shard.links for shard in data.shards)
        self._scrambler = Scrambler(data.codec, data.scrambled(augment)) if augment.scramble else None
        self._scrambled = self._scrambler.languages if self._scrambler else frozenset()
        self._factor_dropout = spec.annotation.dropout if spec.annotation.input else 0
        self._transforms: list[tuple[float, _Transform]] = [
            (share, transform)
            for share, transform in (
                (augment.code_switch, self._switch),
                (spec.term_hints, self._hint),
                (augment.joined_sources, self._join),
                (bool(self._sampling), self._resample),
            )
            if share
        ]
        self._is_plain = data.codec.plain and not (self._transforms or self._links or self._scrambler)

    def read(self, drawn: NDArray[np.void], step: int) -> list[Example]:
        """The examples for some of the mixture's draws."""
        shards, directions = self._data.shards, self._data.directions
        if not self._is_plain:
            places = zip(*(drawn[name].tolist() for name in ("direction", "shard", "row")), strict=True)
            return [self._transformed(step, *place) for place in places]
        columns = (drawn[name].tolist() for name in ("direction", "shard", "source", "target"))
        return [
            Example(
                directions[direction],
                shards[shard].ids[source : source + source_length].tolist(),
                shards[shard].ids[target : target + target_length].tolist(),
                shards[shard].tags,
            )
            for direction, shard, (source, source_length), (target, target_length) in zip(
                *columns, strict=True
            )
        ]

    def _transformed(self, step: int, direction: int, shard: int, number: int) -> Example:
        row = _Row(self._data.shards[shard], number, self._data.pair_counts[shard])
        pair, draw = (
            self._stored(row, self._data.directions[direction]),
            Random(hash((step, direction, shard, number))),
        )
        for share, transform in self._transforms:
            if draw.random() < share and self._fits(changed := transform(pair, row, draw)):
                pair = changed
        return pair.example(self._codec, factors=draw.random() >= self._factor_dropout)

    def _stored(self, row: _Row, direction: Direction) -> StoredPair:
        source, target = direction
        is_torn = not self._scrambled.isdisjoint(direction)
        own = row
        if self._scrambler and is_torn:
            own = replace(row, number=self._scrambler.source_row(row.shard, direction, row.number))
        sides = [Sentence([]) if source == target else own.sentence(source), row.sentence(target)]
        if self._scrambler:
            sides = list(map(self._scrambler.sentence, sides, direction))
        links = row.shard.linked(row.number, target, source) if self._links and not is_torn else None
        return StoredPair(direction, sides[0], sides[1], row.shard.tags, links)

    def _fits(self, pair: StoredPair) -> bool:
        frame = self._codec.frame(*pair.direction, pair.tags)
        source, target = len(pair.source.ids) + 1, len(pair.target.ids)
        return max(len(frame.source_prefix) + source, len(frame.target_prefix) + target) <= self._max_length

    def _others(self, pair: StoredPair, row: _Row) -> list[str]:
        """The row's further languages. A scrambled one neither gives nor takes any."""
        if not self._scrambled.isdisjoint(pair.direction):
            return []
        return [tag for tag in row.languages() if tag not in pair.direction and tag not in self._scrambled]

    @cached_property
    def _words(self) -> Words:
        return Words(self._codec)

    def _switch(self, pair: StoredPair, row: _Row, draw: Random) -> StoredPair:
        """To a third language if the row has one that is aligned, else to the target's."""
        source, target = pair.direction
        others = self._others(pair, row)
        draw.shuffle(others)
        if self._scrambled.isdisjoint(pair.direction) and not self._codec.splits_sides:
            others.append(target)
        for language in others:
            if (linked := row.shard.linked(row.number, source, language)) is not None:
                return switched(pair, row.sentence(language).ids, linked, self._words, draw)
        return pair

    def _hint(self, pair: StoredPair, _: _Row, draw: Random) -> StoredPair:
        return pair.followed_by(hints_for(pair, self._codec, draw))

    def _join(self, pair: StoredPair, row: _Row, draw: Random) -> StoredPair:
        """Only with languages that the corpus trains towards this target."""
        target, column = pair.direction[1], row.shard.languages.index
        others = [tag for tag in self._others(pair, row) if row.trains[column(tag), column(target)]]
        for language in draw.sample(others, min(draw.randint(1, MOST_JOINED), len(others))):
            links = None if pair.links is None else row.shard.linked(row.number, target, language)
            longer = pair.followed_by(list(self._codec.joiner(language)))
            longer = longer.followed_by(row.sentence(language).ids, links)
            pair = longer if self._fits(longer) else pair
        return pair

    def _resample(self, pair: StoredPair, _: _Row, draw: Random) -> StoredPair:
        source, target = pair.direction
        if pair.source.ids:
            pair = pair.with_source(*self._codec.resample(pair.source.ids, source, self._sampling, draw))
        return pair.with_target(*self._codec.resample(pair.target.ids, target, self._sampling, draw))
