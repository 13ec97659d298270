"""A fixed set of held-out sentences, on which several models are judged alike."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import Literal, Self

import numpy as np

from manyway import languages
from manyway.data.prepared import Prepared, Split
from manyway.errors import UserError
from manyway.evaluate.metrics import Scorer, Statistics, chrf
from manyway.spec.base import Spec
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.translate.translator import Translator
from manyway.workflows.load import open_backend, open_planner

_WARM_UP = 8


class Questions(Spec):
    """Of one direction."""

    training_pairs: int
    rows: list[int]
    """Of the held-out table, which directions may share."""
    sources: list[str]
    references: list[str]


class Answers(Spec):
    """One model's translations."""

    format: Literal["manyway answers"] = "manyway answers"
    version: Literal[1] = 1
    outputs: dict[str, list[str]]
    chrf: dict[str, float]
    speed: float
    """Characters written a second, by one core or one GPU."""


class Exam(Spec):
    format: Literal["manyway exam"] = "manyway exam"
    version: Literal[1] = 1
    split: Split
    directions: dict[str, Questions]
    """Under names such as `en:de`."""

    @classmethod
    def of(cls, data: Prepared, split: Split, patterns: Sequence[str], sentences: int | None = None) -> Self:
        """The trained directions that have such data, each with an equal share of `sentences`."""
        sizes, table = data.sizes, data.held_out[split]
        wanted = [each for each in languages.expand_directions(patterns, data.languages) if each in sizes]
        texts = {tag: table[tag].to_pylist() for tag in {tag for each in wanted for tag in each}}
        present = {tag: np.array([bool(text) for text in column], bool) for tag, column in texts.items()}
        found = {}
        for source, target in wanted:
            rows = np.flatnonzero(present[source] & present[target])
            count = min(len(rows), max(2, sentences // len(wanted))) if sentences else len(rows)
            if picks := [int(rows[place * len(rows) // count]) for place in range(count)]:
                found[f"{source}:{target}"] = Questions(
                    training_pairs=sizes[source, target],
                    rows=picks,
                    sources=[texts[source][row] for row in picks],
                    references=[texts[target][row] for row in picks],
                )
        if not found:
            raise UserError(f"no direction of {', '.join(patterns)} has both training and {split} data")
        return cls(split=split, directions=found)

    def sit(self, bundle: str, device: str = "cpu") -> Answers:
        """Translate with the default search. On a CPU the speed is by processor time, whatever the load."""
        on_cpu = device == "cpu"
        clock = time.process_time if on_cpu else time.perf_counter
        spec = EngineSpec.parse(
            {"precision": "int8" if on_cpu else None, "threads": 1, "shortlist": False, "device": device}
        )
        with closing(open_backend(Profile.of(bundle), spec)) as backend:
            translator = Translator(open_planner(bundle, cache=0), backend)

            def translate(name: str, count: int | None = None) -> list[str]:
                source, target = name.split(":")
                texts = self.directions[name].sources[:count]
                return [each.text for each in translator.translate(texts, target, source, route="direct")]

            translate(next(iter(self.directions)), _WARM_UP)
            started = clock()
            outputs = {name: translate(name) for name in self.directions}
            seconds = clock() - started
        return Answers(
            outputs=outputs,
            chrf={name: chrf(outputs[name], each.references) for name, each in self.directions.items()},
            speed=sum(len(text) for texts in outputs.values() for text in texts) / max(seconds, 1e-3),
        )

    def statistics(self, answers: Answers, names: Sequence[str]) -> dict[str, Statistics]:
        """For the bootstrap."""
        return {
            name: Scorer(name.split(":")[1]).statistics(
                answers.outputs[name], each.references, rows=each.rows
            )
            for name in names
            for each in [self.directions[name]]
        }
