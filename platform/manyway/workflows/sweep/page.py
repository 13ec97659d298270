"""A sweep's report, as one page."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from markupsafe import Markup
from matplotlib.figure import Figure

from manyway.evaluate.pages import html
from manyway.evaluate.pages.plots import drawing, inline, svg
from manyway.workflows.sweep import plots
from manyway.workflows.sweep.space import describe, show
from manyway.workflows.sweep.standings import Standings
from manyway.workflows.sweep.trials import Trial

_MOST_KEYS, _MOST_DIRECTIONS, _MOST_TRIALS = 8, 200, 24
_COLUMNS = (
    "Scores are chrF: of all directions, of each tier by training pairs, and of the worst direction. "
    "Seconds are those in training steps, plus all others."
)
_JUDGES = {
    "macro": "the mean of all directions",
    "low": "the mean of the low-resource directions",
    "worst": "the worst direction",
}


def render(standings: Standings) -> tuple[str, dict[str, str]]:
    """The page, and each of its plots as an SVG file under its name."""
    sweep, files = standings.sweep, {}

    def plot(name: str, draw: Callable[[Figure, Standings], None], height: float = 3.4) -> Markup:
        with drawing(9, height) as figure:
            draw(figure, standings)
            files[name] = svg(figure)
            return inline(figure)

    if sweep.spec.scheduler == "pbt":
        by_key = [html.section("The population's temperatures", plot("temperatures", plots.temperatures))]
    else:
        by_key = [
            html.section(f"Quality against {key}", plot(key, partial(plots.tiers, key=key), 3.8))
            for key in standings.keys[:_MOST_KEYS]
        ]
    sentences = sum(len(each.rows) for each in sweep.exam.directions.values())
    document = html.page(
        "Sweep",
        _summary(standings),
        html.section("Trials", _trials(standings), html.note(_COLUMNS), *_failures(standings)),
        *by_key,
        html.section(
            "Quality against size and speed",
            plot("pareto", plots.fronts),
            html.note(
                "No other trial is both better and smaller, or better and faster, than one on the front. "
                "Speed is at beam 4 on one core in int8, or on one GPU: the median for that model size."
            ),
        ),
        html.section("During training", plot("curves", plots.curves)),
        html.section("Directions", *_directions(standings)),
        subtitle=f"{sweep.base.run_dir}: judged by chrF on {sentences:,} dev sentences "
        f"in {len(sweep.exam.directions):,} directions, taking {_JUDGES[sweep.spec.judge]}.",
    )
    return document, files


def _summary(standings: Standings) -> Markup:
    sweep, best = standings.sweep, standings.best
    train, statuses = sweep.base.train, Counter(each.status for each in standings.trials)
    budget = f"{train.flops:.3g} FLOPs" if train.flops else f"{train.tokens:,} target tokens"
    spent = sum(each.cost.flops for each in sweep.trials)
    figures = [
        (f"Best: trial {best.number}", f"{sweep.score(best):.2f} chrF", describe(best.values)),
        ("Trials", len(sweep.trials), ", ".join(f"{count} {status}" for status, count in statuses.items())),
        ("FLOPs spent", f"{spent:.3g}", f"{budget} for each model"),
    ]
    return html.tag(
        "section",
        html.cards(figures),
        html.tag("p", standings.verdict()),
        html.note(
            "The best of several dev scores flatters its model: report that model on a test set. "
            "Intervals are 95%, from a paired bootstrap, and the verdict allows for their number. "
            "They cover the choice of sentences, not the training seed; sweep train.seed to see that."
        ),
    )


def _trials(standings: Standings) -> Markup:
    keys, measures = standings.keys, ["macro", *standings.sweep.judging.tiers, "worst"]

    def cells(trial: Trial) -> list[object]:
        row, behind = standings.row(trial), standings.behind.get(trial.number)
        after = f" at {len(trial.interim)}" * (trial.status in ("stopped", "handed on"))
        return [
            trial.number,
            trial.status + after,
            *(show(row[key]) for key in keys),
            *(f"{row[name]:.2f}" if trial.chrf else "" for name in measures),
            behind or "",
            f"{trial.parameters / 1e6:.2f}M" if trial.parameters else "",
            f"{trial.cost.tokens / 1e6:.2f}M",
            f"{row['step_seconds']:.0f} + {row['other_seconds']:.0f}",
        ]

    costs = ["against the best", "weights", "tokens", "seconds"]
    stacked = (Markup(".<br>").join(key.split(".")) for key in keys)
    return html.table(["trial", "status", *stacked, *measures, *costs], map(cells, standings.trials), 2)


def _failures(standings: Standings) -> list[Markup]:
    return [
        html.warning(f"Trial {each.number} failed: {each.error}") for each in standings.trials if each.error
    ]


def _directions(standings: Standings) -> list[Markup]:
    sweep, shown = standings.sweep, standings.finished[:_MOST_TRIALS]
    questions = sweep.exam.directions
    tier_of = {name: tier for tier, names in sweep.judging.tiers.items() for name in names}
    names = sorted(questions, key=lambda name: -questions[name].training_pairs)
    names = names[:: -(-len(names) // _MOST_DIRECTIONS)]
    rows = (
        [
            *(name, tier_of[name], f"{questions[name].training_pairs:,}", len(questions[name].rows)),
            *(f"{each.chrf[name]:.1f}" for each in shown),
        ]
        for name in names
    )
    headings = ["direction", "tier", "training pairs", "dev", *(f"#{each.number}" for each in shown)]
    sample = f" These are {len(names)} of {len(questions):,}, at even steps." * (len(names) < len(questions))
    return [html.note(f"chrF of the finished trials, the best first.{sample}"), html.table(headings, rows, 2)]
