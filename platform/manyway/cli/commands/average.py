from typing import Annotated

from typer import Argument, Option


def command(
    run_dir: Annotated[str, Argument(metavar="RUN", help="A finished run.")],
    out: Annotated[str, Argument(metavar="OUT", help="The folder of the new bundle.")],
    steps: Annotated[
        list[int] | None, Option("--step", metavar="N", help="A kept checkpoint; repeat it. Default: all.")
    ] = None,
) -> None:
    """Make a bundle of one checkpoint, or of the mean of several."""
    from manyway.train.checkpoint import Checkpoints
    from manyway.workflows.publish import publish_checkpoints

    publish_checkpoints(run_dir, sorted(set(steps or Checkpoints(run_dir).steps())), out)
    print(out)
