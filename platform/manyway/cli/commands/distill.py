"""`manyway distill`."""

import sys
from functools import partial
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags
from manyway.cli import spreading
from manyway.cli.recipes import RecipeArguments


def command(
    context: Context,
    model: Annotated[str, Argument(metavar="TEACHER", help="A bundle, a run_dir or a profile.")],
    arguments: RecipeArguments = None,
    real: Annotated[bool, Option(help="Train on the real translations too.")] = True,
    ensemble: flags.Ensemble = None,
    beam: flags.Beam = 4,
    precision: flags.Precision = None,
    workers: spreading.Workers = None,
    threads: spreading.Threads = None,
    chunk_lines: spreading.ChunkLines = 5000,
) -> None:
    """Train a small, quick student of a teacher into RUN/model. The same command again resumes."""
    from manyway.spec.recipe import Recipe

    recipe, teacher = Recipe.from_arguments(arguments or []), spreading.work_in(context, split=False)

    from manyway.workflows.distill import distill

    report = partial(print, file=sys.stderr)
    print(distill(teacher, recipe, real, spreading.where_it_pays, spreading.train, report))
