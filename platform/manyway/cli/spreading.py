"""What the commands that translate much text in chunks share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from manyway.cli import flags, output

if TYPE_CHECKING:
    from manyway.workflows.chunks import Chunks, Work


def workers(
    workers: Annotated[int | None, Option(metavar="N", help="Default: as many as the cluster holds.")] = None,
    threads: Annotated[
        int | None, Option(metavar="N", help="CPUs for each worker. Default: 1 on a cluster.")
    ] = None,
    chunk_lines: Annotated[int, Option(metavar="N", help="Lines in each unit of work.")] = 5000,
) -> None:
    """A group of flags."""


def work_in(context: Context, **options: Any) -> "Work":
    """From a command's flags."""
    from manyway.workflows.chunks import Work

    return Work.parse(
        {
            "profile": flags.profile_in(context),
            "options": flags.options_in(context) | options,
            "engine": flags.engine_in(context),
            "workers": context.params["workers"],
            "chunk_lines": context.params["chunk_lines"],
        }
    )


def where_it_pays(chunks: "Chunks", names: list[str]) -> Iterator[int]:
    """Over Ray if there is a cluster or `--workers`, else in this process; with a progress bar."""
    from manyway.cluster.bulk import over_cluster
    from manyway.cluster.embedded import has_cluster
    from manyway.workflows.chunks import in_turn

    spread = over_cluster if chunks.work.workers or has_cluster() else in_turn
    with output.progress("chunks") as update:
        for done, warned in enumerate(spread(chunks, names), 1):
            update(done, len(names))
            yield warned
