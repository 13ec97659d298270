"""`manyway calibrate`."""

import sys
from typing import Annotated

from typer import Argument, Option

from manyway.cli import decoding as flags


def command(
    model: Annotated[str, Argument(metavar="MODEL", help="A bundle or a run_dir. Its manifest is updated.")],
    dev: Annotated[str, Argument(metavar="DEV", help="A corpus, such as corpora/dev. Never the test set.")],
    directions: Annotated[
        list[str] | None,
        Option(metavar="SOURCE:TARGET", help="Such as en:de,'*:en'. Default: all that were trained."),
    ] = None,
    threads: flags.Threads = None,
) -> None:
    """Make int8 and the shortlist a model's defaults, where each costs under 0.2 chrF on dev data."""
    from manyway.workflows.recalibrate import recalibrate

    def report(setting: str, score: float) -> None:
        print(f"{setting}: chrF {score:.2f}", file=sys.stderr)

    defaults = recalibrate(model, dev, flags.listed(directions or ["*:*"]), threads, report)
    print(
        f"{model} now runs in {defaults.precision}, {'with' if defaults.shortlist else 'without'} a shortlist"
    )
