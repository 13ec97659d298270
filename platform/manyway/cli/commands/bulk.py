"""`manyway bulk`."""

import sys
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags
from manyway.cli import spreading


def command(
    context: Context,
    model: flags.Model,
    file: Annotated[str, Argument(metavar="FILE", help="One text a line, local or remote.")],
    to: flags.Target,
    out: Annotated[str, Option("-o", "--out", metavar="OUT", help="On storage that every machine shares.")],
    source: flags.Source = None,
    as_json: flags.JsonLines = False,
    workers: spreading.Workers = None,
    threads: spreading.Threads = None,
    chunk_lines: spreading.ChunkLines = 5000,
    glossary: flags.GlossaryFile = None,
    glossary_mode: flags.GlossaryMode = "enforce",
    placeholders: flags.Placeholders = None,
    beam: flags.Beam = 4,
    length_penalty: flags.LengthPenalty = 1.0,
    sample: flags.Sample = False,
    top_k: flags.TopK = None,
    top_p: flags.TopP = 1.0,
    temperature: flags.Temperature = 1.0,
    seed: flags.Seed = 0,
    mbr: flags.Mbr = None,
    route: flags.Route = "auto",
    via: flags.Via = None,
    split: flags.Split = True,
    ensemble: flags.Ensemble = None,
    tags: flags.Tags = None,
    precision: flags.Precision = None,
    shortlist: flags.Shortlist = None,
) -> None:
    """Translate a large file in chunks, on a Ray cluster if there is one. The same command again resumes."""
    from manyway.workflows.bulk import translate_file

    warned = translate_file(
        spreading.work_in(context), file, out, to, source, as_json, spreading.where_it_pays
    )
    print(f"wrote {out}", file=sys.stderr)
    if warned and not as_json:
        print(f"{warned:,} lines had warnings; --json gives each line's", file=sys.stderr)
