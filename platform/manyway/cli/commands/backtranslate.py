from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags, output, spreading
from manyway.errors import UserError


@flags.taking("beam", flags.sampling, "ensemble", "precision", spreading.workers)
def command(
    context: Context,
    model: flags.Model,
    files: Annotated[list[str], Argument(metavar="FILE...", help="One sentence a line, such as news.de.gz.")],
    out: Annotated[str | None, Option("-o", "--out", metavar="OUT", help="The corpus's folder.")] = None,
    recipe: Annotated[
        str | None, Option(metavar="FILE", help="In place of -o: train this recipe with the corpus added.")
    ] = None,
    rounds: Annotated[int, Option(metavar="N", min=1, help="With --recipe, repeat with each new model.")] = 1,
    source: Annotated[
        str | None, Option("--from", metavar="LANG", help="The files' language. Default: by their names.")
    ] = None,
    to: Annotated[
        list[str] | None, Option(metavar="LANG", help="Default: each trained target, line by line in turn.")
    ] = None,
    **_: object,
) -> None:
    """Make a tagged training corpus from monolingual text. The same command again resumes."""
    from manyway.spec.recipe import Recipe
    from manyway.workflows.backtranslate import backtranslate, iterate
    from manyway.workflows.chunks import Work

    if bool(out) == bool(recipe) or (out and rounds > 1):
        raise UserError("give either -o, for one corpus, or --recipe, to train on it for some --rounds")

    def make(work: Work, folder: str) -> None:
        output.say(
            backtranslate(work, files, folder, source, flags.listed(to or []), spreading.where_it_pays)
        )

    first = spreading.work_in(context, split=False)
    if recipe:
        settings = Recipe.from_arguments([recipe])

        from manyway.cli.training import train

        out = iterate(first, settings, rounds, make, train)
    elif out:
        make(first, out)
    print(out)
