from typing import Annotated

import typer

from manyway.cli.recipes import RecipeArguments


def command(
    arguments: RecipeArguments = None,
    tflops: Annotated[
        float | None,
        typer.Option(min=0.001, help="What one worker sustains. Default: 100 for a GPU in bf16."),
    ] = None,
) -> None:
    """Estimate a recipe's parameters, memory, tokens and time, without training."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from manyway.spec.recipe import Recipe
    from manyway.workflows.estimate import estimate

    plan = estimate(Recipe.from_arguments(arguments or []), tflops)
    settings, console = plan.settings, Console(highlight=False)
    unit = "GPU" if settings.device == "cuda" else "worker"
    console.print(
        f"{plan.parameters / 1e6:,.1f}M parameters\n"
        f"{plan.tokens / 1e6:,.1f}M target tokens, {settings.batch_tokens:,} a step\n"
        f"{plan.hours:,.2f} hours on {settings.workers} x {settings.device}: "
        f"{plan.hours * settings.workers:,.2f} {unit}-hours\n"
    )
    headings = (f"ZeRO-{stage}{' (chosen)' * (stage == settings.zero_stage)}" for stage in plan.memory)
    columns = (Column(heading, justify="right") for heading in headings)
    table = Table(f"GB for each {unit}", *columns, box=box.SIMPLE_HEAD, show_edge=False)
    for kind in plan.memory[1]:
        table.add_row(kind, *(f"{stage[kind] / 1e9:,.1f}" for stage in plan.memory.values()))
    table.add_row(
        "total", *(f"{sum(stage.values()) / 1e9:,.1f}" for stage in plan.memory.values()), style="bold"
    )
    console.print(table)
