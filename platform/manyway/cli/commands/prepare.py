from manyway.cli.recipes import RecipeArguments


def command(arguments: RecipeArguments = None) -> None:
    """Clean, split and tokenise a recipe's corpora into RUN/data."""
    from manyway.spec.recipe import Recipe
    from manyway.workflows.prepare import prepare

    recipe = Recipe.from_arguments(arguments or [])
    print(prepare(recipe.run_dir, recipe.data, recipe.vocabulary, recipe.model.parent).summary(examples=True))
