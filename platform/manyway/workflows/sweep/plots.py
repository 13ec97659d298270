"""A sweep's plots."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from manyway.evaluate.pages.plots import COLOURS
from manyway.spec.tuning import TEMPERATURE
from manyway.workflows.sweep.population import TEMPERATURES
from manyway.workflows.sweep.space import describe, show
from manyway.workflows.sweep.standings import Standings, pareto_front
from manyway.workflows.sweep.trials import Trial

_GREY = "#9aa8a5"
_MOST_TICKS = 8
_LOG_FROM = 8
"""An axis whose ends are this factor apart is logarithmic."""


def tiers(figure: Figure, standings: Standings, key: str) -> None:
    """Each tier's chrF against one key. A line joins trials that differ in nothing else."""
    sweep, finished = standings.sweep, standings.finished
    values = [each.values.get(key) for each in finished]
    is_numeric = all(type(value) in (int, float) for value in values)
    lines = defaultdict(list)
    for trial in sorted(finished, key=lambda each: [_order(value) for value in each.values.values()]):
        lines[describe({name: value for name, value in trial.values.items() if name != key})].append(trial)
    if is_scatter := len(lines) > len(COLOURS):
        lines = defaultdict(list, {"": finished})
    panels = figure.subplots(1, len(sweep.judging.tiers), squeeze=False)[0]
    for axes, (tier, names) in zip(panels, sweep.judging.tiers.items(), strict=True):
        for label, trials in lines.items():
            places: list[Any] = [
                each.values[key] if is_numeric else show(each.values.get(key)) for each in trials
            ]
            scores = [sweep.judging.measures(each.chrf)[tier] for each in trials]
            axes.plot(places, scores, "o" if is_scatter or not is_numeric else "o-", label=label)
        sizes = [sweep.exam.directions[name].training_pairs for name in names]
        axes.set_title(f"{tier.capitalize()}-resource\n{pair_range(sizes)} pairs", fontsize=10)
        axes.set_xlabel(key)
        if is_numeric:
            _scale(axes, values)
    _same_height(panels)
    panels[0].set_ylabel("dev chrF")
    if len(lines) > 1:
        columns = max(1, 110 // (10 + max(map(len, lines))))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def fronts(figure: Figure, standings: Standings) -> None:
    """The score against size and against speed, with the trials that none beats on both."""
    finished = standings.finished
    scores = [standings.sweep.score(each) for each in finished]
    costs = (
        ("million parameters", [(each.parameters or 0) / 1e6 for each in finished], -1),
        ("thousand characters decoded a second", [standings.speed(each) / 1e3 for each in finished], 1),
    )
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (label, places, sign) in zip(panels, costs, strict=True):
        front = pareto_front([(sign * place, score) for place, score in zip(places, scores, strict=True)])
        axes.plot(places, scores, "o", color=_GREY, label="finished trial")
        best = [places[each] for each in front], [scores[each] for each in front]
        axes.plot(*best, "o--", color=COLOURS[0], label="Pareto front")
        for each in front:
            at = places[each], scores[each]
            axes.annotate(f"#{finished[each].number}", at, (6, 4), textcoords="offset points")
        axes.set_xlabel(label)
        axes.margins(0.12)
        if max(places) >= _LOG_FROM * min(places) > 0:
            axes.set_xscale("log")
    panels[0].set_ylabel(f"{standings.sweep.spec.judge} dev chrF")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)


def curves(figure: Figure, standings: Standings) -> None:
    """What the scheduler saw."""
    sweep, axes = standings.sweep, figure.subplots()
    is_loss = sweep.base.train.select_by == "loss"
    for trial in reversed([each for each in standings.trials if each.interim]):
        marks = range(1, len(trial.interim) + 1)
        scores = [-score if is_loss else score for score in trial.interim]
        axes.plot(marks, scores, ".-", **_style(standings, trial))
        if trial.status in ("stopped", "failed"):
            axes.plot(marks[-1], scores[-1], "x", color=COLOURS[3], label="stopped")
    axes.set(xlabel="validation", ylabel=f"{sweep.spec.judge} dev {'loss' if is_loss else 'chrF'}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(axes)


def temperatures(figure: Figure, standings: Standings) -> None:
    """A population's schedules."""
    axes = figure.subplots()
    for trial in reversed(standings.trials):
        schedule = trial.values[TEMPERATURES]
        axes.plot(range(1, len(schedule) + 1), schedule, "o-", **_style(standings, trial))
    axes.set(xlabel="generation", ylabel=TEMPERATURE, yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(axes)


def pair_range(sizes: Sequence[int]) -> str:
    return " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))


def _style(standings: Standings, trial: Trial) -> dict[str, Any]:
    if trial is standings.best:
        return {"color": COLOURS[0], "linewidth": 2.5, "label": f"trial {trial.number}, the best"}
    return {"color": _GREY, "linewidth": 1, "label": "other trials"}


def _legend(axes: Axes) -> None:
    once = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    axes.legend(once.values(), once.keys())


def _order(value: Any) -> tuple[float, str]:
    return (value, "") if type(value) in (int, float) else (0, show(value))


def _scale(axes: Axes, values: Sequence[Any]) -> None:
    if max(values) >= _LOG_FROM * min(values) > 0:
        axes.set_xscale("log")
    if len(ticks := sorted(set(values))) <= _MOST_TICKS:
        axes.set_xticks(ticks, [show(each) for each in ticks])
        axes.minorticks_off()


def _same_height(panels: Sequence[Axes]) -> None:
    """So that slopes can be compared, though the tiers' levels differ."""
    limits = [axes.get_ylim() for axes in panels]
    height = max(top - bottom for bottom, top in limits)
    for axes, (bottom, top) in zip(panels, limits, strict=True):
        start = max(0, (bottom + top - height) / 2)
        axes.set_ylim(start, start + height)
