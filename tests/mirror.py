"""A model that writes the words in reverse order, each spelt backwards, and knows what it looked at."""

import numpy as np

import toy
from manyway.text.detect import Detector
from manyway.translate.backend import Attention, Hypothesis, Output
from manyway.translate.planner import Planner
from manyway.translate.routes import Router
from manyway.translate.translator import Translator
from manyway.translate.words import tokens


class Mirror(toy.Scripted):
    """A final sign stays last, and the word `skipped` is left out. Each target character is a piece."""

    def __init__(self):
        super().__init__(None)

    def run(self, jobs):
        self.rounds.append(list(jobs))
        return [self._output(job) for job in jobs]

    def _output(self, job):
        spans = tokens(job.text)
        last = len(spans) - (job.text[-1] in ".!?")
        text, columns = "", []
        for column in [*reversed(range(last)), *range(last, len(spans))]:
            if (word := job.text[slice(*spans[column])]) != "skipped":
                written = " " * (bool(text) and column < last) + (word if word[0] == "{" else word[::-1])
                text, columns = text + written, columns + [column] * len(written)
        pieces = [(at, at + 1) for at in range(len(text))]
        attention = Attention(spans, pieces, np.eye(len(spans), dtype=np.float32)[columns])
        return Output((Hypothesis(text, -1.0, (), attention if job.search.align else None),), 3)


def translator(backend=None, directions=("*:*",), codec=None, **shape):
    """`codec` overrides fields of `CodecSpec`."""
    manifest = toy.manifest(directions=directions, **shape)
    manifest = manifest.model_copy(update={"codec": manifest.codec.parse(codec or {})})
    return Translator(Planner(Router.of(manifest), Detector.train(toy.corpus(50)), 0), backend or Mirror())
