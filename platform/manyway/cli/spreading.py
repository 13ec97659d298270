"""What the commands that translate much text in chunks share."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from manyway.cli import decoding as flags

if TYPE_CHECKING:
    from manyway.spec.recipe import Recipe
    from manyway.workflows.chunks import Chunks, Work

Workers = Annotated[int | None, Option(metavar="N", help="Default: as many as the cluster holds.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPUs for each worker. Default: 1 on a cluster.")]
ChunkLines = Annotated[int, Option(metavar="N", help="Lines in each unit of work.")]


def work_in(context: Context, **options: Any) -> "Work":
    """From a command's flags."""
    from manyway.spec.decoding import EngineSpec
    from manyway.workflows.chunks import Work

    given = context.params
    return Work.parse(
        {
            "profile": flags.profile_in(context),
            "options": flags.options_in(context) | options,
            "engine": {name: given[name] for name in EngineSpec.model_fields if name in given},
            "workers": given["workers"],
            "chunk_lines": given["chunk_lines"],
        }
    )


def where_it_pays(chunks: "Chunks", names: list[str], total: int) -> int:
    """Over Ray if there is a cluster or `--workers`, else in this process; with a progress bar."""
    from manyway.cluster.bulk import over_cluster
    from manyway.cluster.embedded import has_cluster
    from manyway.workflows.chunks import in_turn

    warned, spread = 0, over_cluster if chunks.work.workers or has_cluster() else in_turn
    with flags.progress("chunks") as update:
        for done, count in enumerate(spread(chunks, names) if names else (), total - len(names) + 1):
            warned += count
            update(done, total)
    return warned


def train(recipe: "Recipe") -> str:
    from manyway.cli.progress import TrainingProgress
    from manyway.cluster import train as on_ray

    with TrainingProgress() as progress:
        return on_ray.train(recipe, progress)
