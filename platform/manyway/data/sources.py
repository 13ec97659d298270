"""What a recipe's `data` section means: which corpora, under which languages, for which directions."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from langcodes import Language

from manyway import languages
from manyway.data.corpus import Corpus, open_corpus
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.spec.data import DataSpec


@dataclass(frozen=True)
class Source:
    corpus: Corpus
    columns: dict[str, str]
    """For each of the run's languages that the corpus has, in order, the corpus's own tag."""
    digest: str


@dataclass(frozen=True)
class Sources:
    """Each split's corpora are ordered by their content, widest first, however the recipe lists them."""

    languages: list[str]
    directions: list[Direction]
    train: list[Source]
    dev: list[Source]
    test: list[Source]

    @classmethod
    def find(cls, data: DataSpec, known: Collection[str] | None = None) -> Self:
        """`known` holds the only languages there can be, when the vocabulary is already fixed."""
        corpora = [open_corpus(path) for path in data.train]
        found = _merge_regions(corpora)
        for language in data.languages:
            try:
                languages.resolve(language, found)
            except UserError as error:
                raise UserError(f"data.languages: {error}") from None
        asked = set(data.languages or found)
        if known is not None:
            asked = _among_known(asked, known, required=data.directions == ("*:*",))
        directions = languages.expand_directions(data.directions, asked)
        if not directions:
            raise UserError(f"data: no direction to train; the languages are {', '.join(sorted(asked))}")
        used = sorted({language for direction in directions for language in direction})

        def select(key: str, corpora: Sequence[Corpus], fewest: int) -> list[Source]:
            sources = []
            for corpus in corpora:
                columns = {tag: own for tag in used if (own := _own_tag(corpus, tag, asked))}
                if len(columns) >= fewest:
                    sources.append(Source(corpus, columns, corpus.digest(list(columns.values()))))
                elif len(corpus.languages) < fewest or (len(corpora) == 1 and key != "train"):
                    has, needs = ", ".join(corpus.languages), ", ".join(used)
                    raise UserError(f"data.{key}: {corpus.path} has only {has}; the run needs {needs}")
            return sorted(sources, key=lambda source: (-len(source.columns), source.digest))

        dev, test = ([open_corpus(path) for path in paths] for paths in (data.dev, data.test))
        return cls(
            used, directions, select("train", corpora, 2), select("dev", dev, 1), select("test", test, 1)
        )


def _merge_regions(corpora: Sequence[Corpus]) -> set[str]:
    """The corpora's languages. One's de-DE joins another's de; pt-BR is commonly kept beside pt, so stays."""
    found = {tag for corpus in corpora for tag in corpus.languages}
    for tag in sorted(found - {"pt-BR"}):
        bare, _, region = tag.partition("-")
        is_usual = bare in found and region == Language.get(bare).maximize().territory
        if is_usual and not any({bare, tag} <= set(corpus.languages) for corpus in corpora):
            found.remove(tag)
    return found


def _among_known(asked: Collection[str], known: Collection[str], required: bool) -> set[str]:
    resolved = set()
    for tag in asked:
        try:
            resolved.add(languages.resolve(tag, known))
        except UserError as error:
            if required:
                raise UserError(f"the parent model cannot take all of data.languages: {error}") from None
    return resolved


def _own_tag(corpus: Corpus, language: str, asked: Collection[str]) -> str | None:
    """The corpus's tag for `language`: the same, or another region's that is nobody else's."""
    if language in corpus.languages:
        return language
    with suppress(UserError):
        own = languages.resolve(language, [tag for tag in corpus.languages if tag not in asked])
        if languages.resolve(own, asked) == language:
            return own
    return None
