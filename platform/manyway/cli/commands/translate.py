"""`manyway translate`."""

import sys
from contextlib import ExitStack
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags
from manyway.errors import UserError

SHOWN_WARNINGS = 20


def command(
    context: Context,
    model: flags.Model,
    to: Annotated[list[str], Option(metavar="LANG", help="The target language, or several: de,fr.")],
    file: Annotated[str | None, Argument(metavar="[FILE]", help="Default: standard input.")] = None,
    source: flags.Source = None,
    out: Annotated[
        str | None,
        Option("-o", "--out", metavar="OUT", help="Default: standard output. {to} stands for each target."),
    ] = None,
    as_json: flags.JsonLines = False,
    glossary: flags.GlossaryFile = None,
    glossary_mode: flags.GlossaryMode = "enforce",
    placeholders: flags.Placeholders = None,
    beam: flags.Beam = 4,
    n_best: Annotated[int, Option(metavar="N", help="With --json, give N translations of each line.")] = 1,
    length_penalty: flags.LengthPenalty = 1.0,
    prefix: Annotated[str | None, Option(metavar="TEXT", help="How every translation must start.")] = None,
    sample: flags.Sample = False,
    top_k: flags.TopK = None,
    top_p: flags.TopP = 1.0,
    temperature: flags.Temperature = 1.0,
    seed: flags.Seed = 0,
    mbr: flags.Mbr = None,
    route: flags.Route = "auto",
    via: flags.Via = None,
    split: flags.Split = True,
    precision: flags.Precision = None,
    threads: flags.Threads = None,
    shortlist: flags.Shortlist = None,
    cache: Annotated[bool, Option(help="Remember recent sentences' translations.")] = True,
) -> None:
    """Translate a file or standard input: one line out for each line in."""
    from manyway.text.lines import read_lines
    from manyway.translate.cache import DEFAULT_SIZE
    from manyway.translate.options import Options
    from manyway.translate.stream import Arrivals, open_output, render
    from manyway.workflows.load import load, open_planner

    options = flags.options_in(context)
    targets = flags.listed(to)
    open_planner(model).check(targets, source, Options.parse(options))
    if n_best > 1 and not as_json:
        raise UserError("--n-best needs --json, since plain output has one line for each line")
    apart = bool(out and "{to}" in out)
    if len(targets) > 1 and not (as_json or apart):
        raise UserError("several targets need --json, or a file each, as in -o 'out.{to}.txt'")
    file = None if file == "-" else file
    lines = read_lines(file)

    with ExitStack() as stack:
        paths = [out.replace("{to}", target) for target in targets] if out and apart else [out]
        sinks = [stack.enter_context(open_output(p)) if p and p != "-" else sys.stdout.buffer for p in paths]
        arrivals = Arrivals(lines)
        translator = load(model, precision, threads, shortlist, cache=DEFAULT_SIZE if cache else 0)
        at_terminal = sinks[0].isatty() or (file is None and sys.stdin.isatty())
        update = stack.enter_context(flags.progress("lines", shown=not at_terminal))
        done = warned = 0
        for batch in arrivals:
            results = translator.translate(batch, targets, source, prefix=prefix, **options).values()
            columns = results if apart else [[result for row in zip(*results, strict=True) for result in row]]
            for sink, column in zip(sinks, columns, strict=True):
                sink.write(render(column, as_json))
                sink.flush()
            for number, row in enumerate([] if as_json else zip(*results, strict=True), done + 1):
                for warning in dict.fromkeys(warning for result in row for warning in result.warnings):
                    warned += 1
                    if warned <= SHOWN_WARNINGS or at_terminal:
                        print(f"line {number}: {warning}", file=sys.stderr)
            done += len(batch)
            update(done, None)
    if warned > SHOWN_WARNINGS and not at_terminal:
        print(f"and {warned - SHOWN_WARNINGS:,} more warnings; --json gives each line's", file=sys.stderr)
