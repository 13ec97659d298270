from typing import Annotated

import typer


def command(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[RECIPE.yaml] [dotted.key=value ...]")
    ] = None,
) -> None:
    """Clean, split and tokenise a recipe's corpora into RUN/data."""
    from manyway.spec.recipe import Recipe
    from manyway.workflows.prepare import prepare

    recipe = Recipe.from_arguments(arguments or [])
    print(prepare(recipe.run_dir, recipe.data, recipe.vocabulary, recipe.model.parent).summary(examples=True))
