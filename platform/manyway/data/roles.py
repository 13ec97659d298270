"""What a recipe asks of one corpus."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyway import languages, storage
from manyway.data.formats.base import Corpus
from manyway.data.identity import Mask
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.spec.data import AUTO, CorpusSpec, DataSpec


@dataclass(frozen=True, eq=False)
class Role:
    """Languages go by the run's tags."""

    path: str
    place: int
    """In the recipe's list."""
    languages: list[str]
    trains: Mask
    """`[sources, targets]`."""
    tags: tuple[str, ...]
    is_synthetic: bool
    fields: tuple[str, ...]
    """Of its annotation."""
    pharaoh: dict[Direction, str]
    aligned: tuple[Direction, ...]
    """The pairs of languages that eflomal is to align."""

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        spec: CorpusSpec,
        place: int,
        columns: Mapping[str, str],
        data: DataSpec,
        directions: Set[Direction],
        known: Set[str],
    ) -> Self:
        """`columns` gives the corpus's own tag for each of the run's languages that it has.

        `known` holds the languages at its path, which may be a folder of several corpora.
        """
        names = {own: name for name, own in columns.items()}

        def expand(*patterns: str) -> set[Direction]:
            found = languages.expand_directions(patterns, known)
            return {
                (names[first], names[second]) for first, second in found if first in names and second in names
            }

        made = corpus.synthetic
        if data.monolingual:
            real = [languages.resolve(made.real, corpus.languages)] if made else names
            directions = {(names[own],) * 2 for own in real if own in names}
        else:
            directions = directions & expand(*spec.directions) & expand(*made.directions if made else ["*:*"])
        trains = np.array([[(source, target) in directions for target in columns] for source in columns])

        pharaoh: dict[Direction, str] = {}
        aligned: set[Direction] = set()
        for pattern, file in spec.alignments.items():
            if file == AUTO:
                aligned |= set() if pattern == AUTO else expand(pattern)
            elif "*" in pattern:
                raise UserError(f"a Pharaoh file aligns two languages; name them in place of {pattern}")
            else:
                pharaoh |= dict.fromkeys(expand(pattern), storage.absolute(file))
        if data.alignments or AUTO in spec.alignments:
            hub = (
                "en" if "en" in columns else list(columns)[(trains.sum(axis=0) + trains.sum(axis=1)).argmax()]
            )
            aligned |= {(hub, other) for other in columns if other != hub}
        aligned = {(min(pair), max(pair)) for pair in aligned} - {(min(pair), max(pair)) for pair in pharaoh}
        tags = tuple(sorted({*spec.tags, *(made.tags if made else ())}))
        fields = data.annotation.fields
        return cls(
            corpus.path,
            place,
            list(columns),
            trains,
            tags,
            bool(made),
            fields,
            pharaoh,
            tuple(sorted(aligned)),
        )

    @property
    def pairs(self) -> Mask:
        """`[L, L]`: whether two languages are trained together, in either order."""
        return self.trains | self.trains.T

    def covers(self, other: "Role") -> bool:
        """Whether a row of ours teaches all that an equal row of `other` would."""
        shared = [tag for tag in other.languages if tag in self.languages]
        if self.tags != other.tags or len(shared) < min(2, len(other.languages)):
            return False
        ours, theirs = (
            role.trains[np.ix_(*[[role.languages.index(tag) for tag in shared]] * 2)]
            for role in (self, other)
        )
        return bool(theirs.any() and (ours >= theirs).all())
