from collections import Counter

import numpy as np
import pytest

from manyway.data import batches
from manyway.data.mixture import Mixture, count_labels
from manyway.data.shard import Shard
from manyway.spec.training import MixtureSpec

DIRECTIONS = [("de", "en"), ("en", "de"), ("en", "fr"), ("fr", "en")]


def shard_of(languages, present, first_row=0):
    """Each sentence is three times the number of its row."""
    present = np.array(present)
    ids = np.repeat(first_row + np.nonzero(present)[0], 3).astype(np.int32)
    return Shard(languages, np.cumsum([0, *3 * present.flatten()]).astype(np.int32), ids), present.T @ present


def mixture_of(seed=1, **spec):
    """1,600 pairs of en and de over two shards, and 100 of en and fr."""
    first = shard_of(("de", "en", "fr"), [[1, 1, row % 10 == 0] for row in range(1000)])
    shards, counts = zip(first, shard_of(("de", "en"), [[1, 1]] * 600, 1000), strict=True)
    return Mixture(shards, counts, DIRECTIONS, MixtureSpec(**spec), seed), shards


def drawn(mixture, shards, steps, tokens=4000):
    examples = np.concatenate([mixture.draw(step, tokens) for step in steps])
    return [
        (
            DIRECTIONS[direction],
            *(shards[shard].ids[start : start + length].tolist() for start, length in sides),
        )
        for direction, shard, _, *sides in examples.tolist()
    ]


@pytest.mark.parametrize(
    ("spec", "weights"),
    [
        ({"temperature": 1}, [16, 16, 1, 1]),
        ({"temperature": 4}, [2, 2, 1, 1]),
        ({"temperature": 1000}, [1, 1, 1, 1]),
        ({"temperature": 1000, "over": "targets"}, [16, 17, 17, 1]),
    ],
)
def test_temperature_sets_each_directions_share(spec, weights):
    counts = Counter(direction for direction, _, _ in drawn(*mixture_of(**spec), range(40)))
    shares = [counts[direction] / counts.total() for direction in DIRECTIONS]
    assert shares == pytest.approx(np.divide(weights, sum(weights)), abs=0.01)


def test_each_pass_has_every_pair_once_in_a_new_order():
    pairs = drawn(*mixture_of(), range(3))
    assert all(source == target for _, source, target in pairs)
    rows = [source[0] for direction, source, _ in pairs if direction == ("en", "fr")]
    assert sorted(rows[:100]) == sorted(rows[100:200]) == list(range(0, 1000, 10))
    assert sorted(rows[:100]) != rows[:100] != rows[100:200]


def test_cursors_and_seed_are_the_whole_state():
    (whole, shards), (resumed, _), (other, _) = mixture_of(), mixture_of(), mixture_of(seed=2)
    assert drawn(whole, shards, range(3)) != drawn(other, shards, range(3))
    resumed.cursors = whole.cursors.copy()
    assert drawn(resumed, shards, [3, 4]) == drawn(whole, shards, [3, 4])


@pytest.mark.parametrize("tokens", [1, 10, 4001])
def test_a_step_has_its_tokens_and_splits_evenly(tokens):
    examples = mixture_of()[0].draw(0, tokens)
    assert tokens <= count_labels(examples) < tokens + 4
    sizes = [count_labels(part) for part in batches.split(examples, 6)]
    assert sum(sizes) == count_labels(examples)
    assert max(sizes) - min(sizes) <= 4


def shares_of_french(mixture):
    steps = [mixture.draw(step, 400, step / 100) for step in range(100)]
    return np.array([(examples["direction"] == DIRECTIONS.index(("en", "fr"))).sum() for examples in steps])


def test_the_temperature_follows_its_schedule():
    counts = shares_of_french(mixture_of(temperature=1, final_temperature=4)[0])
    assert counts[:10].mean() < 6
    assert counts[-10:].mean() == pytest.approx(100 / 6, abs=3)


def test_a_small_corpus_repeats_only_so_often_and_lasts_to_the_end():
    mixture = mixture_of(temperature=100, max_repeats=4)[0]
    counts = shares_of_french(mixture)
    assert 390 <= counts.sum() <= 400 + counts.max()
    assert counts[80:].sum() >= 50
    assert 0.5 < mixture.share_spent < 1
