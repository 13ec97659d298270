"""What to try next. It depends only on the seed and the trials so far, so a resumed sweep needs no more."""

import itertools
import random
from collections.abc import Callable, Sequence
from typing import Any

from manyway.spec.tuning import TuneSpec
from manyway.workflows.sweep.space import Space, Span
from manyway.workflows.sweep.trials import Trial

_DEFAULT_TRIALS = 16
_DRAWS = 200
"""For a point that has not been tried. After the first few, they are random ones."""
_INFORMED_DRAWS = 5
_RANDOM_STARTS = 5


def planned_trials(spec: TuneSpec, space: Space) -> int:
    return int(min(spec.trials or (space.size if spec.search == "grid" else _DEFAULT_TRIALS), space.size))


def next_point(
    spec: TuneSpec, space: Space, trials: Sequence[Trial], score: Callable[[Trial], float]
) -> dict[str, float] | None:
    """None when there is nothing left to try."""
    if len(trials) >= planned_trials(spec, space):
        return None
    if spec.search == "grid":
        return _grid(space, spec.seed)[len(trials)]
    import optuna  # takes a moment

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seed, axes = random.Random(f"{spec.seed} {len(trials)}").getrandbits(32), _distributions(space)
    blind = informed = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    if spec.search == "optuna":
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_STARTS)
        informed = optuna.create_study(sampler=sampler, direction="maximize")
        informed.add_trials([_told(trial, axes, score) for trial in trials if trial.status != "open"])
    tried = [trial.point for trial in trials]
    draws = ((informed if draw < _INFORMED_DRAWS else blind).ask(axes).params for draw in range(_DRAWS))
    return next((point for point in draws if point not in tried), None)


def _grid(space: Space, seed: int) -> list[dict[str, float]]:
    """Shuffled, because ASHA would promote trial after trial of a rising list."""
    places = (range(len(axis)) for axis in space.axes.values() if isinstance(axis, list))
    points = list(itertools.product(*places))
    random.Random(seed).shuffle(points)
    return [dict(zip(space.axes, point, strict=True)) for point in points]


def _distributions(space: Space) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def of(axis: list[Any] | Span) -> Any:
        if isinstance(axis, list):
            return CategoricalDistribution(range(len(axis)))
        if axis.is_whole:
            return IntDistribution(int(axis.low), int(axis.high), axis.log, int(axis.step or 1))
        return FloatDistribution(axis.low, axis.high, axis.log, axis.step)

    return {name: of(axis) for name, axis in space.axes.items()}


def _told(trial: Trial, axes: dict[str, Any], score: Callable[[Trial], float]) -> Any:
    """A failed trial counts as one stopped at once. Optuna would ignore it, and go on proposing its like."""
    from optuna.trial import TrialState, create_trial

    params = {name: axes[name].to_external_repr(value) for name, value in trial.point.items()}
    if trial.status == "finished":
        return create_trial(params=params, distributions=axes, value=score(trial))
    interim = dict(enumerate(trial.interim if trial.status == "stopped" else ()))
    return create_trial(
        state=TrialState.PRUNED, params=params, distributions=axes, intermediate_values=interim
    )
