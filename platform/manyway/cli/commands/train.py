from typing import Annotated

import typer


def command(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[RECIPE.yaml] [dotted.key=value ...]")
    ] = None,
) -> None:
    """Train a model into RUN/model. The same command again resumes."""
    from manyway.spec.recipe import Recipe

    recipe = Recipe.from_arguments(arguments or [])

    from manyway.cli.progress import TrainingProgress
    from manyway.cluster.train import train

    with TrainingProgress() as progress:
        bundle = train(recipe, progress)
    print(bundle)
