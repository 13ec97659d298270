"""From what a user gives to systems, a test set and the directions that all of them have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from manyway import languages, storage
from manyway.data.corpus import READERS, open_corpus
from manyway.data.formats.aligned import AlignedFiles
from manyway.data.formats.base import Corpus
from manyway.errors import UserError
from manyway.evaluate.report import some_of
from manyway.evaluate.suite import Columns, Suite
from manyway.languages import Direction, matching
from manyway.spec.profile import Profile
from manyway.text.lines import read_lines
from manyway.translate.annotated import split_off
from manyway.translate.options import Options
from manyway.translate.translator import Translator
from manyway.workflows.evaluation.files import OutputFiles, language_in, language_reader
from manyway.workflows.evaluation.folder import Evaluated
from manyway.workflows.evaluation.models import Model
from manyway.workflows.evaluation.system import System

Given = Translator | Profile | storage.Location
"""A loaded model, a profile, or the path of a model, a profile, an evaluation or output files."""


def open_systems(given: Sequence[Given], corpus: Corpus, settings: Mapping[str, Any]) -> list[System]:
    """`settings` are for those that are models."""
    systems = [_open_system(each, corpus, settings) for each in given]
    defaults = Options().model_dump()
    chosen = [key for key, value in settings.items() if value != defaults.get(key) and key != "threads"]
    if chosen and not any(isinstance(system, Model) for system in systems):
        raise UserError(f"{', '.join(chosen)}: for a model only, and {systems[0].provenance.name} is output")
    return systems


def open_suite(
    corpus: Corpus, references: Sequence[storage.Location], systems: Sequence[System], patterns: Sequence[str]
) -> tuple[Suite, list[Direction]]:
    """Patterns with `*` take the directions that have data and outputs; a direction named in full must."""
    first = max(systems, key=lambda system: bool(system.languages))
    known = first.languages or corpus.languages
    columns = _columns(corpus.languages, known)
    named = languages.expand_directions([pattern for pattern in patterns if "*" not in pattern], known)
    wanted = [each for each in languages.expand_directions(patterns, known) if columns.keys() >= set(each)]
    for system in sorted(systems, key=lambda system: system is not first):
        wanted = sorted(system.offered(wanted, named)) if wanted else []
    columns = {tag: columns[tag] for tag in sorted({tag for direction in wanted for tag in direction})}
    texts = _read(corpus, columns)
    files = corpus.files if isinstance(corpus, AlignedFiles) else {}
    suite = Suite(corpus.path, texts, files={tag: files[own] for tag, own in columns.items() if own in files})
    directions = [direction for direction in wanted if len(suite.rows(direction))]
    lacking = [":".join(direction) for direction in sorted(set(named) - set(directions))]
    if lacking or not directions:
        own = f", and {first.provenance.name} has {some_of(known, 30)}" if first.languages else ""
        raise UserError(
            f"{corpus.path} has no sentences for {some_of(lacking or patterns)} that can be scored: "
            f"it has {some_of(corpus.languages, 30)}{own}"
        )
    targets = sorted({target for _, target in directions})
    more = [_references(str(path), corpus, suite, targets) for path in references]
    suite = replace(suite, more_references=more)
    if fields := max((system.fields for system in systems), key=len):
        plain, *more = (_without_annotation(each, fields) for each in (texts, *more))
        suite = replace(suite, texts=plain, more_references=more, annotated=texts)
    for system in systems:
        system.check(suite, directions)
    return suite, directions


def _open_system(given: Given, corpus: Corpus, settings: Mapping[str, Any]) -> System:
    if isinstance(given, Translator):
        return Model(given, settings)
    profile = Profile.of(given)
    path = profile.model
    if not storage.exists(path):
        raise UserError(f"{path}: no such model, evaluation or output file")
    evaluated = Evaluated.is_at(path)
    if not evaluated and any(map(storage.is_published, [path, storage.join(path, "model")])):
        return Model(profile, settings)
    if extras := profile.model_dump(exclude={"model"}, exclude_defaults=True):
        raise UserError(f"{', '.join(extras)}: for a model only, and {path} is output")
    return Evaluated(path) if evaluated else OutputFiles(path, corpus.languages)


def _columns(found: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """For each known language, the corpus's: the same tag, or else one of another region."""
    columns: dict[str, str] = {}
    for column in sorted(found, key=lambda column: column not in known):
        if tag := matching(column, known):
            columns.setdefault(tag, column)
    return columns


def _read(corpus: Corpus, columns: Mapping[str, str]) -> Columns:
    table = corpus.table(list(columns.values())).to_pydict() if columns else {}
    return {tag: table[column] for tag, column in columns.items()}


def _without_annotation(texts: Columns, fields: Sequence[str]) -> Columns:
    return {tag: [text and split_off(text, fields, None)[0] for text in texts[tag]] for tag in texts}


def _references(path: str, test_set: Corpus, suite: Suite, targets: Sequence[str]) -> Columns:
    """A corpus with the test set's rows, or a file of lines in one language."""
    name = path.rpartition("/")[2]
    found: Columns
    if storage.is_file(path) and READERS.keys().isdisjoint(name.lower().split(".")[1:]):
        language = language_in(name, language_reader(test_set.languages, list(suite.texts)))
        if not language and len(targets) > 1:
            raise UserError(f"cannot tell the language of {path}; put it in the name, as in second.de")
        language = language or targets[0]
        found = {language: list(read_lines(path))} if language in targets else {}
    else:
        corpus = open_corpus(path)
        columns = _columns(corpus.languages, list(suite.texts))
        found = _read(corpus, {tag: column for tag, column in columns.items() if tag in targets})
    if not found:
        raise UserError(f"{path} has no references in {some_of(targets)}")
    for language, lines in found.items():
        if len(lines) < suite.size or any(lines[suite.size :]):
            raise UserError(
                f"{path} has {len(lines):,} lines but {suite.place(language)} has {suite.size:,}; "
                "they must be aligned line by line"
            )
    return {language: lines[: suite.size] for language, lines in found.items()}
