"""The arguments of every command that takes a recipe."""

from typing import Annotated

import typer

RecipeArguments = Annotated[list[str] | None, typer.Argument(metavar="[RECIPE.yaml] [dotted.key=value ...]")]
