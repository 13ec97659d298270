"""What a recipe's `data` section means: which corpora, under which languages, for which directions."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

from langcodes import Language

from manyway import languages
from manyway.data.corpus import open_corpora
from manyway.data.formats.base import Corpus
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
    def find(cls, data: DataSpec, possible: Collection[Direction] | None = None) -> Self:
        """`possible` holds the directions that a parent model can learn. Its tags then replace the data's."""
        train, dev, test = (
            [corpus for spec in specs for corpus in open_corpora(spec.path)]
            for specs in (data.train, data.dev, data.test)
        )
        found = _merge_regions(train)
        with _blame("data.languages"):
            for language in data.languages:
                languages.resolve(language, found)
        asked = set(data.languages or found)
        with _blame("data.directions"):
            directions = languages.expand_directions(data.directions, asked)
        if not directions:
            raise UserError(f"data: there is no direction to train with only {', '.join(sorted(asked))}")
        names = {tag: tag for direction in directions for tag in direction}
        if possible is not None:
            with _blame("model.parent does not suit data.languages and data.directions"):
                literal = languages.expand_directions([p for p in data.directions if "*" not in p], asked)
                names, directions = _for_parent(directions, literal, possible)
        tags = dict(sorted((name, tag) for tag, name in names.items()))

        def select(key: str, corpora: Sequence[Corpus], fewest: int) -> list[Source]:
            """Corpora in other languages are passed over, but one that no run could use is a mistake."""
            sources = []
            for corpus in corpora:
                if len(corpus.languages) < fewest:
                    raise UserError(f"data.{key}: {corpus.path} has no translations")
                columns = {name: own for name, tag in tags.items() if (own := _own_tag(corpus, tag, asked))}
                if len(columns) >= fewest:
                    digest = " ".join([*columns, corpus.digest(list(columns.values()))])
                    sources.append(Source(corpus, columns, digest))
            if corpora and not sources:
                raise UserError(f"data.{key} has no corpus for the languages {', '.join(tags)}")
            return sorted(sources, key=lambda source: (-len(source.columns), source.digest))

        return cls(
            list(tags), directions, select("train", train, 2), select("dev", dev, 1), select("test", test, 1)
        )


@contextmanager
def _blame(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def _merge_regions(corpora: Sequence[Corpus]) -> set[str]:
    """The corpora's languages. One's de-DE joins another's de; pt-BR is commonly kept beside pt, so stays."""
    found = {tag for corpus in corpora for tag in corpus.languages}
    for tag in sorted(found - {"pt-BR"}):
        bare, _, region = tag.partition("-")
        is_usual = bare in found and region == Language.get(bare).maximize().territory
        if is_usual and not any({bare, tag} <= set(corpus.languages) for corpus in corpora):
            found.remove(tag)
    return found


def _for_parent(
    directions: Sequence[Direction], required: Sequence[Direction], possible: Collection[Direction]
) -> tuple[dict[str, str], list[Direction]]:
    """The parent's tag for each language, and under those tags the directions that it can learn."""
    known = {tag for direction in possible for tag in direction}
    tags = sorted({tag for direction in directions for tag in direction})
    names = {tag: languages.resolve(tag, known) for tag in tags}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise UserError(f"{' and '.join(tag for tag in tags if names[tag] == name)} are both its {name}")
    kept = [(source, target) for source, target in directions if (names[source], names[target]) in possible]
    for source, target in required if kept else directions:
        if (names[source], names[target]) not in possible:
            raise UserError(f"its tokenisers cannot take {source}:{target}")
    used = {tag: names[tag] for direction in kept for tag in direction}
    return used, sorted((names[source], names[target]) for source, target in kept)


def _own_tag(corpus: Corpus, language: str, asked: Collection[str]) -> str | None:
    """The corpus's tag for `language`: the same, or another region's that is nobody else's."""
    if language in corpus.languages:
        return language
    with suppress(UserError):
        own = languages.resolve(language, [tag for tag in corpus.languages if tag not in asked])
        if languages.resolve(own, asked) == language:
            return own
    return None
