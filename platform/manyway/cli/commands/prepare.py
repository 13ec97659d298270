from manyway.cli import flags


def command(arguments: flags.Recipe = None) -> None:
    """Clean, split and tokenise a recipe's corpora into RUN/data, or data_dir."""
    from manyway.cluster.prepare import on_ray
    from manyway.spec.recipe import Recipe
    from manyway.workflows.prepare import prepare_recipe

    recipe = Recipe.from_arguments(arguments or [])
    with on_ray() as spread:
        prepared = prepare_recipe(recipe, spread)
    print(prepared.summary(examples=True))
