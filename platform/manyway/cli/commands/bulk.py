from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags, output, spreading


@flags.taking(*flags.OPTIONS, "ensemble", "precision", "shortlist", spreading.workers)
def command(
    context: Context,
    model: flags.Model,
    file: Annotated[str, Argument(metavar="FILE", help="One text a line, local or remote.")],
    to: flags.Target,
    out: Annotated[str, Option("-o", "--out", metavar="OUT", help="On storage that every machine shares.")],
    source: flags.Source = None,
    as_json: flags.JsonLines = False,
    **_: object,
) -> None:
    """Translate a large file in chunks, on a Ray cluster if there is one. The same command again resumes."""
    from manyway.workflows.bulk import translate_file

    warned = translate_file(
        spreading.work_in(context), file, out, to, source, as_json, spreading.where_it_pays
    )
    output.say(f"wrote {out}")
    if warned and not as_json:
        output.say(f"{warned:,} lines had warnings; --json gives each line's")
