"""A sweep at the terminal: progress on standard error, and the result on standard output."""

from manyway import storage
from manyway.cli.output import print_rows, say
from manyway.train.settings import Hardware
from manyway.workflows.sweep.space import describe, show
from manyway.workflows.sweep.standings import Standings
from manyway.workflows.sweep.sweep import BEST_RECIPE, PAGE, TABLE, Sweep
from manyway.workflows.sweep.trials import Trial


class SweepProgress:
    def started(self, sweep: Sweep, hardware: Hardware, concurrent: int) -> None:
        self._sweep = sweep
        say(
            f"Sweep of {', '.join(sweep.space.keys)}: {sweep.width} settings, {concurrent} at a time, "
            f"each on {hardware.workers} x {hardware.device} ({hardware.threads} threads)"
        )

    def validated(self, trial: Trial, validation: int, score: float) -> None:
        train = self._sweep.base.train
        measure = f"loss {-score:.3f}" if train.select_by == "loss" else f"chrF {score:.2f}"
        say(f"trial {trial.number}, validation {validation} of {train.validations}: dev {measure}")

    def ended(self, trial: Trial) -> None:
        result = f"dev chrF {self._sweep.score(trial):.2f}" if trial.chrf else trial.error
        say(f"trial {trial.number} ({describe(trial.values)}) {trial.status}" + f": {result}" * bool(result))


def print_standings(standings: Standings) -> None:
    sweep, keys = standings.sweep, standings.keys
    measures = ["macro", *sweep.judging.tiers, "worst"]
    rows = (
        [
            *(str(row["trial"]), row["status"], *(show(row[key]) for key in keys)),
            *("" if row[name] is None else f"{row[name]:.2f}" for name in measures),
        ]
        for row in (standings.row(each) for each in standings.trials if each.status != "handed on")
    )
    print_rows(["trial", "status", *keys, *measures], rows)
    print(standings.verdict())
    for name in (PAGE, TABLE, BEST_RECIPE, "model"):
        print(storage.join(sweep.folder, name))
