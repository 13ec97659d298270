"""The codec of a run: learnt from its corpus, borrowed from a bundle, or grown from its parent's."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import xxhash

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.vocabulary import AnnotationSpec, CodecSpec, VocabularySpec
from manyway.text import case, detect
from manyway.text.annotation import Annotated
from manyway.text.codec import Codec, sentence_tag_piece
from manyway.text.factors import Factors
from manyway.text.growing import grow
from manyway.text.marking import mark_pieces
from manyway.text.vocabulary import Vocabulary, default_size

SENTENCES_PER_PIECE = 20
FEWEST_SENTENCES = 150_000
SIMILARITY_SENTENCES = 200

_FRAME_KEYS = ("target_tag", "source_tag", "reverse")

Sample = Callable[[Sequence[str], int], Mapping[str, Sequence[Annotated]]]
"""Gives about so many sentences of these languages, balanced over them."""


@dataclass(frozen=True)
class Opened:
    """A bundle without its weights."""

    folder: Path
    manifest: Manifest
    codec: Codec

    @classmethod
    def open(cls, location: storage.Location) -> Self:
        manifest, folder = Manifest.read(location), storage.fetch(location)
        return cls(folder, manifest, Codec.load(folder, manifest.codec, manifest.languages))

    def knows(self, language: str) -> bool:
        return language in self.codec.tags or language in self.codec.languages


@dataclass(frozen=True)
class CodecPlan:
    """All that is known of a run's codec before its corpus is read."""

    spec: VocabularySpec
    annotation: AnnotationSpec
    base: Opened | None
    """The parent, or the bundle that `vocabulary.like` names."""

    @classmethod
    def open(cls, spec: VocabularySpec, annotation: AnnotationSpec, parent: str | None = None) -> Self:
        if parent and spec.like:
            raise UserError("model.parent fixes the vocabulary, so vocabulary.like cannot; leave one out")
        if spec.grow is not None and not parent:
            raise UserError("vocabulary.grow needs model.parent, whose vocabulary it adds to")
        location = parent or spec.like
        plan = cls(spec, annotation, Opened.open(location) if location else None)
        if plan.base:
            plan._check(plan.base.codec)
        return plan

    @property
    def digest(self) -> dict[str, Any]:
        """For each recipe key, its meaning: a bundle is known by its codec and not by its name."""
        keys = {f"vocabulary.{key}": value for key, value in self.spec.model_dump().items()}
        keys |= {"data.annotation": self.annotation.model_dump(), "model.parent": None}
        if self.base:
            codec = self.base.codec
            models = [
                xxhash.xxh3_64_hexdigest(side.model) for side in (codec.source_vocabulary, codec.vocabulary)
            ]
            parts = (codec.vocabulary.pieces, codec.spec, codec.factors.values, self.max_length)
            keys[self._base_key] = [*models, xxhash.xxh3_64_hexdigest(repr(parts).encode())]
        return keys

    @property
    def max_length(self) -> int | None:
        return self.base.manifest.architecture.max_length if self.base and not self.spec.like else None

    def allows(self, source: str, target: str) -> bool:
        """A Marian model cannot turn its sources into targets, or its targets into sources."""
        if not (base := self.base) or base.codec.spec.family != "marian":
            return True
        directions = base.manifest.directions
        writes = target in base.codec.tags or any(target in targets for targets in directions.values())
        return (source in directions or not base.knows(source)) and (writes or not base.knows(target))

    def make(
        self,
        counts: Mapping[str, int],
        text_bytes: int,
        sample: Sample,
        sentence_tags: Sequence[str] = (),
        term_hints: float = 0,
    ) -> Codec:
        """The codec for a corpus with `counts` sentences of each language."""
        tags = sorted(set(sentence_tags))
        if not self.base:
            return self._learn(counts, text_bytes, sample, tags).with_spec(term_hints=term_hints)
        old = self.base.codec.spec
        languages = sorted(language for language in counts if not self.base.knows(language))
        new_tags = [tag for tag in tags if tag not in old.sentence_tags]
        codec = self.base.codec.with_spec(**self._given(*_FRAME_KEYS))
        if self.spec.like:
            if lacking := ", ".join((*languages, *(f"the sentence tag {tag}" for tag in new_tags))):
                raise UserError(f"vocabulary.like: {self.spec.like} lacks {lacking}; model.parent can grow")
            return self._borrow(codec, counts, sample, term_hints)
        if languages or new_tags:
            texts = {tag: [text for text, _ in own] for tag, own in _draw(sample, counts, languages).items()}
            codec = grow(codec, texts, _most_similar(self.base, texts), new_tags, self.spec.grow)
        annotation = self.annotation if self.annotation.fields else old.annotation
        return codec.with_spec(annotation=annotation, term_hints=term_hints or old.term_hints)

    def _learn(self, counts: Mapping[str, int], text_bytes: int, sample: Sample, tags: list[str]) -> Codec:
        given = self._given("kind", "case", *_FRAME_KEYS)
        spec = CodecSpec(**given, sentence_tags=tuple(tags), annotation=self.annotation)
        languages = sorted(counts)
        size = self.spec.size or default_size(text_bytes, len(languages))
        drawn = _draw(sample, counts, languages, size * SENTENCES_PER_PIECE)
        sentences = [sentence for own in drawn.values() for sentence in own]
        marks = [*map(sentence_tag_piece, tags), *mark_pieces(spec, sentences)]
        texts = [case.fold(text)[0] if spec.case else text for text, _ in sentences]
        vocabulary = Vocabulary.train(texts, languages, self.spec.size or size + len(marks), spec.kind, marks)
        return Codec(spec, vocabulary, languages, factors=Factors.learn(self.annotation, sentences))

    def _borrow(self, codec: Codec, counts: Mapping[str, int], sample: Sample, term_hints: float) -> Codec:
        """The pieces are the lender's. What the network learns beside them is this run's own."""
        changes = {"annotation": self.annotation, "term_hints": term_hints, "joined_sources": False}
        drawn = _draw(sample, counts, sorted(counts) if self.annotation.fields else [])
        factors = Factors.learn(self.annotation, (sentence for own in drawn.values() for sentence in own))
        spec, source = codec.spec.model_copy(update=changes), codec.source_vocabulary
        return Codec(spec, codec.vocabulary, sorted(counts), source, factors, codec.earlier)

    def _check(self, codec: Codec) -> None:
        imported = codec.spec.family != "manyway"
        own = codec.spec.model_dump() | {"size": len(codec)}
        for key, value in self._given("size", "kind", "case", *_FRAME_KEYS * imported).items():
            if value != own[key] or (imported and key not in ("size", "case", "reverse")):
                raise UserError(f"{self._base_key} fixes vocabulary.{key}; leave one of them out")
        if imported and self.annotation.fields:
            raise UserError(f"data.annotation cannot go with an imported {self._base_key}")
        uses = ("interleave", "tree") if self.spec.like else ("interleave", "tree", "input", "output")
        for key in uses if self.spec.like or self.annotation.fields else ():
            if getattr(self.annotation, key) != (fixed := getattr(codec.spec.annotation, key)):
                raise UserError(f"{self._base_key} fixes data.annotation.{key}, as {fixed or 'none'}")

    @property
    def _base_key(self) -> str:
        return "vocabulary.like" if self.spec.like else "model.parent"

    def _given(self, *keys: str) -> dict[str, Any]:
        return self.spec.model_dump(include=set(keys), exclude_none=True)


def _draw(
    sample: Sample, counts: Mapping[str, int], languages: Sequence[str], wanted: int = 0
) -> dict[str, Sequence[Annotated]]:
    total = min(sum(counts[language] for language in languages), max(wanted, FEWEST_SENTENCES))
    drawn = sample(languages, total) if languages else {}
    return {language: drawn[language] for language in languages}


def _most_similar(parent: Opened, texts: Mapping[str, Sequence[str]]) -> dict[str, str | None]:
    """For each new language, the one that the parent's detector takes it for; none for a new script."""
    try:
        detector = detect.open_detector([parent.folder], parent.manifest.languages)
        similar: dict[str, str | None] = {}
        for language, lines in texts.items():
            scores = [*map(detector.evidence, lines[:: len(lines) // SIMILARITY_SENTENCES + 1])]
            votes = Counter(detector.languages[one.argmax()] for one in scores if one.any())
            similar[language] = votes.most_common(1)[0][0] if 2 * votes.total() > len(scores) else None
    except UserError:  # an imported model may have languages that no detector knows
        return {}
    return similar
