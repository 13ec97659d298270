from typing import Annotated, Literal

import typer

from manyway.cli import flags


def command(
    model: flags.Bundle,
    out: Annotated[str, typer.Argument(metavar="OUT", help="A new folder.")],
    format: Annotated[Literal["transformers", "ctranslate2"], typer.Option("--format")],
) -> None:
    """Write a model in the format of transformers or CTranslate2."""
    from manyway.bundle.exporting import export_model
    from manyway.workflows.load import find_bundle

    export_model(find_bundle(model), out, format)
    print(f"Wrote {out}. Its README.md says how to tag and tokenise input.")
