"""Where commands write: results, tables, and progress on standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from rich.table import Table


def sink(path: str | None) -> AbstractContextManager[BinaryIO]:
    """The file that `-o` names, or standard output for none or `-`."""
    from manyway.translate.stream import open_output

    return open_output(path) if path and path != "-" else nullcontext(sys.stdout.buffer)


def say(line: object) -> None:
    print(line, file=sys.stderr, flush=True)


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, indent=1))


def print_table(table: "Table") -> None:
    """At its full width: a narrow terminal may wrap a line, but no figure is cut short."""
    from rich.console import Console

    Console(width=1000, markup=False, highlight=False).print(table)


def print_rows(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned as text, and the rest as numbers."""
    from rich import box
    from rich.table import Column, Table

    others = (Column(heading, justify="right") for heading in headings[1:])
    table = Table(headings[0], *others, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*row)
    print_table(table)


@contextmanager
def progress(unit: str, shown: bool = True) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `update(done, total)`, which draws a bar on standard error if that is a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(unit, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
