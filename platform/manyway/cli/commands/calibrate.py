from typing import Annotated, Any

from typer import Argument, Option

from manyway.cli import flags, output


@flags.taking("threads")
def command(
    model: Annotated[str, Argument(metavar="MODEL", help="A bundle or a run_dir. Its manifest is updated.")],
    dev: flags.Dev,
    directions: Annotated[
        list[str] | None,
        Option(metavar="SOURCE:TARGET", help="Such as en:de,'*:en'. Default: all that were trained."),
    ] = None,
    **given: Any,
) -> None:
    """Make int8 and the shortlist a model's defaults, where each costs under 0.2 chrF on dev data."""
    from manyway.workflows.recalibrate import recalibrate

    def report(setting: str, score: float) -> None:
        output.say(f"{setting}: chrF {score:.2f}")

    defaults = recalibrate(model, dev, flags.listed(directions or ["*:*"]), given["threads"], report)
    print(
        f"{model} now runs in {defaults.precision}, {'with' if defaults.shortlist else 'without'} a shortlist"
    )
