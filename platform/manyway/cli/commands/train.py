from manyway.cli.recipes import RecipeArguments


def command(arguments: RecipeArguments = None) -> None:
    """Train a model into RUN/model. The same command again resumes."""
    from manyway.spec.recipe import Recipe

    recipe = Recipe.from_arguments(arguments or [])

    from manyway.cli.progress import TrainingProgress
    from manyway.cluster.train import train

    with TrainingProgress() as progress:
        bundle = train(recipe, progress)
    print(bundle)
