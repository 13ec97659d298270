"""A sweep's folder, and the order of its work. Whoever runs the trials calls `begin` and `end`."""

import json
from collections import deque
from dataclasses import replace
from typing import Any, Literal

import xxhash

from manyway import storage
from manyway.data.prepared import Prepared
from manyway.data.spreading import Spread, in_turn
from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.spec.recipe import Recipe
from manyway.spec.training import RESUMABLE
from manyway.train import cost
from manyway.train.checkpoint import Checkpoints, Position
from manyway.train.settings import Hardware
from manyway.workflows.exam import Exam
from manyway.workflows.plan import plan_run
from manyway.workflows.prepare import prepare_recipe
from manyway.workflows.sweep import fairness, population, search
from manyway.workflows.sweep.halving import Halving
from manyway.workflows.sweep.space import BUDGET, WEIGHTS, Space, Values, shaping_data
from manyway.workflows.sweep.task import Task
from manyway.workflows.sweep.trials import Cost, Judging, Trial

TABLE, BEST_RECIPE, PAGE, PLOTS = "trials.csv", "best.yaml", "report.html", "plots"
_LEFT = ("model", "dev", "trials", TABLE, BEST_RECIPE, PAGE, PLOTS)
"""What a sweep writes in its folder, beside prepared corpora."""
_SHAPES_RESULTS = (*BUDGET, "train.patience", "train.validations", "train.average", "train.average_of")
_MAY_CHANGE = (RESUMABLE - set(_SHAPES_RESULTS)) | {"tune.concurrent"}


class SweepManifest(Spec):
    format: Literal["manyway sweep"] = "manyway sweep"
    version: Literal[1] = 1
    recipe: dict[str, Any]
    """The dotted keys that may not change. Preparation watches over `data`."""


class Sweep:
    def __init__(self, recipe: Recipe, spread: Spread = in_turn) -> None:
        """Start one, or take up the one in `run_dir`, whose failed trials get another try."""
        self.spec, self.folder = recipe.tune, storage.absolute(recipe.run_dir)
        self.space = Space.of(recipe)
        fairness.refuse_unequal_trials(recipe, self.space)
        self.base, self._corpora = recipe, dict[str, Prepared]()
        manifest = self._checked_manifest()
        reference = self._with_data(shaping_data(self.space.first, WEIGHTS))
        data = self.corpus(reference, spread)
        self._exam_folder = storage.join(self.folder, "dev")
        self.exam = Exam.of(data, "dev", fairness.judged_directions(recipe), self.spec.sentences)
        self.judging = Judging.of(self.spec.judge, self.exam)
        self.base = recipe.with_values(fairness.common_values(reference, self.space, data))
        storage.write_manifest(self._exam_folder, self.exam)
        storage.write_manifest(self.folder, manifest)
        self.trials = self._read_trials()
        latest = self.trials[-1].generation if self.trials else None
        self._waiting = deque(
            each for each in self.trials if each.status in ("open", "failed") and each.generation == latest
        )
        for trial in self._waiting:
            trial.status, trial.error = "open", ""

    @property
    def width(self) -> int:
        """The most trials that could run at once."""
        return search.planned_trials(self.spec, self.space)

    def folder_of(self, number: int) -> str:
        return storage.join(self.folder, "trials", f"{number:03}")

    def score(self, trial: Trial) -> float:
        return self.judging.score(trial.chrf)

    def recipe_of(self, trial: Trial) -> Recipe:
        values = dict(trial.values)
        if schedule := values.get(population.TEMPERATURES):
            values[population.TEMPERATURES] = schedule + schedule[-1:] * (self._generations - len(schedule))
        return self._with_data(values)

    def corpus(self, recipe: Recipe, spread: Spread = in_turn) -> Prepared:
        """Preparation also checks the mixture's weights and the augmentations against the corpus."""
        key = recipe.model_dump_json(include={"data_dir": True, "augment": True, "mixture": {"weights"}})
        if key not in self._corpora:
            self._corpora[key] = prepare_recipe(recipe, spread)
        return self._corpora[key]

    def has_work(self) -> bool:
        return bool(self._waiting or self._propose())

    def next_trial(self) -> Trial | None:
        """None if the search is over, or must wait for the trials that are open."""
        if self._waiting:
            return self._waiting.popleft()
        if trial := self._propose():
            trial.number = trial.number or len(self.trials) + 1
            self.trials[trial.number - 1 : trial.number] = [trial]
            self._save(trial)
            for grandparent in self._generation((trial.generation or 0) - 2):
                storage.remove(storage.join(self.folder_of(grandparent.number), "checkpoints"))
        return trial

    def begin(self, trial: Trial, hardware: Hardware) -> Task:
        """Raises `UserError` if its settings do not go together."""
        recipe, folder = self.recipe_of(trial), self.folder_of(trial.number)
        data = self.corpus(recipe)
        trained = set(map(":".join, data.directions))
        if lacking := [name for name in self.exam.directions if name not in trained]:
            raise UserError(f"it does not train {lacking[0]}, on which trials are judged (tune.directions)")
        # Planned in the sweep's folder, so that it takes no settings from a parent's checkpoint.
        run = replace(plan_run(recipe, data, hardware), run_dir=folder, calibrates=False)
        if trial.parent:
            population.hand_on(self.folder_of(trial.parent), folder)
        halt = None if trial.generation == self._generations else trial.generation or trial.halt
        return Task(run, self._exam_folder, self.judging, halt)

    def end(self, trial: Trial, task: Task | None, seconds: float = 0, error: str = "") -> None:
        """Record what the trial's folder shows."""
        trial.seconds += seconds
        if task:
            self._read_results(trial, task)
        if trial.chrf:
            trial.status = "finished"
        elif error:
            trial.status, trial.error = "failed", error
        elif task and task.has_halted():
            trial.status = "handed on" if trial.generation else "stopped"
        self._save(trial)

    @property
    def _generations(self) -> int:
        return self.base.train.validations

    def _propose(self) -> Trial | None:
        if self.spec.scheduler == "pbt":
            return self._next_member()
        halving = Halving(self.base.train.validations, self.spec.reduction)
        is_asha = self.spec.scheduler == "asha"
        if is_asha and (promoted := halving.promotion(self.trials)):
            return promoted
        if point := self._next_point():
            return Trial(
                point=point, values=self.space.values_at(point), halt=halving.rungs[0] if is_asha else None
            )
        return halving.last_promotion(self.trials) if is_asha else None

    def _next_point(self) -> dict[str, float] | None:
        return search.next_point(self.spec, self.space, self.trials, self.score)

    def _next_member(self) -> Trial | None:
        if point := self._next_point():
            return population.founder(self.space, point)
        latest = self.trials[-1].generation or 1
        before, members = self._generation(latest - 1), self._generation(latest)
        if due := population.successors(self.spec, self.space, before)[len(members) :]:
            return due[0]
        if any(each.status == "open" for each in members):
            return None
        return next(iter(population.successors(self.spec, self.space, members)), None)

    def _generation(self, number: int) -> list[Trial]:
        return [each for each in self.trials if each.generation == number]

    def _read_results(self, trial: Trial, task: Task) -> None:
        shape = task.run.identity.choices.architecture
        now, start = _position(task.run.run_dir), Position()
        if trial.parent:
            start = _position(self.folder_of(trial.parent))
        tokens = now.target_tokens - start.target_tokens
        trial.cost = Cost(
            tokens=tokens,
            flops=tokens * cost.flops_per_token(shape),
            step_seconds=now.seconds - start.seconds,
        )
        trial.interim, trial.parameters = task.interim(), cost.parameters(shape)
        if answers := task.answers():
            trial.chrf, trial.speed = answers.chrf, answers.speed

    def _with_data(self, values: Values) -> Recipe:
        """Trials that would prepare the same corpus share one."""
        folder = self.base.prepared
        if shaping := shaping_data(values, WEIGHTS):
            shaping[WEIGHTS] = bool(shaping.get(WEIGHTS))  # any weights keep the corpora in their order
            digest = xxhash.xxh32_hexdigest(json.dumps(shaping, sort_keys=True).encode())
            folder = storage.join(self.base.run_dir, f"data-{digest}")
        return self.base.with_values(values | {"data_dir": folder})

    def _checked_manifest(self) -> SweepManifest:
        free = _MAY_CHANGE | (set() if self.spec.scheduler == "pbt" else {"tune.trials"})
        sections = Recipe.model_fields.keys() - {"run_dir", "data_dir", "data"}
        dotted = self.base.dotted(*sections)
        dotted["tune.space"] = {name: repr(axis) for name, axis in self.space.axes.items()}
        manifest = SweepManifest(recipe={key: value for key, value in dotted.items() if key not in free})
        is_new = not storage.is_published(self.folder)
        is_taken = is_new and any(storage.exists(storage.join(self.folder, name)) for name in _LEFT)
        if is_taken or Checkpoints(self.folder).steps():
            raise UserError(f"{self.base.run_dir} holds other work than a sweep; choose a new run_dir")
        before = manifest if is_new else storage.read_manifest(self.folder, SweepManifest)
        # A key that is newer than the sweep had its default.
        old = self.base.with_values(dict.fromkeys(sections)).dotted(*sections) | before.recipe
        if changed := [key for key, value in manifest.recipe.items() if old[key] != value]:
            raise UserError(
                f"cannot resume {self.base.run_dir} with another {', '.join(changed)}; choose a new run_dir"
            )
        return manifest

    def _read_trials(self) -> list[Trial]:
        trials: list[Trial] = []
        while storage.is_published(folder := self.folder_of(len(trials) + 1)):
            trials.append(storage.read_manifest(folder, Trial))
        return trials

    def _save(self, trial: Trial) -> None:
        storage.write_manifest(self.folder_of(trial.number), trial)


def _position(run_dir: str) -> Position:
    latest = Checkpoints(run_dir).latest()
    return latest.position if latest else Position()
