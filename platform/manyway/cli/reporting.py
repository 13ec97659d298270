"""What `evaluate` and `compare` share: their flags, and the notes under their tables."""

import sys
from collections.abc import Iterable
from typing import Annotated, Any

from typer import Context, Option

from manyway.cli import flags
from manyway.errors import UserError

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


def patterns(directions: list[str] | None, rest: list[str] | None) -> list[str]:
    """`--directions` takes the arguments that follow it too."""
    if rest and not directions:
        raise UserError(f"unexpected argument {rest[0]!r}: DATA is one file or one prefix")
    return flags.listed((directions or ["*:*"]) + (rest or []))


def settings_in(context: Context) -> dict[str, Any]:
    return flags.options_in(context) | flags.engine_in(context)


def print_notes(warnings: Iterable[str], out: str | None, page: str) -> None:
    from manyway import storage

    sys.stdout.flush()
    lines = [f"warning: {warning}" for warning in warnings]
    lines.append(
        f"The full report is {storage.join(out, page)}" if out else "--out DIR writes the full report."
    )
    print("", *lines, sep="\n", file=sys.stderr)
