"""Two systems on one test set: a paired test for each direction, and for their mean."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from rich.table import Table

from manyway.evaluate.bootstrap import LEVEL, Difference, Estimate, holm
from manyway.evaluate.cautions import few_sentences, mixed_forms
from manyway.evaluate.metrics import METRICS, Scorer, score_counts
from manyway.evaluate.provenance import Provenance, unfairness
from manyway.evaluate.report import LISTED_DIRECTIONS, SELECTED_DIRECTIONS, terminal_table
from manyway.evaluate.suite import Case, Sample, Suite, samples_for_each

VERSION = 1
SEED_CAUTION = (
    "The tests cover the choice of test sentences, not the luck of a training run: "
    "two seeds of one recipe can also differ."
)

Verdict = Literal["B better", "A better", "unclear", "identical"]


@dataclass(frozen=True)
class Contrast:
    """In one direction, or in the mean over all."""

    differences: dict[str, Difference]
    corrected: dict[str, float]
    """For each metric, p after Holm's correction for the number of directions. The mean needs none."""
    sentences: int
    changed: int
    """The sentences whose outputs differ."""
    samples: Sequence[Sample] = ()
    signatures: dict[str, str] | None = None

    def verdict(self, metric: str = "chrf") -> Verdict:
        if self.corrected[metric] >= LEVEL:
            return "unclear" if self.changed else "identical"
        return "B better" if self.differences[metric].difference > 0 else "A better"

    def as_json(self) -> dict[str, Any]:
        tests = {
            metric: asdict(found) | {"corrected_p": self.corrected[metric], "verdict": self.verdict(metric)}
            for metric, found in self.differences.items()
        }
        signatures = {"signatures": self.signatures} if self.signatures else {}
        return tests | {"sentences": self.sentences, "changed": self.changed} | signatures


@dataclass(frozen=True)
class Comparison:
    a: Provenance
    b: Provenance
    test_set: str
    directions: dict[str, Contrast]
    macro: Contrast
    warnings: list[str]

    @property
    def verdicts(self) -> Counter[Verdict]:
        """How many directions have each, by chrF."""
        return Counter(contrast.verdict() for contrast in self.directions.values())

    def conclusion(self) -> str:
        chrf, verdict, counts = self.macro.differences["chrf"], self.macro.verdict(), self.verdicts
        if verdict == "identical":
            return "A and B gave the same output for every sentence."
        opening = "No clear difference" if verdict == "unclear" else verdict.replace(" ", " is ")
        mean = f"{opening}: B minus A is {chrf} chrF, p {p_value(chrf.p, '= ')}."
        if len(self.directions) == 1:
            return mean
        return (
            f"{mean} Of {len(self.directions):,} directions, B is better in {counts['B better']:,} "
            f"and A in {counts['A better']:,}."
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "a": self.a.model_dump(mode="json"),
            "b": self.b.model_dump(mode="json"),
            "test_set": self.test_set,
            "directions": {name: contrast.as_json() for name, contrast in self.directions.items()},
            "macro": self.macro.as_json(),
            "warnings": self.warnings,
        }

    def table(self) -> Table:
        headings = ["chrF A", "chrF B", "B − A [95%]", "Holm's p", "verdict", "BLEU\nB − A", "Holm's p"]
        table = terminal_table(["direction"], headings)
        rows = list(self.directions.items())
        if len(rows) > LISTED_DIRECTIONS:
            half = SELECTED_DIRECTIONS // 2
            table.title = f"B's {half} worst and {half} best of {len(rows):,} directions"
            rows.sort(key=lambda item: item[1].differences["chrf"].difference)
            del rows[half:-half]
        for name, contrast in rows:
            table.add_row(name, *_cells(contrast))
        table.add_section()
        table.add_row("macro", *_cells(self.macro), style="bold")
        return table


class _Tested(NamedTuple):
    differences: dict[str, Difference]
    sentences: int
    changed: int
    samples: list[Sample]
    signatures: dict[str, str]


class Comparing:
    """Takes a direction at a time, as `Scoring` does."""

    def __init__(self, suite: Suite, directions: int, tokeniser: str | None) -> None:
        self._suite, self._samples = suite, samples_for_each(directions)
        self._scorer = lru_cache(1)(lambda target: Scorer(target, tokeniser))
        self._tested: dict[str, _Tested] = {}
        self._mixed: list[str] = []
        self._sums: tuple[Estimate, Estimate] | None = None

    def add(self, case: Case, outputs_a: Sequence[str], outputs_b: Sequence[str]) -> None:
        scorer = self._scorer(case.direction[1])
        a, b = case.count(scorer, outputs_a), case.count(scorer, outputs_b)
        first, second = Estimate.pair(a, b, self._suite.size)
        self._sums = (self._sums[0] + first, self._sums[1] + second) if self._sums else (first, second)
        if case.mixes_forms(outputs_a) or case.mixes_forms(outputs_b):
            self._mixed.append(case.name)
        gains = score_counts("chrf", b.counts) - score_counts("chrf", a.counts)
        largest = np.argsort(-np.abs(gains), kind="stable")[: self._samples]
        self._tested[case.name] = _Tested(
            Difference.between(first, second),
            len(case.rows),
            sum(one != other for one, other in zip(outputs_a, outputs_b, strict=True)),
            [case.sample(index, (outputs_a, a), (outputs_b, b)) for index in largest if gains[index]],
            scorer.signatures(len(case.references)),
        )

    def comparison(self, a: Provenance, b: Provenance, warnings: Iterable[str] = ()) -> Comparison:
        assert self._sums
        names = sorted(self._tested, key=lambda name: name.split(":"))
        tested = [self._tested[name] for name in names]
        corrected = zip(
            *(holm([each.differences[metric].p for each in tested]) for metric in METRICS), strict=True
        )
        directions = {
            name: Contrast(corrected=dict(zip(METRICS, p_values, strict=True)), **each._asdict())
            for name, each, p_values in zip(names, tested, corrected, strict=True)
        }
        means = Difference.between(*self._sums)
        macro = Contrast(
            means,
            {metric: found.p for metric, found in means.items()},
            sum(each.sentences for each in tested),
            sum(each.changed for each in tested),
        )
        sizes = {name: contrast.sentences for name, contrast in directions.items()}
        warnings = [*unfairness(a, b), *warnings, *mixed_forms(self._mixed), *few_sentences(sizes)]
        return Comparison(a, b, self._suite.name, directions, macro, warnings)


def p_value(p: float, equals: str = "") -> str:
    return "< 0.001" if p < 0.001 else f"{equals}{p:.3f}"


def _cells(contrast: Contrast) -> list[str]:
    chrf, bleu = contrast.differences["chrf"], contrast.differences["bleu"]
    return [
        f"{chrf.a:.1f}",
        f"{chrf.b:.1f}",
        str(chrf),
        p_value(contrast.corrected["chrf"]),
        contrast.verdict(),
        f"{bleu.difference:+.2f}",
        p_value(contrast.corrected["bleu"]),
    ]
