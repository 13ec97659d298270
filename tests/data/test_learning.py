"""Tasks that a tiny network can only learn with one technique, and cannot without it."""

import random
from itertools import count

import pytest

import corpora
import learning
import toy
from manyway.data.feed import Feed
from manyway.spec.data import AugmentSpec

WORDS, LENGTH = 8, 4


def meanings(rows, seed):
    draw = random.Random(seed)
    return [draw.sample(range(WORDS), LENGTH) for _ in range(rows)]


def say(meaning, language, shift=0):
    return " ".join(toy.words(language)[(index + shift) % WORDS] for index in meaning)


def pairs(rows, seed, shift=0):
    """With a shift, the German is wrong in a way that can be learnt."""
    said = meanings(rows, seed)
    return {"en": [say(each, "en") for each in said], "de": [say(each, "de", shift) for each in said]}


def trained(data, weights=(), **augment):
    mixture, feed = (
        corpora.mixture(data, weights=weights),
        Feed(data, AugmentSpec(**augment), 64, links=False),
    )
    examples = (each for step in count() for each in feed.read(mixture.draw(step, 200), step))

    def task(_):
        each = next(examples)
        frame = data.codec.frame(*each.direction, each.tags)
        return learning.example([*frame.source_prefix, *each.source], each.target)

    return learning.train(learning.network(vocabulary_size=len(data.codec)), task, 150)


def accuracy(network, codec, ask, direction=("en", "de")):
    """`ask(meaning)` gives the right translation, the source, and more arguments for `Codec.read`."""

    def task(draw):
        right, text, more = ask(draw.sample(range(WORDS), LENGTH))
        return learning.example(codec.read(text, *direction, **more).ids[:-1], codec.target_ids(right))

    return learning.accuracy(network, task)


def english_to_german(shift=0, **more):
    return lambda meaning: (say(meaning, "de", shift), say(meaning, "en"), more)


@pytest.mark.parametrize(("weights", "shift"), [((), 1), ((30, 1), 0)])
def test_a_weight_lets_a_small_right_corpus_outvote_a_large_wrong_one(tmp_path, weights, shift):
    train = [
        corpora.write(tmp_path / "right", **pairs(150, 0)),
        corpora.write(tmp_path / "wrong", **pairs(900, 1, 1)),
    ]
    data = corpora.prepared(tmp_path, train=train, directions="en:de")
    assert accuracy(trained(data, weights), data.codec, english_to_german(shift)) > 0.9


def test_the_tag_keeps_a_backtranslators_mistakes_from_real_input(tmp_path):
    made = corpora.synthetic(tmp_path / "made", pairs(900, 1, 1))
    data = corpora.prepared(
        tmp_path, train=[corpora.write(tmp_path / "real", **pairs(400, 0)), made], directions="en:de"
    )
    network = trained(data)
    assert accuracy(network, data.codec, english_to_german()) > 0.9
    assert accuracy(network, data.codec, english_to_german(1, tags=["bt"])) > 0.9


@pytest.mark.parametrize(("share", "least", "most"), [(0.7, 0.9, 1), (0, 0, 0.7)])
def test_joined_sources_complete_each_other(tmp_path, share, least, most):
    """English has the first half of the German, and French the second."""

    def halves(meaning):
        return say(meaning[:2], "en"), say(meaning[2:], "fr")

    said = meanings(600, 0)
    english, french = zip(*map(halves, said), strict=True)
    train = corpora.write(tmp_path / "t", en=english, fr=french, de=[say(each, "de") for each in said])
    dev = corpora.write(tmp_path / "dev", en=["none"], de=["keins"])
    data = corpora.prepared(tmp_path, train=train, dev=dev, directions="*:de")

    def ask(meaning):
        return say(meaning, "de"), halves(meaning)[0], {"others": [(halves(meaning)[1], "fr")]}

    assert least <= accuracy(trained(data, joined_sources=share), data.codec, ask) <= most


@pytest.mark.parametrize(("share", "least", "most"), [(0.8, 0.85, 1), (0, 0, 0.75)])
def test_code_switching_teaches_words_of_a_language_that_is_never_a_source(tmp_path, share, least, most):
    said = meanings(600, 0)
    train = corpora.write(
        tmp_path / "t", **{tag: [say(each, tag) for each in said] for tag in ("en", "de", "fr")}
    )
    links = corpora.write(tmp_path / "links", txt=["0-0 1-1 2-2 3-3"] * len(said)) + ".txt"
    corpus = {"path": train, "alignments": {"en:fr": links, "en:de": links}}
    data = corpora.prepared(tmp_path, train=corpus, directions="en:*")

    def ask(meaning):
        return say(meaning, "de"), f"{say(meaning[:2], 'en')} {say(meaning[2:], 'fr')}", {}

    assert least <= accuracy(trained(data, code_switch=share), data.codec, ask) <= most
