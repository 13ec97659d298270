"""A corpus that a model wrote one side of."""

from typing import Any, Literal, Self

from manyway import storage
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

    @classmethod
    def beside(cls, path: str) -> Self | None:
        """The manifest in the folder of a file or a prefix, if that holds a synthetic corpus."""
        folder = storage.absolute(path).rpartition("/")[0]
        fs, inner = storage.filesystem(storage.join(folder, storage.MANIFEST))
        is_ours = fs.isfile(inner) and cls.model_fields["format"].default.encode() in fs.head(inner)
        return storage.read_manifest(folder, cls) if is_ours else None
