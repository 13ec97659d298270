"""How text becomes ids: what a recipe asks for, and what a bundle records."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from manyway.spec.base import OneOrMany, Spec

Kind = Literal["bpe", "unigram", "wordpiece", "characters"]
Family = Literal["manyway", "m2m100", "nllb", "marian"]
TagPlace = Literal["encoder", "decoder"]
FieldName = Annotated[str, StringConstraints(pattern=r"^\w{1,32}$")]

HEAD = "head"
"""The field that holds the number of a word's dependency head: from 1, and 0 for the root."""


class AnnotationSpec(Spec):
    """Linguistic annotation: which fields annotated text has, and what the model does with each."""

    fields: OneOrMany[FieldName] = ()
    """What follows each word in `word|lemma|tag` text. CoNLL-U gives lemma, tag, xpos, features, head and
    relation."""
    input: OneOrMany[FieldName] = ()
    """Fields of the source whose embeddings are added to its pieces'."""
    output: OneOrMany[FieldName] = ()
    """Fields of the target that the decoder learns to predict beside its pieces."""
    interleave: FieldName | None = None
    """A field that the decoder writes before each word. It is stripped from translations."""
    tree: FieldName | None = None
    """The decoder brackets each phrase of the dependency tree, labelled with this field of its head word.
    The brackets are stripped from translations."""
    dropout: float = Field(0.15, ge=0, le=1)
    """The share of sources trained without their input factors, so that the model also takes plain text."""

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        for key, names in (("fields", self.fields), ("input", self.input), ("output", self.output)):
            if len(set(names)) < len(names):
                raise ValueError(f"{key} names a field twice")
        for name in filter(None, (*self.input, *self.output, self.interleave, self.tree)):
            if name not in self.fields:
                raise ValueError(
                    f"{name} is not one of the fields ({', '.join(self.fields) or 'none given'})"
                )
        if self.tree and HEAD not in self.fields:
            raise ValueError(f"a tree needs the field {HEAD}")
        return self


class VocabularySpec(Spec):
    size: int | None = Field(None, ge=300)
    """Pieces, tags and bytes included. Default: chosen from the amount of text and the languages."""
    kind: Kind | None = None
    """How words are split. Default: bpe."""
    like: str | None = None
    """A bundle whose vocabulary is used unchanged, as ensembles and language models need."""
    grow: int | None = Field(None, ge=0)
    """The most pieces that model.parent's vocabulary gains for new languages, beside their tags and missing
    characters. Default: up to 2,000 a language, as the text allows."""
    target_tag: TagPlace | None = None
    """Which side is told the target language. Default: encoder."""
    source_tag: bool | None = None
    """Tell the encoder the source language too. Default: false."""
    reverse: bool | None = None
    """Write translations from right to left, as a reranker does. Default: false."""
    case: bool | None = None
    """Split words in lower case, with capitals as a factor of both sides. Default: false."""


class Growth(Spec):
    """One time that a vocabulary gained ids."""

    first_id: int
    languages: dict[str, str | None] = {}
    """Each language that it added, and the earlier one that its text is most like."""


class CodecSpec(Spec):
    """How a bundle tokenises and tags. The fields that `VocabularySpec` also has mean the same."""

    family: Family = "manyway"
    tags: dict[str, str] = {}
    """An imported model's own piece for each language that has one."""
    term_hints: float = 0
    """The share of training sources that carried hints. With any, the model can take a glossary inline."""
    kind: Kind = "bpe"
    target_tag: TagPlace = "encoder"
    source_tag: bool = False
    reverse: bool = False
    case: bool = False
    joined_sources: bool = False
    """Whether it was trained on one sentence in several languages, laid end to end."""
    sentence_tags: tuple[str, ...] = ()
    annotation: AnnotationSpec = AnnotationSpec()
    growths: tuple[Growth, ...] = ()
