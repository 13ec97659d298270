from typing import Annotated

from typer import Option

from manyway.cli import flags, output


def command(
    model: flags.Bundle,
    data: Annotated[
        str | None, Option(metavar="CORPUS", help="Text to split and search. Default: the run's dev set.")
    ] = None,
    word: Annotated[str | None, Option(help="Find this word's nearest neighbours in each language.")] = None,
    language: Annotated[str | None, Option("--from", help="The word's language. Default: detected.")] = None,
    neighbours: Annotated[int, Option(min=1, max=50, help="How many to give for each language.")] = 5,
    out: Annotated[
        str | None, Option("-o", "--out", metavar="FILE.html", help="Also write a page, with the plot.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Show a model's facts, its pieces per word in each language, and a word's nearest neighbours."""
    from rich.console import Console

    from manyway import storage
    from manyway.errors import UserError
    from manyway.workflows.inspection import inspect
    from manyway.workflows.inspection_report import as_page, for_terminal
    from manyway.workflows.load import find_bundle

    if out and not out.lower().endswith((".html", ".htm")):
        raise UserError(f"{out}: the page's name must end in .html")
    inspection = inspect(find_bundle(model), data, word, language, neighbours)
    if out:
        storage.write(out, as_page(inspection, model))
    if as_json:
        output.print_json(inspection.as_json())
    else:
        Console(highlight=False).print(for_terminal(inspection))
