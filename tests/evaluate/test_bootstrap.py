import numpy as np
import pytest

import toy
from manyway.errors import UserError
from manyway.evaluate.bootstrap import LEVEL, Estimate, holm, paired_bootstrap
from manyway.evaluate.metrics import Scorer, Statistics

REFERENCES = toy.corpus(200)["de"]


def system(loss, seed):
    draw = np.random.default_rng(seed)
    outputs = [" ".join(word for word in line.split() if draw.random() > loss) for line in REFERENCES]
    return Scorer("de").statistics(outputs, REFERENCES)


@pytest.mark.parametrize("sentences", [1, 2, 200])
def test_identical_systems_never_differ(sentences):
    same = {"en:de": system(0.3, 0)[np.arange(200) < sentences]}
    for found in paired_bootstrap(same, same).values():
        assert (found.difference, found.low, found.high, found.p) == (0, 0, 0, 1)


def test_a_real_gain_is_found_whichever_system_comes_first():
    worse, better = {1: system(0.3, 0)}, {1: system(0.1, 1)}
    gain, loss = paired_bootstrap(worse, better)["chrf"], paired_bootstrap(better, worse)["chrf"]
    assert gain.difference == better[1].scores["chrf"] - worse[1].scores["chrf"]
    assert 0 < gain.low < gain.difference < gain.high
    assert (loss.low, loss.high, loss.p) == (-gain.high, -gain.low, gain.p)
    assert holm([gain.p] + [1.0] * 9899)[0] < LEVEL  # a count of 1,000 resamples could not give that


def test_equally_good_systems_are_called_different_about_one_time_in_twenty():
    counts, rows = np.array([system(0.3, seed).counts for seed in (0, 1)]), np.arange(200)
    found = [
        paired_bootstrap(*({1: Statistics(counts[each, rows], rows)} for each in (side, 1 - side)))["chrf"]
        for side in np.random.default_rng(0).integers(2, size=(400, 200))
    ]
    assert 0.02 < np.mean([each.p < LEVEL for each in found]) < 0.08
    assert all((each.p < LEVEL) == (each.low > 0 or each.high < 0) for each in found)


def test_three_sentences_prove_nothing_however_alike_their_gains():
    wrong, right = (Scorer("de").statistics([line] * 3, ["Ein Hund."] * 3) for line in ("Zwölf", "Ein Hund."))
    assert paired_bootstrap({1: wrong}, {1: right})["chrf"].p == 0.25


def test_directions_that_share_their_rows_are_not_taken_for_independent_evidence():
    a, b = system(0.3, 0), system(0.25, 1)

    def width(step):
        sides = ({n: Statistics(each.counts, each.rows + n * step) for n in range(9)} for each in (a, b))
        found = paired_bootstrap(*sides)["chrf"]
        return found.high - found.low

    alone = paired_bootstrap({1: a}, {1: b})["chrf"]
    assert width(0) == pytest.approx(alone.high - alone.low)
    assert width(200) == pytest.approx(width(0) / 3, rel=0.15)


def test_a_resample_that_misses_a_small_direction_does_not_score_it_zero():
    perfect = Scorer("de").statistics(REFERENCES[:2], REFERENCES[:2], rows=[5, 90])
    assert Estimate.of(perfect, 100).intervals()["chrf"] == [100, 100]


def test_holm_multiplies_by_the_tests_left_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.005]) == pytest.approx([0.09, 0.04, 0.09, 0.6, 0.025])


def test_systems_must_cover_the_same_sentences():
    whole = system(0.3, 0)
    with pytest.raises(UserError, match="same directions"):
        paired_bootstrap({1: whole}, {2: whole})
    with pytest.raises(UserError, match="same sentences"):
        paired_bootstrap({1: whole}, {1: whole[whole.rows > 0]})
