from typing import Annotated

import typer

from manyway.cli import flags


def command(
    name: Annotated[str, typer.Argument(metavar="FOLDER_OR_HUB_NAME", help="In transformers' format.")],
    out: Annotated[str, typer.Argument(metavar="OUT", help="A new folder.")],
    sources: Annotated[
        str, typer.Option("--from", help="Source languages, such as de,nl. Default: as the model says.")
    ] = "",
    targets: Annotated[str, typer.Option("--to", help="Target languages. Default: as the model says.")] = "",
) -> None:
    """Make a bundle of an M2M-100, NLLB or Marian (OPUS-MT) model."""
    from manyway.bundle.importing import import_model

    manifest = import_model(name, out, flags.listed([sources]), flags.listed([targets]))
    print(f"Wrote {out}, for the languages {', '.join(manifest.languages)}.")
    if left_out := manifest.origin.get("unreachable_tags"):
        print(f"Left out, having no BCP 47 tag of their own: {', '.join(left_out)}.")
    print(
        f"Licence: {manifest.licence or 'not stated in the model card; check it before you use the model'}."
    )
