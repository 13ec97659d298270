"""For each way of combining scores, a task that plain decoding cannot do."""

from itertools import accumulate
from operator import xor

import numpy as np

import learning
import toy
from learning import example, sample, train
from manyway.engine.engine import Engine
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.translate.profiled import ProfiledBackend
from manyway.translate.rerank import Judge
from numerals import CODEC, accuracy, share_right

STEPS, TARGET = 120, 40
"""The word for meaning `n` is `TARGET + n`."""


def meanings(draw, words=8):
    return draw.sample(range(words), 3)


def written(meaning, first=TARGET):
    return [first + word for word in meaning]


def test_an_ensemble_knows_what_any_of_its_members_knows():
    def specialist(parity):
        def task(draw):
            meaning = meanings(draw)
            guessed = [word if word % 2 == parity else draw.randrange(8) for word in meaning]
            return example(written(meaning, 1), written(guessed))

        return train(learning.network(seed=parity, kind=["transformer", "gru"][parity]), task, STEPS)

    members = [specialist(0), specialist(1)]
    cases = [([written(meaning, 1)], written(meaning)) for meaning in sample(meanings, 50)]
    assert max(accuracy([member], cases) for member in members) < 0.5
    assert accuracy(members, cases) > 0.9


def test_two_ambiguous_sources_leave_one_reading():
    def sources(meaning):
        return [1 + word % 2 for word in meaning], [10 + word // 2 for word in meaning]

    def task(draw):
        meaning = draw.choices(range(4), k=3)
        return example(draw.choice(sources(meaning)), written(meaning))

    network, wanted = train(learning.network(), task, STEPS), sample(lambda draw: meanings(draw, 4), 50)
    for one in range(2):
        assert accuracy([network], [([sources(each)[one]], written(each)) for each in wanted]) < 0.3
    assert accuracy([network], [(sources(each), written(each)) for each in wanted]) > 0.9


def test_a_language_model_brings_an_agreement_that_no_translation_showed():
    def agreeing(draw):
        """The last word has two forms, and takes the one that goes with the first word."""
        first, second, _ = meanings(draw)
        return [first, second, 8 + first % 2]

    def source(meaning):
        return [1 + min(word, 8) for word in meaning]

    def careless(draw):
        meaning = agreeing(draw)
        return example(source(meaning), written([*meaning[:2], draw.choice([8, 9])]))

    network = train(learning.network(), careless, STEPS)
    lm = train(
        learning.network(encoder_layers=0), lambda draw: example([], written(agreeing(draw))), STEPS // 2
    )
    cases = [([source(meaning)], written(meaning)) for meaning in sample(agreeing, 50)]
    assert accuracy([network], cases, lm, lm_weight=0) < 0.8
    assert accuracy([network], cases, lm, lm_weight=0.3) > 0.95


def test_a_right_to_left_reranker_settles_a_form_that_depends_on_all_later_words():
    """Each target word has two forms. It takes the next one's, or the other if its source says so."""

    def pair(draw):
        changes = draw.choices((0, 1), k=8)
        forms = list(accumulate(changes[::-1], xor))[::-1]
        return [
            written([2 * place + bit for place, bit in enumerate(bits)], first)
            for bits, first in ((changes, 1), (forms, TARGET))
        ]

    def engine(seed, reverse):
        def task(draw):
            source, target = pair(draw)
            return example(source, target[::-1] if reverse else target)

        network = train(learning.network(seed=seed, kind="gru"), task, 200)
        return Engine(network, CODEC.with_spec(reverse=reverse), EngineSpec(threads=1, device="cpu"))

    cases, model = [([source], target) for source, target in sample(pair, 50)], engine(0, False)

    def reranked_by(judge):
        profile = Profile.parse({"model": "model", "rerank": ["judge"]})
        return share_right(ProfiledBackend(model, [Judge(judge, toy.manifest())], profile), cases)

    assert share_right(model, cases) < 0.7
    assert reranked_by(engine(1, False)) < 0.7
    assert reranked_by(engine(2, True)) > 0.9


def guided(places):
    """A network whose training targets translate those places of the source, and its right translations."""

    def task(draw):
        meaning, chosen = meanings(draw), places(draw)
        links = np.eye(3, dtype=bool)[chosen]
        return example(written(meaning, 1), written([meaning[place] for place in chosen]), links=links)

    network = train(learning.network(guided_alignment=True), task, STEPS, alignment=1.0)
    return network, [([written(meaning, 1)], written(meaning)) for meaning in sample(meanings, 50)]


def test_the_under_generation_penalty_brings_back_a_dropped_word():
    network, cases = guided(lambda draw: [0, 1] if draw.random() < 0.8 else [0, 1, 2])
    assert accuracy([network], cases) < 0.2
    assert accuracy([network], cases, under_penalty=4) > 0.9


def test_the_over_generation_penalty_stops_a_stutter():
    network, cases = guided(lambda draw: [0, 1, 2, 2] if draw.random() < 0.8 else [0, 1, 2])
    assert accuracy([network], cases) < 0.2
    assert accuracy([network], cases, over_penalty=4) > 0.9
