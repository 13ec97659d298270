from collections import Counter
from random import Random

import numpy as np
import pytest
import torch

import corpora
import toy
from corpora import fed, meaning
from manyway.data.batches import IGNORED, Batch
from manyway.data.corpus import open_corpus
from manyway.data.example import Sentence, StoredPair
from manyway.data.feed import Feed
from manyway.data.links import Words, piece_links
from manyway.data.switching import switched
from manyway.errors import UserError
from manyway.spec.data import AugmentSpec

ALL = {"subword_sampling": 0.3, "code_switch": 0.7, "joined_sources": 0.5}
FIELDS = {"fields": ["tag", "head"], "input": "tag", "output": "tag", "dropout": 0}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return corpora.prepared(folder, {"size": 380}, train=corpora.mirrored(folder / "train"))


def annotate(corpus):
    """Each word is tagged with its meaning, and depends on the word before it."""
    for tag in ("en", "de", "fr"):
        with open(f"{corpus['path']}.{tag}", encoding="utf-8") as file:  # noqa: PTH123
            sentences = [enumerate(line.split()) for line in file]
        lines = [
            " ".join(f"{word.title()}|M{meaning(word)[1]}|{at}" for at, word in each) for each in sentences
        ]
        corpora.write(corpus["path"], **{tag: lines})
    return corpus


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rich")
    train = annotate(corpora.mirrored(folder / "train")) | {"tags": "formal"}
    vocabulary = {"size": 420, "case": True, "reverse": True, "source_tag": True}
    return corpora.prepared(folder, vocabulary, train=train, annotation=FIELDS | {"interleave": "tag"})


def words_at(codec, ids):
    """For each piece, the language and the index of its word, or None."""
    words = codec.vocabulary.decode([id_ for id_ in ids if codec.spellings[id_]]).split()
    return [None if number < 0 else meaning(words[number]) for number in codec.word_of(ids)]


@pytest.mark.parametrize("augment", [{}, *({key: value} for key, value in ALL.items()), ALL])
@pytest.mark.parametrize("corpus", ["plain", "rich"])
def test_links_join_the_words_that_mean_the_same_whatever_is_done(request, corpus, augment):
    data = request.getfixturevalue(corpus)
    examples, order = fed(data, 1500, **augment), -1 if data.codec.spec.reverse else 1
    assert {example.direction for example in examples} == set(data.directions)  # de:fr goes through English
    for example in examples:
        sources, targets = words_at(data.codec, example.source), words_at(data.codec, example.target[::order])
        same = np.array([[bool(s and t and s[1] == t[1]) for s in sources] for t in targets[::order]])
        # A space that sampling has split from its word keeps the word's links.
        spelt = np.outer([t is not None for t in targets[::order]], [s is not None for s in sources])
        assert (example.links & spelt == same).all()


@pytest.mark.parametrize("augment", [{}, ALL])
def test_factors_and_heads_stay_with_their_words(rich, augment):
    codec, tags, checked = rich.codec, rich.codec.factors.ids["tag"], 0
    for example in fed(rich, 1500, **augment):
        words, own = words_at(codec, example.source), [*example.source, codec.end].index(codec.end)
        for place, word in enumerate(words):
            if word:
                is_own = place < own and word[0] == example.direction[0]
                assert example.source_factors[place].tolist() == [tags[f"M{word[1]}"] * is_own, 1]
                before = [other for other in words[:place] if other and other != word] or [word]
                has_head = is_own and before[-1][0] == word[0]
                assert (example.heads[place] >= 0) == has_head
                head = [other for other in words[example.heads[place] :] if other][:1]
                assert not has_head or head == before[-1:]
                checked += has_head
        for word, factors in zip(
            words_at(codec, example.target[::-1]), example.target_factors[::-1], strict=True
        ):
            assert not word or factors.tolist() == [tags[f"M{word[1]}"]]
    assert checked > 100


def test_a_batch_puts_annotation_at_the_places_of_its_pieces(rich):
    examples = fed(rich, 200, **ALL)
    batch = Batch.of(examples, rich.codec, torch.device("cpu"))
    linked = [(e.target[t], e.source[s]) for e in examples for t, s in np.argwhere(e.links)]
    assert [
        *zip(batch.labels[batch.links[0]].tolist(), batch.source_ids[batch.links[1]].tolist(), strict=True)
    ] == linked
    heads = [[e.source[at], e.source[head]] for e in examples for at, head in enumerate(e.heads) if head >= 0]
    assert batch.source_ids[batch.heads].T.tolist() == heads
    tagged = [
        (id_, tag) for e in examples for id_, (tag, _) in zip(e.source, e.source_factors, strict=True) if tag
    ]
    places = batch.source_factors[:, 0].nonzero()[:, 0]
    assert [
        *zip(batch.source_ids[places].tolist(), batch.source_factors[places, 0].tolist(), strict=True)
    ] == tagged
    predicted = [
        id_ for e in examples for id_, (tag,) in zip(e.target, e.target_factors, strict=True) if tag >= 0
    ]
    assert batch.labels[batch.target_factors[:, 0] != IGNORED].tolist() == predicted
    assert batch.source_ids[:3].tolist() == list(
        rich.codec.frame(*examples[0].direction, ["formal"]).source_prefix
    )


def test_a_plain_batch_has_no_annotation(plain):
    examples = Feed(plain, AugmentSpec(), 256, links=False).read(corpora.mixture(plain).draw(0, 100), 0)
    batch = Batch.of(examples, plain.codec, torch.device("cpu"))
    assert [batch.links, batch.heads, batch.source_factors, batch.target_factors] == [None] * 4


def test_dev_pairs_carry_what_decoding_and_the_loss_need(rich):
    pairs = rich.dev_pairs(("en", "de"))
    assert len(pairs) == 4
    for pair in pairs:
        read = rich.codec.read(pair.source, "en", "de", pair.example.tags, tokens=pair.annotation)
        assert pair.example.tags == ("formal",) and read.ids[3:-1] == pair.example.source
        assert (read.factors[3:-1] == pair.example.source_factors).all() and read.factors[3:-1, 0].all()
        assert rich.codec.target_text(pair.example.target) == pair.reference


def test_the_stored_dev_rows_are_a_corpus_themselves(rich):
    assert open_corpus(rich.folder / "dev.parquet").languages == ["de", "en", "fr"]


def test_a_share_of_sources_loses_its_input_factors(tmp_path):
    train = annotate(corpora.mirrored(tmp_path / "train"))
    data = corpora.prepared(tmp_path, train=train, annotation=FIELDS | {"dropout": 0.3})
    assert np.mean([not example.source_factors.any() for example in fed(data)]) == pytest.approx(
        0.3, abs=0.07
    )


def test_joined_sources_are_spelled_as_in_decoding(rich):
    codec, joined = rich.codec, 0
    for before, example in zip(fed(rich), fed(rich, joined_sources=0.4), strict=True):
        if example.source != before.source:
            (third,) = {"en", "de", "fr"} - set(example.direction)
            words = [word.title() for word in codec.decode(example.source).split()]
            text, other = " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])
            assert {meaning(word)[0] for word in other.split()} == {third}
            read = codec.read(text, *example.direction, ["formal"], [(other, third)])
            assert read.ids[3:-1] == example.source
            joined += 1
    assert joined / len(fed(rich)) == pytest.approx(0.4, abs=0.1)


def test_a_source_is_joined_only_by_languages_that_are_trained_towards_its_target(tmp_path):
    data = corpora.prepared(
        tmp_path, train=toy.write_corpus(tmp_path / "t", 30), directions=["en:*", "fr:de"]
    )
    joined = {each.direction for each in fed(data, joined_sources=1) if data.codec.end in each.source}
    assert joined == {("en", "de"), ("fr", "de")}


def test_switched_sources_keep_their_meaning_and_take_a_third_language(plain):
    languages = Counter()
    for before, example in zip(fed(plain), fed(plain, code_switch=1), strict=True):
        old, new = ([*map(meaning, plain.codec.decode(each.source).split())] for each in (before, example))
        assert sorted(index for _, index in old) == sorted(index for _, index in new)
        assert example.target == before.target and example.direction[1] not in dict(new)
        languages.update(tag == example.direction[0] for tag, _ in new)
    assert 0.25 < languages[False] / languages.total() < 0.55


def test_a_switch_never_runs_two_words_together(tmp_path):
    train = corpora.write(tmp_path / "t", en=["of one tree"], fr=["d'un arbre"])
    codec = corpora.prepared(tmp_path, train=train).codec
    english, french = (codec.encode(text)[0] for text in ("of one tree", "d'un arbre"))
    words = Words(codec)
    linked = piece_links(
        [(0, 0), (0, 1), (1, 2), (2, 3)], *(words.split(np.array(ids))[1] for ids in (english, french))
    )
    matrix = np.zeros((len(english), len(french)), bool)
    matrix[linked[::2], linked[1::2]] = True
    found = {
        codec.decode(
            switched(
                StoredPair(("en", "de"), Sentence(own), Sentence([])), other, links, words, Random(n)
            ).source.ids
        )
        for own, other, links in ((english, french, matrix), (french, english, matrix.T))
        for n in range(200)
    }
    assert {"d'un tree", "of one arbre"} < found and not any("ofun" in text for text in found)


def test_sampling_changes_the_pieces_and_not_the_text(plain):
    decode, pairs = plain.codec.decode, list(zip(fed(plain), fed(plain, subword_sampling=0.2), strict=True))
    assert all(decode(old.source + old.target) == decode(new.source + new.target) for old, new in pairs)
    assert (
        min(np.mean([(old.source != new.source, old.target != new.target) for old, new in pairs], axis=0))
        > 0.5
    )


def test_transforms_follow_the_example_and_the_step_and_not_the_batch(plain):
    feed, drawn = Feed(plain, AugmentSpec(**ALL), 256, links=False), corpora.mixture(plain).draw(0, 1000)
    assert feed.read(drawn[1::2], 5) == feed.read(drawn, 5)[1::2]
    assert feed.read(drawn, 6) != feed.read(drawn, 5)


def test_no_transform_passes_the_models_length(plain):
    longest = max(len(side) for example in fed(plain) for side in (example.source, example.target)) + 2
    examples = fed(plain, max_length=longest, **ALL)
    assert max(len(example.source) + 2 for example in examples) == longest
    assert max(len(example.target) + 1 for example in examples) <= longest


def test_scrambled_languages_keep_their_statistics_and_lose_their_pairing(plain):
    real, scrambled = fed(plain, 40_000), fed(plain, 40_000, scramble="fra")
    cipher, partners = {}, {}
    for old, new in zip(real, scrambled, strict=True):
        if "fr" not in old.direction:
            assert (new.source, new.target) == (old.source, old.target)
        elif old.direction == ("en", "fr"):
            assert all(cipher.setdefault(a, b) == b != a for a, b in zip(old.target, new.target, strict=True))
            assert partners.setdefault(tuple(old.source), new.source) == new.source and new.links is None
    assert len(set(cipher.values())) == len(cipher) and set(cipher.values()).isdisjoint(plain.codec.banned)
    assert sorted(map(tuple, partners.values())) == sorted(partners)
    assert sum(list(old) == new for old, new in partners.items()) < 5
    enciphered = {tuple(new.target) for new in scrambled if new.direction == ("en", "fr")}
    assert {tuple(new.source) for new in scrambled if new.direction == ("fr", "de")} == enciphered


def test_a_scrambled_language_is_not_joined_or_switched_in(plain):
    untouched = [
        [e.source for e in each if "fr" not in e.direction]
        for each in (fed(plain), fed(plain, scramble="fr", joined_sources=1))
    ]
    assert untouched[0] == untouched[1]
    mixed = [e for e in fed(plain, scramble="fr", code_switch=1) if "fr" not in e.direction]
    assert {word[0] for e in mixed for word in words_at(plain.codec, e.source) if word} == {"en", "de"}


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        ({"scramble": "cs"}, "augment.scramble: unknown language 'cs'; choose from de, en"),
        ({"joined_sources": 0.5}, "augment.joined_sources needs a corpus in data.train with two sources"),
        ({"code_switch": 0.5}, "augment.code_switch needs data.alignments"),
    ],
)
def test_an_augmentation_that_could_do_nothing_is_refused(tmp_path, augment, message):
    data = corpora.prepared(tmp_path, train=toy.write_corpus(tmp_path / "t", 10, languages=("en", "de")))
    with pytest.raises(UserError, match=message):
        data.check(AugmentSpec(**augment))
