"""What the controls show: the scores, the parts of the gain, and the same in words."""

from dataclasses import dataclass
from typing import Literal, Self

from manyway.bundle.manifest import Manifest
from manyway.evaluate.bootstrap import LEVEL, Difference, paired_bootstrap
from manyway.evaluate.faults import off_target_rate
from manyway.evaluate.metrics import Statistics
from manyway.spec.base import Spec
from manyway.workflows.controls.runs import Arm, Experiment
from manyway.workflows.load import open_planner

ARMS: dict[Arm, str] = {
    "same-passes": "Bilingual, as many passes",
    "scrambled": "Helpers scrambled",
    "same-budget": "Bilingual, same budget",
    "multilingual": "Multilingual",
}


class Model(Spec):
    chrf: float
    bleu: float
    off_target: float | None
    passes: float
    flops: float
    pieces: int
    dropout: float
    share_kept: float
    """How far into its budget the published checkpoint is."""


@dataclass(frozen=True)
class Effect:
    name: str
    of: Arm
    over: Arm
    chrf: Difference

    @property
    def sign(self) -> int:
        """0 if the sentences cannot tell it from nothing."""
        return 0 if self.chrf.p >= LEVEL else 1 if self.chrf.difference > 0 else -1


class Effects(Spec):
    gain: Effect
    transfer: Effect
    """Over the better of the two controls with as many passes, so scrambled text that harms adds nothing."""
    extra_data: Effect
    more_training: Effect
    at_equal_budget: Effect

    @classmethod
    def of(cls, counts: dict[Arm, Statistics]) -> Self:
        def effect(name: str, of: Arm, over: Arm) -> Effect:
            return Effect(name, of, over, paired_bootstrap({"": counts[over]}, {"": counts[of]})["chrf"])

        extra_data = effect("Any extra data", "scrambled", "same-passes")
        stronger: Arm = "scrambled" if extra_data.chrf.difference > 0 else "same-passes"
        return cls(
            gain=effect("The whole gain", "multilingual", "same-passes"),
            transfer=effect("Transfer", "multilingual", stronger),
            extra_data=extra_data,
            more_training=effect("More training", "same-budget", "same-passes"),
            at_equal_budget=effect("Gain at equal budget", "multilingual", "same-budget"),
        )

    def each(self) -> list[Effect]:
        return [effect for _, effect in self]

    def in_words(self, direction: str, helpers: str) -> list[str]:
        gain, transfer, extra, even = self.gain, self.transfer, self.extra_data, self.at_equal_budget
        baseline = "a bilingual model that saw its pairs as often"
        whole = {
            1: f"{direction} gains {gain.chrf} chrF from {helpers}, over {baseline}.",
            0: f"{direction} gains nothing clear from {helpers}, over {baseline}: {gain.chrf} chrF.",
            -1: f"{direction} is worse with {helpers} than in {baseline}: {gain.chrf} chrF.",
        }
        share = f" ({transfer.chrf.difference / gain.chrf.difference:.0%} of it)" if gain.sign > 0 else ""
        cause = {
            1: f"Transfer, which needs the helpers' real text, accounts for {transfer.chrf}{share}.",
            0: f"No transfer is shown: beside the better control with as many passes, it is {transfer.chrf}.",
            -1: f"There is no transfer: the helpers' real text interferes, {transfer.chrf}.",
        }
        any_data = {
            1: f"Any extra data would have given {extra.chrf}: scrambled helpers did.",
            0: f"Extra data as such made no clear difference: scrambled helpers gave {extra.chrf}.",
            -1: f"Extra data as such gave nothing: scrambled helpers did harm, {extra.chrf}.",
        }
        worth = {
            1: f"the helpers are worth their cost: the multilingual model is ahead, by {even.chrf}.",
            0: f"neither is clearly better: the multilingual model differs by {even.chrf}.",
            -1: f"the bilingual model is the better choice: the multilingual one differs by {even.chrf}.",
        }
        return [
            whole[gain.sign],
            cause[transfer.sign],
            any_data[extra.sign],
            f"Spending the whole budget on {direction} alone would have given {self.more_training.chrf}.",
            f"At equal budget, {worth[even.sign]}",
        ]


class Findings(Spec):
    format: Literal["manyway controls"] = "manyway controls"
    version: Literal[1] = 1
    direction: str
    helpers: tuple[str, ...]
    training_pairs: int
    split: str
    sentences: int
    models: dict[Arm, Model]
    effects: Effects

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        exam, name = experiment.exam, experiment.direction
        questions, detector = exam.directions[name], open_planner(experiment.bundles["multilingual"]).detector
        counts, models = {}, {}
        for arm in ARMS:
            manifest, answers = Manifest.read(experiment.bundles[arm]), exam.sit(experiment.bundles[arm])
            counts[arm], origin = exam.statistics(answers, [name])[name], manifest.origin
            outputs = answers.outputs[name]
            models[arm] = Model(
                chrf=counts[arm].scores["chrf"],
                bleu=counts[arm].scores["bleu"],
                off_target=off_target_rate(outputs, questions.references, name.split(":")[1], detector),
                passes=experiment.passes[arm],
                flops=origin["flops"],
                pieces=manifest.architecture.vocabulary_size,
                dropout=origin["recipe"]["model.dropout"],
                share_kept=max(origin["checkpoints"]) / origin["steps"],
            )
        return cls(
            direction=name,
            helpers=experiment.helpers,
            training_pairs=questions.training_pairs,
            split=exam.split,
            sentences=len(questions.rows),
            models=models,
            effects=Effects.of(counts),
        )

    def in_words(self) -> list[str]:
        few = len(self.helpers) <= 8
        helpers = ", ".join(self.helpers) if few else f"{len(self.helpers)} other languages"
        return self.effects.in_words(self.direction, helpers)

    def caveat(self) -> str:
        said = (
            f"Intervals are 95%, from a paired bootstrap of {self.sentences:,} {self.split} sentences. They "
            "do not cover the training seed: repeat with another train.seed before trusting a small effect."
        )
        flattered = " These sentences also chose each model's checkpoint; give data.test to avoid that."
        return said + flattered * (self.split == "dev")

    def table(self) -> tuple[list[str], list[list[str]]]:
        headings = ["model", "chrF", "BLEU", "off target", "passes", "FLOPs", "pieces", "dropout", "best at"]
        rows = [
            [
                *(ARMS[arm], f"{each.chrf:.2f}", f"{each.bleu:.2f}"),
                "" if each.off_target is None else f"{each.off_target:.1%}",
                *(f"{each.passes:.1f}", f"{each.flops:.2e}", f"{each.pieces:,}"),
                *(f"{each.dropout:g}", f"{each.share_kept:.0%}"),
            ]
            for arm, each in self.models.items()
        ]
        return headings, rows
