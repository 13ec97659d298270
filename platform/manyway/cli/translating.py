"""The input, output and messages of `manyway translate`."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

from manyway import storage
from manyway.cli import output
from manyway.errors import UserError
from manyway.translate import documents
from manyway.translate.routes import Router
from manyway.translate.stream import Arrivals, in_step, read_sentences, render
from manyway.translate.translator import Translator
from manyway.workflows.documents import read_document, translate_document

SHOWN_WARNINGS = 20


def is_document(file: str, encoding: str | None) -> bool:
    """A text file is streamed as lines, unless only the document reader can decode it."""
    return encoding is not None if file.lower().endswith(".txt") else documents.is_document(file)


def other_sources(given: Sequence[str], source: str | None, router: Router) -> dict[str, str]:
    """The files of `--with LANG=FILE`, by language."""
    if given and not source:
        raise UserError("--with needs --from, to say what language FILE is in")
    files: dict[str, str] = {}
    for each in given:
        tag, _, path = each.partition("=")
        if not path:
            raise UserError(f"--with takes LANG=FILE, such as fr=text.fr, not {each!r}")
        if (language := router.resolve(tag)) in (*files, router.resolve(source)):
            raise UserError(f"--from and --with name {language} twice")
        files[language] = path
    return files


@dataclass
class Run:
    """The model is opened last, so that a wrong path is refused at once."""

    open_model: Callable[[], Translator]
    targets: list[str]
    paths: Sequence[str | None]
    """One for each target, or one for all."""
    source: str | None
    options: dict[str, Any]
    warned: int = 0

    def lines(
        self,
        file: str | None,
        others: Mapping[str, str],
        fields: Sequence[str],
        as_json: bool,
        prefix: str | None,
    ) -> None:
        """`others` has a file of the same lines for each further language."""
        if file is None and sys.stdin is None:
            raise UserError("standard input is closed; give a FILE")
        lines: Iterable[Any] = (
            in_step([file, *others.values()], fields) if others else read_sentences(file, fields)
        )
        if others:
            lines = (dict(zip([self.source, *others], row, strict=True)) for row in lines)
        with ExitStack() as stack:
            sinks = self._sinks(stack)
            arrivals, translator = Arrivals(lines, _size if others else len), self.open_model()
            at_terminal = sinks[0].isatty() or (file is None and sys.stdin.isatty())
            update = stack.enter_context(output.progress("lines", shown=not at_terminal))
            done = 0
            for batch in arrivals:
                results = translator.translate(
                    batch, self.targets, self.source, prefix=prefix, **self.options
                )
                rows = list(zip(*results.values(), strict=True))
                for sink, column in zip(
                    sinks, results.values() if sinks[1:] else [chain(*rows)], strict=True
                ):
                    sink.write(render(column, as_json))
                    sink.flush()
                for number, row in enumerate([] if as_json else rows, done + 1):
                    for warning in dict.fromkeys(warning for result in row for warning in result.warnings):
                        self._warn(f"line {number}: {warning}", always=at_terminal)
                done += len(batch)
                update(done, None)
        self._count_warnings("; --json gives each line's")

    def document(self, file: str, overwrite: bool, encoding: str | None) -> None:
        opened = [read_document(file, target, overwrite, encoding) for target in self.targets]
        for document, path in zip(opened, self.paths, strict=True):
            if document.replaced and not overwrite and path and _is_same_file(path, file):
                raise UserError(f"{file} holds translations that this would replace; add --overwrite")
        with ExitStack() as stack:
            sinks = self._sinks(stack)
            if sinks[0].isatty() and file.lower().endswith(".docx"):
                raise UserError("a DOCX file cannot be shown on a terminal; give -o")
            translator = self.open_model()
            for document, sink in zip(opened, sinks, strict=True):
                with output.progress("segments") as update:
                    result = translate_document(
                        translator, document, self.source, on_progress=update, **self.options
                    )
                sink.write(result.content)
                sink.flush()
                for note in result.notes:
                    output.say(note)
                for warning in result.warnings:
                    self._warn(warning)
        self._count_warnings("")

    def _sinks(self, stack: ExitStack) -> list[BinaryIO]:
        return [stack.enter_context(output.sink(path)) for path in self.paths]

    def _warn(self, warning: str, always: bool = False) -> None:
        self.warned += not always
        if self.warned <= SHOWN_WARNINGS:
            output.say(warning)

    def _count_warnings(self, advice: str) -> None:
        if self.warned > SHOWN_WARNINGS:
            output.say(f"and {self.warned - SHOWN_WARNINGS:,} more warnings{advice}")


def _size(sources: Mapping[str, str]) -> int:
    return sum(map(len, sources.values()))


def _is_same_file(first: str, second: str) -> bool:
    return os.path.realpath(storage.absolute(first)) == os.path.realpath(storage.absolute(second))
