from manyway.cli.recipes import RecipeArguments


def command(arguments: RecipeArguments = None) -> None:
    """Clean, split and tokenise a recipe's corpora into RUN/data, or data_dir."""
    from manyway.spec.recipe import Recipe
    from manyway.workflows.prepare import prepare_recipe

    recipe = Recipe.from_arguments(arguments or [])
    print(prepare_recipe(recipe).summary(examples=True))
