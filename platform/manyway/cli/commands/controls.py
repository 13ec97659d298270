import sys
from typing import Annotated

from typer import Option

from manyway.cli.recipes import RecipeArguments


def command(
    direction: Annotated[str, Option(metavar="SOURCE:TARGET", help="The direction that is to be helped.")],
    arguments: RecipeArguments = None,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Train a multilingual recipe and its controls, and say how much of a direction's gain is transfer."""
    from manyway.spec.recipe import Recipe

    recipe = Recipe.from_arguments(arguments or [])

    from manyway.cli.progress import TrainingProgress
    from manyway.cli.sweeping import print_table
    from manyway.cluster.train import train
    from manyway.workflows.controls.findings import ARMS, Findings
    from manyway.workflows.controls.page import write_findings
    from manyway.workflows.controls.runs import Arm, run_controls

    def train_arm(arm: Arm, recipe: Recipe) -> str:
        print(f"{ARMS[arm]}: {recipe.run_dir}", file=sys.stderr)
        with TrainingProgress() as progress:
            return train(recipe, progress, calibrates=arm == "multilingual")

    experiment = run_controls(recipe, direction, train_arm)
    findings = Findings.of(experiment)
    page = write_findings(findings, experiment.folder)
    if as_json:
        print(findings.model_dump_json(indent=1))
    else:
        print_table(*findings.table())
        print("", *findings.in_words(), findings.caveat(), page, sep="\n")
