"""What a caller gets back for one text."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from manyway.translate.backend import Hypothesis

RouteName = Literal["direct", "zero-shot", "pivot", "kept"]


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

    def as_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__slots__}
        return fields | {
            "warnings": list(self.warnings),
            "alternatives": [asdict(other) for other in self.alternatives],
        }
