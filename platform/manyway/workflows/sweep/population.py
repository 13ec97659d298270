"""Population-based training of the temperature.

Each generation trains from one validation to the next. Then the worst members take the checkpoint of one of
the best, with a temperature near its own. Every stretch is a trial, so a killed sweep resumes like any other.
"""

import random
import shutil
from collections.abc import Sequence

from manyway import storage
from manyway.spec.tuning import TEMPERATURE, TuneSpec
from manyway.train import metrics
from manyway.train.checkpoint import Checkpoints
from manyway.workflows.sweep.space import Space, Span
from manyway.workflows.sweep.trials import Trial

TEMPERATURES = "mixture.temperatures"
_FACTOR = 1.5


def founder(space: Space, point: dict[str, float]) -> Trial:
    return Trial(point=point, values={TEMPERATURES: [space.values_at(point)[TEMPERATURE]]}, generation=1)


def successors(spec: TuneSpec, space: Space, members: Sequence[Trial]) -> list[Trial]:
    """The generation after `members`, which have all ended. Failed ones are replaced too."""
    ranked = sorted(
        (each for each in members if each.status == "handed on"), key=lambda each: -each.interim[-1]
    )
    if not ranked:
        return []
    size = sum(each.status != "finished" for each in members)
    share = max(1, size // spec.reduction)
    survivors = ranked[: max(1, size - share)]
    draw = random.Random(f"{spec.seed} {ranked[0].generation}")
    parents = [draw.choice(ranked[:share]) for _ in range(size - len(survivors))]
    return [
        *(_child(space, each, each.point[TEMPERATURE]) for each in survivors),
        *(_child(space, each, _near(space, each.point[TEMPERATURE], draw)) for each in parents),
    ]


def hand_on(parent: str, child: str) -> None:
    """Copy a run's state, unless the child has come as far."""
    source, copy = Checkpoints(parent), Checkpoints(child)
    if max(copy.steps(), default=0) >= source.steps()[-1]:
        return
    storage.write(storage.join(child, metrics.FILE), storage.read(storage.join(parent, metrics.FILE)))
    for step in source.steps():
        with storage.publish(copy.folder(step)) as draft:
            shutil.copytree(storage.fetch(source.folder(step)), draft, dirs_exist_ok=True)


def _child(space: Space, parent: Trial, place: float) -> Trial:
    point = {TEMPERATURE: place}
    schedule = [*parent.values[TEMPERATURES], space.values_at(point)[TEMPERATURE]]
    return Trial(point=point, values={TEMPERATURES: schedule}, generation=len(schedule), parent=parent.number)


def _near(space: Space, place: float, draw: random.Random) -> float:
    """The next higher or lower temperature of a list, or a factor away within a range."""
    axis = space.axes[TEMPERATURE]
    if isinstance(axis, Span):
        near = [max(place / _FACTOR, axis.low), min(place * _FACTOR, axis.high)]
    else:
        rising = sorted(range(len(axis)), key=lambda each: axis[each][TEMPERATURE])
        rank = rising.index(int(place))
        near = [*rising[max(rank - 1, 0) : rank + 2]]
    return draw.choice([each for each in near if each != place])
