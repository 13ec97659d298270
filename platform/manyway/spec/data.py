"""The parts of a recipe that say what is trained on."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from manyway.spec.base import LanguageTag, OneOrMany, Spec
from manyway.spec.vocabulary import AnnotationSpec

AUTO = "auto"
Share = Annotated[float, Field(ge=0, le=1)]
SentenceTag = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,32}$")]


class CorpusSpec(Spec):
    path: str = Field(min_length=1)
    """A file, a folder, or a prefix that finds train.en, train.de.gz and so on."""
    tags: OneOrMany[SentenceTag] = ()
    """Given to the model with each source, such as `formal` or `legal`."""
    directions: OneOrMany[str] = ("*:*",)
    """Those of `data.directions` that this corpus trains."""
    alignments: dict[str, str] = {}
    """For a pair such as `en:de`, its Pharaoh file or `auto`. Plain `auto` is as in `data.alignments`."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @field_validator("alignments", mode="before")
    @classmethod
    def _from_word(cls, given: Any) -> Any:
        return {AUTO: AUTO} if given == AUTO else given


Corpora = Annotated[
    tuple[CorpusSpec, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | dict) else given)
]


class DataSpec(Spec):
    train: Corpora = Field(min_length=1)
    """One corpus or a list. Each is a path, or `{path, tags, directions, alignments}`."""
    dev: Corpora = ()
    """Each is a path, or `{path, tags}`. When absent, held out of train without leaks."""
    test: Corpora = ()
    """Kept out of training, like dev."""
    languages: OneOrMany[LanguageTag] = ()
    """Default: all found."""
    directions: OneOrMany[str] = ("*:*",)
    """Patterns such as `en:*`. Default: every pair that has data."""
    monolingual: bool = False
    """Train a language model: every sentence is a target, with no source."""
    alignments: Literal["auto"] | None = None
    """Have eflomal align the words of each language with English, or else with one other."""
    annotation: AnnotationSpec = AnnotationSpec()
    """A section of its own, for annotated corpora."""
    term_hints: float = Field(0.0, ge=0, le=0.9)
    """The share of pairs that teach the model to take glossary terms inline. 0.2 is enough."""

    @property
    def has_alignments(self) -> bool:
        return bool(self.alignments) or any(corpus.alignments for corpus in self.train)

    @model_validator(mode="after")
    def _check_uses(self) -> Self:
        for key, corpora in (("dev", self.dev), ("test", self.test)):
            if any(corpus.alignments or corpus.directions != ("*:*",) for corpus in corpora):
                raise ValueError(f"a corpus of data.{key} takes only path and tags")
        needs_pairs = {
            "data.directions": {self.directions, *(each.directions for each in self.train)} != {("*:*",)},
            "data.alignments": self.has_alignments,
            "data.term_hints": self.term_hints,
        }
        for key, is_set in needs_pairs.items():
            if self.monolingual and is_set:
                raise ValueError(f"data.monolingual cannot go with {key}: a language model has no source")
        return self


class AugmentSpec(Spec):
    """What is done to examples as they are drawn. It leaves the prepared corpus as it is."""

    subword_sampling: float = Field(0.0, ge=0, lt=1)
    """How strongly sentences are split into other pieces than usual. 0.1 is common."""
    code_switch: Share = 0.0
    """The share of sources in which some words give way to aligned words of another language."""
    joined_sources: Share = 0.0
    """The share of sources that are followed by the same sentence in one or two more languages."""
    scramble: OneOrMany[LanguageTag] = ()
    """A control: these languages keep their amount of text, but it is enciphered and wrongly paired."""
