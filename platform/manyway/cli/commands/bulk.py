"""`manyway bulk`."""

import sys
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags


def command(
    context: Context,
    model: flags.Model,
    file: Annotated[str, Argument(metavar="FILE", help="One text a line, local or remote.")],
    to: flags.Target,
    out: Annotated[str, Option("-o", "--out", metavar="OUT", help="On storage that every machine shares.")],
    source: flags.Source = None,
    as_json: flags.JsonLines = False,
    workers: Annotated[int | None, Option(metavar="N", help="Default: as many as the cluster holds.")] = None,
    threads: Annotated[int, Option(metavar="N", help="CPUs for each worker.")] = 1,
    chunk_lines: Annotated[int, Option(metavar="N", help="Lines in each unit of work.")] = 5000,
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
    precision: flags.Precision = None,
    shortlist: flags.Shortlist = None,
) -> None:
    """Translate a large file across a Ray cluster. The same command again resumes."""
    from manyway.cluster.bulk import translate_file
    from manyway.workflows.bulk import BulkSpec

    spec = BulkSpec.parse(
        {"model": model, "file": file, "out": out, "target": to, "source": source, "as_json": as_json}
        | {"workers": workers, "chunk_lines": chunk_lines}
        | {"engine": {"precision": precision, "threads": threads, "shortlist": shortlist}}
        | {"options": flags.options_in(context)}
    )
    with flags.progress("chunks") as update:
        warned = translate_file(spec, update)
    print(f"wrote {out}", file=sys.stderr)
    if warned and not as_json:
        print(f"{warned:,} lines had warnings; --json gives each line's", file=sys.stderr)
