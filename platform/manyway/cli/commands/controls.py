from typing import Annotated

from typer import Option

from manyway.cli import flags, output


def command(
    direction: Annotated[str, Option(metavar="SOURCE:TARGET", help="The direction that is to be helped.")],
    arguments: flags.Recipe = None,
    as_json: flags.Json = False,
) -> None:
    """Train a multilingual recipe and its controls, and say how much of a direction's gain is transfer."""
    from manyway.spec.recipe import Recipe

    recipe = Recipe.from_arguments(arguments or [])

    from manyway.cli.training import train
    from manyway.workflows.controls.findings import ARMS, Findings
    from manyway.workflows.controls.page import write_findings
    from manyway.workflows.controls.runs import Arm, run_controls

    def train_arm(arm: Arm, recipe: Recipe) -> str:
        output.say(f"{ARMS[arm]}: {recipe.run_dir}")
        return train(recipe, calibrates=arm == "multilingual")

    experiment = run_controls(recipe, direction, train_arm)
    findings = Findings.of(experiment)
    page = write_findings(findings, experiment.folder)
    if as_json:
        print(findings.model_dump_json(indent=1))
    else:
        output.print_rows(*findings.table())
        print("", *findings.in_words(), findings.caveat(), page, sep="\n")
