"""A task that a network learns only if the target's annotation shows the steps towards the answer."""

from itertools import accumulate
from operator import xor

import pytest

import learning
import toy
import toy_codecs
from manyway.data.example import Sentence, StoredPair
from manyway.engine.engine import Engine
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.text.annotation import parse
from manyway.translate.backend import Job

FIELDS, PLACES = ("tag", "head"), 11
EN, DE = toy.words("en"), toy.words("de")


def row(draw):
    """Each place has one of two words. The target ends with whether an odd number of them were the second.

    A word's tag is the same for the words before it, and it heads all those after it.
    """
    bits = draw.choices((0, 1), k=PLACES)
    odd = list(accumulate(bits, xor, initial=0))
    words = [2 * place + bit for place, bit in enumerate([*bits, odd[-1]])]
    target = (f"{DE[word]}|{odd[place]}|{place}" for place, word in enumerate(words))
    return " ".join(EN[word] for word in words[:-1]), " ".join(target)


@pytest.mark.parametrize(
    ("use", "steps", "least", "most"),
    [("output", 400, 0.9, 1), ("interleave", 200, 0.9, 1), ("tree", 200, 0.9, 1), (None, 400, 0.3, 0.7)],
)
def test_annotation_teaches_an_agreement_with_every_word_of_the_sentence(use, steps, least, most):
    sources, targets = zip(*learning.sample(row, 600, seed=0), strict=True)
    annotation = {"fields": FIELDS} | ({use: "tag"} if use else {})
    codec = toy_codecs.learn({"en": sources, "de": targets}, annotation, size=500)

    def example(source, annotated):
        text, tokens = parse(annotated, FIELDS)
        sides = Sentence(*codec.encode(source)), Sentence(*codec.encode(text, tokens=tokens))
        made = StoredPair(("en", "de"), *sides).example(codec)
        ids = [*codec.frame("en", "de").source_prefix, *made.source]
        return learning.example(ids, made.target, target_factors=made.target_factors)

    examples = list(map(example, sources, targets))
    network = learning.network(
        kind="gru", vocabulary_size=len(codec), target_factors=codec.target_factor_sizes
    )
    learning.train(network, lambda draw: draw.choice(examples), steps, 16, end=codec.end)
    test = [
        (source, parse(target, FIELDS)[0]) for source, target in learning.sample(row) if source not in sources
    ]
    with Engine(network, codec, EngineSpec(threads=1, device="cpu")) as engine:
        outputs = engine.run([Job(source, "en", "de", SearchSpec(beam=1)) for source, _ in test])
    right = [output.hypotheses[0].text == text for output, (_, text) in zip(outputs, test, strict=True)]
    assert least <= sum(right) / len(right) <= most
