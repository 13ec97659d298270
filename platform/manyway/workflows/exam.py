"""A fixed set of held-out sentences, on which several models are judged alike."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from typing import Literal, Self

from manyway import languages
from manyway.bundle.manifest import Manifest
from manyway.data.prepared import Prepared, Split, tags_of
from manyway.errors import UserError
from manyway.evaluate.metrics import Scorer, Statistics, chrf
from manyway.spec.base import Spec
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.spec.vocabulary import CodecSpec
from manyway.text import annotation
from manyway.translate.translator import Translator
from manyway.workflows.load import open_backend, open_planner

_WARM_UP = 8


class Questions(Spec):
    """Of one direction."""

    training_pairs: int
    rows: list[int]
    """Of the held-out table, which directions may share."""
    sources: list[str]
    """With their annotation, if they have any."""
    references: list[str]
    tags: list[tuple[str, ...]] = []
    """Of each source, if any has."""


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
    fields: tuple[str, ...] = ()
    """Of the sources' annotation."""

    @classmethod
    def of(cls, data: Prepared, split: Split, patterns: Sequence[str], sentences: int | None = None) -> Self:
        """The trained directions that have such data, each with an equal share of `sentences`."""
        sizes, tags, fields = data.sizes, tags_of(data.held_out[split]), data.codec.spec.annotation.fields
        wanted = [each for each in languages.expand_directions(patterns, data.languages) if each in sizes]
        texts = {tag: data.as_input(split, tag).to_pylist() for tag in set(chain(*wanted))}
        limit, found = sentences and max(2, sentences // max(len(wanted), 1)), {}
        for source, target in wanted:
            if rows := data.rows_with(split, (source, target), limit).tolist():
                own_tags = [tags[row] for row in rows]
                found[f"{source}:{target}"] = Questions(
                    training_pairs=sizes[source, target],
                    rows=rows,
                    sources=[texts[source][row] for row in rows],
                    references=[annotation.parse(texts[target][row], fields)[0] for row in rows],
                    tags=own_tags if any(own_tags) else [],
                )
        if not found:
            raise UserError(f"no direction of {', '.join(patterns)} has both training and {split} data")
        return cls(split=split, directions=found, fields=fields)

    def sit(self, bundle: str, device: str = "cpu") -> Answers:
        """Translate with the default search. On a CPU the speed is by processor time, whatever the load."""
        on_cpu = device == "cpu"
        clock = time.process_time if on_cpu else time.perf_counter
        spec = EngineSpec.parse(
            {"precision": "int8" if on_cpu else None, "threads": 1, "shortlist": False, "device": device}
        )
        with closing(open_backend(Profile.of(bundle), spec)) as backend:
            translator, codec = (
                Translator(open_planner(bundle, cache=0), backend),
                Manifest.read(bundle).codec,
            )
            self._translate(translator, codec, next(iter(self.directions)), _WARM_UP)
            started = clock()
            outputs = {name: self._translate(translator, codec, name) for name in self.directions}
            seconds = clock() - started
        return Answers(
            outputs=outputs,
            chrf={name: chrf(outputs[name], each.references) for name, each in self.directions.items()},
            speed=sum(len(text) for texts in outputs.values() for text in texts) / max(seconds, 1e-3),
        )

    def _translate(
        self, translator: Translator, codec: CodecSpec, name: str, most: int | None = None
    ) -> list[str]:
        """Each source with as much of its tags and annotation as the model knows."""
        questions, (source, target) = self.directions[name], name.split(":")
        texts = questions.sources[:most]
        if codec.annotation.fields != self.fields:
            texts = [annotation.parse(text, self.fields)[0] for text in texts]
        places = defaultdict(list)
        for place, tags in enumerate(questions.tags[:most] or [()] * len(texts)):
            places[tuple(tag for tag in tags if tag in codec.sentence_tags)].append(place)
        for tags, own in places.items():
            results = translator.translate(
                [texts[at] for at in own], target, source, route="direct", tags=tags
            )
            for place, result in zip(own, results, strict=True):
                texts[place] = result.text
        return texts

    def statistics(self, answers: Answers, names: Sequence[str]) -> dict[str, Statistics]:
        """For the bootstrap."""
        return {
            name: Scorer(name.split(":")[1]).statistics(
                answers.outputs[name], each.references, rows=each.rows
            )
            for name in names
            for each in [self.directions[name]]
        }
