"""What a recipe's `data` section means: which corpora, under which languages, for which directions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

import xxhash
from langcodes import Language

from manyway import languages, storage
from manyway.data.corpus import open_corpora
from manyway.data.formats.base import Corpus
from manyway.data.roles import Role
from manyway.data.spreading import Spread
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.spec.data import CorpusSpec, DataSpec
from manyway.text.lines import read_lines

_Allows = Callable[[str, str], bool]
_Listed = list[tuple[int, CorpusSpec, Corpus]]


@dataclass(frozen=True)
class Source:
    corpus: Corpus
    columns: dict[str, str]
    """For each of the run's languages that the corpus has, in order, the corpus's own tag."""
    role: Role

    def digest(self, directions: Collection[Direction]) -> str:
        """Of its text, and of what sets it apart from a corpus that simply trains all of `directions`."""
        role = self.role
        untrained = [
            (source, target)
            for row, source in zip(role.trains, role.languages, strict=True)
            for trains, target in zip(row, role.languages, strict=True)
            if not trains and (source, target) in directions
        ]
        files = [(pair, _digest_links(file)) for pair, file in sorted(role.pharaoh.items())]
        special = (untrained, role.tags, role.is_synthetic, role.aligned, files)
        text = self.corpus.digest(list(self.columns.values()))
        return " ".join([*self.columns, text, *([repr(special)] if any(special) else [])])


@dataclass(frozen=True)
class Sources:
    languages: list[str]
    directions: list[Direction]
    splits: dict[str, list[Source]]
    """Of train, dev and test."""

    @classmethod
    def find(cls, data: DataSpec, fixed: Collection[str], allows: _Allows) -> Self:
        """The `fixed` tags of an existing vocabulary replace the data's; it `allows` some directions."""
        listed = {key: _open(key, data) for key in ("train", "dev", "test")}
        found = _merge_regions([corpus for _, _, corpus in listed["train"]])
        with _blame("data.languages"):
            for language in data.languages:
                languages.resolve(language, found)
        asked = set(data.languages or found)
        with _blame("data.directions"):
            directions = languages.expand_directions(data.directions, asked)
            literal = languages.expand_directions([p for p in data.directions if "*" not in p], asked)
        if data.monolingual:
            directions = [(tag, tag) for tag in sorted(asked)]
        if not directions:
            raise UserError(f"data: there is no direction to train with only {', '.join(sorted(asked))}")
        with _blame("model.parent or vocabulary.like does not suit data.languages and data.directions"):
            names, directions = _under_fixed_tags(directions, literal, fixed, allows)
        tags, trained = dict(sorted((name, tag) for tag, name in names.items())), set(directions)

        def select(key: str) -> list[Source]:
            """Corpora in other languages are passed over, but one that no run could use is a mistake."""
            is_train, sources = key == "train", []
            fewest = 2 if is_train and not data.monolingual else 1
            settings = data if is_train else data.model_copy(update={"alignments": None})
            for place, spec, corpus in listed[key]:
                if len(corpus.languages) < fewest:
                    raise UserError(f"data.{key}: {corpus.path} has no translations")
                columns = {name: own for name, tag in tags.items() if (own := _own_tag(corpus, tag, asked))}
                if len(columns) >= fewest:
                    known = {tag for at, _, each in listed[key] if at == place for tag in each.languages}
                    with _blame(f"data.{key}: {corpus.path}"):
                        sources.append(
                            Source(
                                corpus,
                                columns,
                                Role.of(corpus, spec, place, columns, settings, trained, known),
                            )
                        )
            if listed[key] and not sources:
                raise UserError(f"data.{key} has no corpus for the languages {', '.join(tags)}")
            return sources

        return cls(list(tags), directions, {key: select(key) for key in listed})

    def size(self) -> int:
        return sum(source.corpus.size() for source in self.splits["train"])

    def by_content(self, spread: Spread) -> dict[str, list[tuple[str, Source]]]:
        """Each split's corpora with their digests: real ones first, then the widest, in whatever listing."""
        digest = partial(Source.digest, directions=set(self.directions))
        return {
            key: sorted(
                zip(spread(digest, sources), sources, strict=True),
                key=lambda item: (item[1].role.is_synthetic, -len(item[1].columns), item[0]),
            )
            for key, sources in self.splits.items()
        }


def _open(key: str, data: DataSpec) -> _Listed:
    listed = []
    for place, spec in enumerate(getattr(data, key)):
        corpora = open_corpora(storage.absolute(spec.path), data.annotation.fields, data.monolingual)
        if key != "train" and any(corpus.synthetic for corpus in corpora):
            raise UserError(f"data.{key}: a model wrote one side of {spec.path}; give real translations")
        if len(corpora) > 1 and set(spec.alignments.values()) - {"auto"}:
            raise UserError(
                f"data.{key}: {spec.path} holds several corpora; list each with its own alignments"
            )
        listed += [(place, spec, corpus) for corpus in corpora]
    return listed


def _digest_links(file: str) -> str:
    digest = xxhash.xxh3_128()
    for line in read_lines(file):
        digest.update(" ".join([*line.split(), "\n"]).encode())
    return digest.hexdigest()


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


def _under_fixed_tags(
    directions: Sequence[Direction], required: Sequence[Direction], fixed: Collection[str], allows: _Allows
) -> tuple[dict[str, str], list[Direction]]:
    """The tag for each language, and under those tags the directions that can be learnt."""
    tags = sorted({tag for direction in directions for tag in direction})
    names = {tag: tag for tag in tags}
    for tag in tags:
        with suppress(UserError):  # then it is a new language
            names[tag] = languages.resolve(tag, fixed)
    for tag in tags:  # pt-BR beside the parent's own pt is a new language too
        if names[tag] != tag and names[tag] in tags:
            names[tag] = tag
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise UserError(f"{' and '.join(tag for tag in tags if names[tag] == name)} are both its {name}")
    kept = [(source, target) for source, target in directions if allows(names[source], names[target])]
    for source, target in required if kept else directions:
        if not allows(names[source], names[target]):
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
