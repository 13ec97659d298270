import sys
from typing import Annotated

import typer

from manyway.cli.decoding import Tags


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A bundle or a run_dir.")],
    target: Annotated[str, typer.Option("--to", help="The target language.")],
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="Default: standard input.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", help="Default: detected, if it makes a difference.")
    ] = None,
    tags: Tags = None,
) -> None:
    """Print the pieces that the encoder reads for each line, as an exported model takes them."""
    from manyway.bundle.pieces import encoder_pieces
    from manyway.text.lines import read_lines
    from manyway.workflows.load import find_bundle

    lines = read_lines(None if file == "-" else file)
    for pieces in encoder_pieces(find_bundle(model), lines, target, source, tags or ()):
        sys.stdout.buffer.write(f"{' '.join(pieces)}\n".encode())
