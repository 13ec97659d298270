import sys
from typing import Annotated, Any

import typer

from manyway.cli import flags


@flags.taking("tags")
def command(
    model: flags.Bundle,
    target: flags.Target,
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="Default: standard input.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", help="Default: detected, if it makes a difference.")
    ] = None,
    **given: Any,
) -> None:
    """Print the pieces that the encoder reads for each line, as an exported model takes them."""
    from manyway.bundle.pieces import encoder_pieces
    from manyway.text.lines import read_lines
    from manyway.workflows.load import find_bundle

    lines = read_lines(None if file == "-" else file)
    for pieces in encoder_pieces(find_bundle(model), lines, target, source, given["tags"] or ()):
        sys.stdout.buffer.write(f"{' '.join(pieces)}\n".encode())
