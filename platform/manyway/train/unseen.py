"""Random online back-translation: pairs in the directions that have no data, written by the model itself."""

import random
from collections.abc import Callable, Sequence

from manyway.data.example import Example
from manyway.languages import Direction
from manyway.spec.decoding import SearchSpec
from manyway.text.codec import Codec
from manyway.train.settings import Run
from manyway.translate.backend import Job

STARTS_AT = 0.5
"""The share of the budget after which the model's translations are worth learning from."""

_GREEDY = SearchSpec(beam=1)


def new_sources(trained: Sequence[Direction]) -> dict[str, list[str]]:
    """For each target, the languages that the model reads and writes, but never paired with it."""
    pairs, (sources, targets) = set(trained), map(set, zip(*trained, strict=True))
    both = sorted(sources & targets)
    return {
        target: [new for new in both if new != target and (new, target) not in pairs] for target in targets
    }


class UnseenDirections:
    def __init__(self, run: Run, trained: Sequence[Direction], codec: Codec) -> None:
        self._codec, self._share = codec, run.settings.online_backtranslation
        self._longest = run.identity.choices.architecture.max_length // 2
        is_altered = (
            codec.spec.term_hints or codec.spec.case or run.augment.joined_sources or run.augment.code_switch
        )
        self._from_source = set() if is_altered else set(trained)
        self._new_sources = new_sources(trained)

    def rewrite(
        self, examples: Sequence[Example], step: int, translate: Callable[[list[Job]], list[str]]
    ) -> list[Example]:
        """`examples`, some with a new source. Which ones depends on the example and the step alone."""
        jobs = {
            index: job
            for index, example in enumerate(examples)
            if (job := self._job(example, step)) is not None
        }
        rewritten = list(examples)
        for (index, job), text in zip(jobs.items(), translate(list(jobs.values())), strict=True):
            example = examples[index]
            source = self._codec.source_side(self._codec.encode(text, job.target, side="source")[0], None)
            if len(source.ids) <= self._longest:
                rewritten[index] = Example(
                    (job.target, example.direction[1]),
                    list(source.ids),
                    example.target,
                    example.tags,
                    source.factors,
                    example.target_factors,
                )
        return rewritten

    def _job(self, example: Example, step: int) -> Job | None:
        (source, target), draw = example.direction, random.Random(hash((step, *example.target)))
        if (
            not self._new_sources[target]
            or draw.random() >= self._share
            or len(example.target) > self._longest
        ):
            return None
        new = draw.choice(self._new_sources[target])
        # The pair's own source gives a far better translation where it has a trained way to the new language.
        if (source, new) in self._from_source and len(example.source) <= self._longest:
            return Job(self._codec.decode(example.source), source, new, _GREEDY)
        text = self._codec.target_text(example.target)
        return Job(text, target, new, _GREEDY) if text.strip() else None
