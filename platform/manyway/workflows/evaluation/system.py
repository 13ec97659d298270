"""Anything that gives outputs for a test set."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from manyway import storage
from manyway.errors import UserError
from manyway.evaluate.faults import Mask
from manyway.evaluate.provenance import Provenance
from manyway.evaluate.suite import Case, Suite
from manyway.languages import Direction
from manyway.text.detect import LanguageDetector


class System(ABC):
    provenance: Provenance
    languages: Sequence[str] = ()
    """Its own tags, if it has any. A test set's may differ from them in region."""
    fields: Sequence[str] = ()
    """Of the annotation that it reads."""
    detector: LanguageDetector | None = None
    warnings: Sequence[str] = ()

    @abstractmethod
    def offered(self, wanted: Sequence[Direction], named: Sequence[Direction]) -> set[Direction]:
        """Those of `wanted` that it has outputs for. It refuses one that is `named` and has none."""

    @abstractmethod
    def check(self, suite: Suite, directions: Sequence[Direction]) -> None:
        """Refuse now what would otherwise fail part of the way through."""

    @abstractmethod
    def outputs(self, case: Case) -> list[str]: ...

    def protect(self, out: storage.Location) -> None:
        """Refuse a report's folder if writing there could replace the outputs that are being scored."""
        own, folder = (Path(storage.absolute(path)).resolve() for path in (self.provenance.name, out))
        if own == folder or (own.parent == folder and own.suffix == ".hyp"):
            raise UserError(f"{out} holds the outputs to score; choose another folder for the report")

    def route(self, direction: Direction) -> str | None:
        return None

    def seen(self, suite: Suite) -> dict[str, Mask]:
        """For the languages where it is known, the rows whose sentence is in its training data."""
        return {}

    def order(self, directions: Sequence[Direction]) -> list[Direction]:
        """Directions into one language share the work on their references."""
        return sorted(directions, key=lambda direction: direction[::-1])
