"""What `evaluate` and `compare` share: their flags, and how they print."""

import json
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from manyway.cli import decoding as flags
from manyway.errors import UserError

if TYPE_CHECKING:
    from rich.table import Table

Directions = Annotated[
    list[str] | None,
    Option(metavar="SOURCE:TARGET ...", help="Such as en:de '*:en'. Default: all that have data."),
]
References = Annotated[
    list[str] | None,
    Option("--reference", metavar="PATH", help="More references: a file or a corpus. May be repeated."),
]
Tokeniser = Annotated[
    str | None,
    Option("--tokenize", metavar="NAME", help="sacreBLEU's tokeniser. Default: by the target's script."),
]
Json = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]


def patterns(directions: list[str] | None, rest: list[str] | None) -> list[str]:
    """`--directions` takes the arguments that follow it too."""
    if rest and not directions:
        raise UserError(f"unexpected argument {rest[0]!r}: DATA is one file or one prefix")
    return flags.listed((directions or ["*:*"]) + (rest or []))


def settings_in(context: Context) -> dict[str, Any]:
    engine = {name: context.params[name] for name in ("precision", "threads", "shortlist")}
    return flags.options_in(context) | {name: value for name, value in engine.items() if value is not None}


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, indent=1))


def print_table(table: "Table") -> None:
    """At its full width: a narrow terminal may wrap a line, but no figure is cut short."""
    from rich.console import Console

    Console(width=200, markup=False).print(table)


def print_notes(warnings: Iterable[str], out: str | None, page: str) -> None:
    from manyway import storage

    sys.stdout.flush()
    lines = [f"warning: {warning}" for warning in warnings]
    lines.append(
        f"The full report is {storage.join(out, page)}" if out else "--out DIR writes the full report."
    )
    print("", *lines, sep="\n", file=sys.stderr)
