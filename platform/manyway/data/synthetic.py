"""A corpus that a model wrote one side of."""

from typing import Any, Literal

from manyway.spec.base import LanguageTag, Spec
from manyway.spec.data import SentenceTag

BACKTRANSLATED = "bt"
"""The usual tag of a back-translated source."""


class SyntheticManifest(Spec):
    """Stands in the folder of the corpus's files, which may have any format that a folder can hold."""

    format: Literal["manyway synthetic corpus"] = "manyway synthetic corpus"
    version: Literal[1] = 1
    real: LanguageTag
    """The language that people wrote."""
    directions: tuple[str, ...]
    """What it may train: `*:de` if German was back-translated, `de:*` if German was given to a teacher."""
    tags: tuple[SentenceTag, ...] = ()
    provenance: dict[str, Any] = {}
    """The model, the search, the text and the filters that made it."""
