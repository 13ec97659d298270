"""`manyway evaluate`."""

import json
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags
from manyway.errors import UserError


def command(
    context: Context,
    model: flags.Model,
    data: Annotated[str, Argument(metavar="DATA", help="A Parquet file, or a prefix such as corpora/test.")],
    more_directions: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    directions: Annotated[
        list[str] | None,
        Option(metavar="SOURCE:TARGET ...", help="Such as en:de '*:en'. Default: all that have data."),
    ] = None,
    out: Annotated[
        str | None, Option("-o", "--out", metavar="DIR", help="Write scores, translations and references.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
    glossary: flags.GlossaryFile = None,
    glossary_mode: flags.GlossaryMode = "enforce",
    placeholders: flags.Placeholders = None,
    beam: flags.Beam = 4,
    length_penalty: flags.LengthPenalty = 1.0,
    mbr: flags.Mbr = None,
    route: flags.Route = "auto",
    via: flags.Via = None,
    split: flags.Split = True,
    precision: flags.Precision = None,
    threads: flags.Threads = None,
    shortlist: flags.Shortlist = None,
) -> None:
    """Score a model with BLEU, chrF and chrF++ in each direction of a test set."""
    from rich.console import Console

    from manyway.data.corpus import open_corpus
    from manyway.workflows.evaluate import evaluate
    from manyway.workflows.load import load

    if more_directions and not directions:
        raise UserError(f"unexpected argument {more_directions[0]!r}: DATA is one Parquet file or one prefix")
    patterns = flags.listed((directions or ["*:*"]) + (more_directions or []))
    open_corpus(data)  # a wrong path is refused before the model loads
    translator = load(model, precision, threads, shortlist)
    with flags.progress("directions") as update:
        report = evaluate(translator, data, patterns, out, on_progress=update, **flags.options_in(context))
    if as_json:
        print(json.dumps(report.as_json(), indent=1))
    else:
        Console().print(report.table())
