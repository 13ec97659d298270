from typing import Annotated

import typer

from manyway.cli import flags, output


def command(
    arguments: flags.Recipe = None,
    tflops: Annotated[
        float | None,
        typer.Option(min=0.001, help="What one worker sustains. Default: 100 for a GPU in bf16."),
    ] = None,
) -> None:
    """Estimate a recipe's parameters, memory, tokens and time, without training."""
    from manyway.spec.recipe import Recipe
    from manyway.workflows.estimate import estimate

    plan = estimate(Recipe.from_arguments(arguments or []), tflops)
    settings = plan.settings
    unit = "GPU" if settings.device == "cuda" else "worker"
    print(
        f"{plan.parameters / 1e6:,.1f}M parameters\n"
        f"{plan.tokens / 1e6:,.1f}M target tokens, {settings.batch_tokens:,} a step\n"
        f"{plan.hours:,.2f} hours on {settings.workers} x {settings.device}: "
        f"{plan.hours * settings.workers:,.2f} {unit}-hours\n"
    )
    headings = (f"ZeRO-{stage}{' (chosen)' * (stage == settings.zero_stage)}" for stage in plan.memory)
    stages = [stage | {"total": sum(stage.values())} for stage in plan.memory.values()]
    rows = ([kind, *(f"{stage[kind] / 1e9:,.1f}" for stage in stages)] for kind in stages[0])
    output.print_rows([f"GB for each {unit}", *headings], rows)
