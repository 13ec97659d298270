from functools import partial
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags
from manyway.errors import UserError


@flags.taking(*flags.OPTIONS, flags.combining, "candidates", flags.engine, "annotated")
def command(
    context: Context,
    model: flags.Model,
    to: Annotated[list[str], Option(metavar="LANG", help="The target language, or several: de,fr.")],
    file: Annotated[str | None, Argument(metavar="[FILE]", help="Default: standard input.")] = None,
    source: flags.Source = None,
    others: Annotated[
        list[str] | None,
        Option("--with", metavar="LANG=FILE", help="The same lines in another language. May be repeated."),
    ] = None,
    out: Annotated[
        str | None,
        Option("-o", "--out", metavar="OUT", help="Default: standard output. {to} stands for each target."),
    ] = None,
    as_json: flags.JsonLines = False,
    align: Annotated[bool, Option("--align", help="With --json, link each word to its source.")] = False,
    n_best: Annotated[int, Option(metavar="N", help="With --json, give N translations of each line.")] = 1,
    prefix: Annotated[str | None, Option(metavar="TEXT", help="How every translation must start.")] = None,
    cache: Annotated[bool, Option(help="Remember recent sentences' translations.")] = True,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the translations that a PO or XLIFF file holds.")
    ] = False,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of a document that is not Unicode.")] = None,
    lines: Annotated[bool, Option("--lines", help="Read FILE as plain lines, whatever its name.")] = False,
    **_: object,
) -> None:
    """Translate lines of text, or a document into the same format.

    Documents go by their suffix: Markdown, HTML, XLIFF, PO, JSON, SRT, VTT and DOCX. Anything else, and
    standard input, gives one line out for each line in. So does each sentence of a CoNLL-U file.
    """
    from manyway.cli.translating import Run, is_document, other_sources
    from manyway.translate.cache import DEFAULT_SIZE
    from manyway.translate.options import Options
    from manyway.workflows.load import load, open_planner

    profile, options = flags.profile_in(context), flags.options_in(context)
    targets = flags.listed(to)
    planner = open_planner(profile)
    planner.check(targets, source, Options.parse(options))
    files = other_sources(others or (), source, planner.router)
    if (n_best > 1 or align) and not as_json:
        flag = "--align" if align else "--n-best"
        raise UserError(f"{flag} needs --json, since plain output has one line for each line")
    paths = [out.replace("{to}", target) for target in targets] if out and "{to}" in out else [out]
    if len(paths) < len(targets) and not as_json:
        raise UserError("several targets need --json, or a file each, as in -o 'out.{to}.txt'")
    file = None if file == "-" else file
    opener = partial(load, profile, cache=DEFAULT_SIZE if cache else 0, **flags.engine_in(context))
    run = Run(opener, targets, paths, source, options)
    if file and not lines and is_document(file, encoding):
        for flag, given in {
            "--json": as_json,
            "--prefix": prefix,
            "--with": files,
            "--annotated": options.get("annotated"),
        }.items():
            if given:
                raise UserError(f"{flag} is for lines, and {file} is a document; add --lines")
        run.document(file, overwrite, encoding)
    elif overwrite or encoding:
        raise UserError("--overwrite and --encoding are for documents, such as a .po or .txt file")
    else:
        run.lines(file, files, planner.router.fields, as_json, prefix)
