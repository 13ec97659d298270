"""Engines for the networks of `learning`, whose texts are their ids: "3 17 5"."""

import learning
from manyway.engine.engine import Engine
from manyway.engine.models import Model, Models
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.spec.vocabulary import CodecSpec
from manyway.text.codec import Codec
from manyway.translate.backend import Job


class Numerals:
    pieces = tuple(f"▁{id_}" for id_ in range(learning.SMALL["vocabulary_size"]))
    spellings = tuple(piece.replace("▁", " ").encode() for piece in pieces)
    reserved = (learning.END,)

    def __len__(self):
        return len(self.pieces)

    def id_of(self, mark):
        return learning.END

    def encode(self, text):
        return [int(word) for word in text.split()]

    def decode(self, ids):
        return " ".join(map(str, ids))


CODEC = Codec(CodecSpec(family="marian"), Numerals(), ("en", "de", "fr"))


def accuracy(networks, cases, lm=None, **search):
    """`share_right` of an ensemble, in int8."""
    models = Models([Model(network, CODEC) for network in networks], lm and Model(lm, CODEC))
    with Engine(models, CODEC, EngineSpec(precision="int8", threads=1)) as engine:
        return share_right(engine, cases, **search)


def share_right(backend, cases, **search):
    """The share of `(sources, target)` cases that come out exactly right."""
    jobs = []
    for sources, _ in cases:
        first, *others = map(CODEC.decode, sources)
        jobs.append(
            Job(first, "en", "de", SearchSpec(**search), others=tuple((text, "fr") for text in others))
        )
    texts = [output.hypotheses[0].text for output in backend.run(jobs)]
    right = [text == CODEC.decode(target) for text, (_, target) in zip(texts, cases, strict=True)]
    return sum(right) / len(right)
