"""What a caller gets back for one text."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, Literal, NamedTuple

from manyway.text.spans import Span
from manyway.translate.backend import Hypothesis
from manyway.translate.inline import text_of
from manyway.translate.segment import Mark, Segment

RouteName = Literal["direct", "zero-shot", "pivot", "kept"]


class Link(NamedTuple):
    """A word of the text, and a word of its translation that came from it."""

    source: str
    target: str
    source_span: Span
    target_span: Span


@dataclass(frozen=True, slots=True)
class Translation:
    text: str
    source: str | None
    """The language of most of what was translated. None for a text with no letters, unless given."""
    target: str
    score: float = 0.0
    """The search's score, averaged over sentences; for a pivot, the sum of both hops'."""
    route: RouteName = "kept"
    """`kept`: nothing in the text needed translating."""
    via: str | None = None
    """The pivot language."""
    warnings: tuple[str, ...] = ()
    confidence: float | None = None
    """The probability of `source`, where it was detected."""
    alternatives: tuple[Hypothesis, ...] = ()
    """The rest of an n-best list."""
    tokens: int = 0
    """Ids in the translated sentences."""
    marked: tuple[str | Mark, ...] | None = None
    alignment: tuple[Link, ...] | None = None
    """With `align`, in the order of the source."""

    @property
    def segment(self) -> Segment:
        """The translation in the form that the text came in: with its marks, if that was a tuple."""
        return self.text if self.marked is None else self.marked

    def as_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__slots__ if name not in ("marked", "alignment")}
        if self.alignment is not None:
            fields["alignment"] = [link._asdict() for link in self.alignment]
        return fields | {
            "warnings": list(self.warnings),
            "alternatives": [{"text": other.text, "score": other.score} for other in self.alternatives],
        }


def named_warnings(segments: Sequence[Segment], results: Sequence[Translation]) -> list[str]:
    """The results' warnings, each after the first words of its text."""
    return [
        f'"{shorten(text_of(segment)[:100], 40, placeholder="…")}": {warning}'
        for segment, result in zip(segments, results, strict=True)
        for warning in result.warnings
    ]
