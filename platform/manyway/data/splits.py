"""Cleaned training rows, and the dev and test rows that they share no sentence with."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from manyway.data import cleaning
from manyway.data.holding_out import hold_out
from manyway.data.reading import cut, read
from manyway.data.rows import EXAMPLES, Block, Dropped
from manyway.data.sampling import count_sentences
from manyway.data.sources import Source
from manyway.data.spreading import Scratch, Spread
from manyway.errors import UserError

_REASONS = ("draft", "blank", "too_long", "copy", "unpaired", "duplicate", "leak")


@dataclass(frozen=True)
class Splits:
    train: list[Block]
    dev: list[Block]
    test: list[Block]
    held_out: int
    """Sentences that went from train to dev."""

    @classmethod
    def read(cls, spread: Spread, scratch: Scratch, sources: Mapping[str, Sequence[Source]]) -> Self:
        def blocks(split: str) -> list[Block]:
            named = [(f"{split}-{number}", source) for number, source in enumerate(sources[split])]
            return [block for some in spread(partial(cut, scratch), named) for block in some]

        dev, test = (spread(_as_it_is, blocks(split)) for split in ("dev", "test"))
        if sources["dev"] and not any(map(_has_pair, dev)):
            raise UserError("data.dev has no sentence pair in any of the directions to train")
        train, held_out = spread(cleaning.clean, blocks("train")), 0
        require_text(train)
        train = cleaning.keep_out(spread, cleaning.drop_duplicates(spread, train), [*dev, *test])
        if not dev:
            train, dev = hold_out(spread, train)
            train, held_out = cleaning.keep_out(spread, train, dev), count_sentences(dev).total()
        return cls(train, dev, test, held_out)


def _as_it_is(block: Block) -> Block:
    return read(block).save()


def _has_pair(block: Block) -> bool:
    return bool(cleaning.with_partner(block.open().kept, block.role.pairs).any())


def require_text(train: Sequence[Block], languages: Collection[str] = ()) -> None:
    """Refuse if nothing is left, or nothing in one of `languages`."""
    counts = count_sentences(train)
    missing = ", ".join(tag for tag in languages if tag not in counts)
    if missing or not counts:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped(train).items())
        where = f" with {missing}" if missing else ""
        raise UserError(f"data.train has no usable sentence pair{where} (dropped: {reasons or 'nothing'})")


def dropped(blocks: Sequence[Block]) -> dict[str, int]:
    """Sentences, by reason."""
    counts = sum((block.dropped for block in blocks), Counter[str]())
    return {reason: counts[reason] for reason in sorted(counts, key=_REASONS.index)}


def first_dropped(blocks: Sequence[Block]) -> dict[str, tuple[Dropped, ...]]:
    found: dict[str, tuple[Dropped, ...]] = dict.fromkeys(dropped(blocks), ())
    for reason, example in (item for block in blocks for item in block.examples):
        found[reason] = (*found[reason], example)[:EXAMPLES]
    return found
