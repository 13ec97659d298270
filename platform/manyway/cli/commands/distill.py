from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags, output, spreading


@flags.taking("ensemble", "beam", "precision", spreading.workers)
def command(
    context: Context,
    model: Annotated[str, Argument(metavar="TEACHER", help="A bundle, a run_dir or a profile.")],
    arguments: flags.Recipe = None,
    real: Annotated[bool, Option(help="Train on the real translations too.")] = True,
    **_: object,
) -> None:
    """Train a small, quick student of a teacher into RUN/model. The same command again resumes."""
    from manyway.spec.recipe import Recipe

    recipe, teacher = Recipe.from_arguments(arguments or []), spreading.work_in(context, split=False)

    from manyway.cli.training import train
    from manyway.workflows.distill import distill

    print(distill(teacher, recipe, real, spreading.where_it_pays, train, output.say))
