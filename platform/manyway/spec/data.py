"""The parts of a recipe that preparation reads."""

from pydantic import Field

from manyway.spec.base import LanguageTag, OneOrMany, Spec


class DataSpec(Spec):
    train: OneOrMany[str] = Field(min_length=1)
    """One corpus or a list: a Parquet file, or a prefix that finds train.en, train.de.gz and so on."""
    dev: OneOrMany[str] = ()
    """When absent, held out of train without leaks."""
    test: OneOrMany[str] = ()
    """Kept out of training, like dev."""
    languages: OneOrMany[LanguageTag] = ()
    """Default: all found."""
    directions: OneOrMany[str] = ("*:*",)
    """Patterns such as `en:*`. Default: every pair that has data."""
    term_hints: float = Field(0.0, ge=0, le=0.9)
    """The share of pairs that teach the model to take glossary terms inline. 0.2 is enough."""


class VocabularySpec(Spec):
    size: int | None = Field(None, ge=300)
    """Pieces, tags and bytes included. Default: chosen from the amount of text and the languages."""
