"""One trial, as the process that runs it sees it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from manyway import storage
from manyway.train import metrics
from manyway.train.checkpoint import Checkpoints
from manyway.train.settings import Run
from manyway.workflows.exam import Answers, Exam
from manyway.workflows.plan import bundle_of
from manyway.workflows.sweep.trials import Judging


def answers_of(run_dir: str) -> str:
    return storage.join(run_dir, "answers")


@dataclass(frozen=True, repr=False)
class Task:
    run: Run
    exam: str
    judging: Judging
    halt: int | None
    """The validation at which it ends for now, if it does."""

    def interim(self) -> list[float]:
        """A score for each validation that a checkpoint has secured. Higher is better."""
        steps = Checkpoints(self.run.run_dir).steps()
        if not steps:
            return []
        rows = map(json.loads, storage.read(storage.join(self.run.run_dir, metrics.FILE)).split(b"\n")[:-1])
        return self.scores(row for row in rows if row["step"] <= steps[-1])

    def scores(self, rows: Iterable[metrics.Row]) -> list[float]:
        measure = self.run.settings.select_by
        sign = -1 if measure == "loss" else 1
        validations = (row["validation"]["directions"] for row in rows if "validation" in row)
        return [
            self.judging.score({name: sign * each[name][measure] for name in each}) for each in validations
        ]

    def has_halted(self) -> bool:
        return self.halt is not None and len(self.interim()) >= self.halt

    def sit_exam(self) -> None:
        run_dir, exam = self.run.run_dir, storage.read_manifest(self.exam, Exam)
        storage.write_manifest(answers_of(run_dir), exam.sit(bundle_of(run_dir), self.run.settings.device))

    def answers(self) -> Answers | None:
        folder = answers_of(self.run.run_dir)
        return storage.read_manifest(folder, Answers) if storage.is_published(folder) else None
