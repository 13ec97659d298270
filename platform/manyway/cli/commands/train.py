from manyway.cli import flags


def command(arguments: flags.Recipe = None) -> None:
    """Train a model into RUN/model. The same command again resumes."""
    from manyway.spec.recipe import Recipe

    recipe = Recipe.from_arguments(arguments or [])

    from manyway.cli.training import train

    print(train(recipe))
