"""BLEU, chrF and chrF++, as the `sacrebleu` command computes them.

sacreBLEU counts each sentence's n-grams once. Any set of sentences is then scored from the sum of its counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from langcodes import Language
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF

from manyway.errors import UserError

METRICS = ("bleu", "chrf", "chrf++")
LABELS = {"bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++"}
COLUMNS = {"bleu": slice(0, 10), "chrf": slice(10, 28), "chrf++": slice(28, 52)}
"""Where each metric's counts stand in a sentence's. BLEU: two lengths, four matches and four totals.
chrF: for each order, the n-grams of the output, of the reference, and of both."""
WIDTH = 52
TOKENISERS = ("13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none")

Floats = NDArray[np.float64]

# sacreBLEU has no default for scripts that leave no space between words, other than Chinese and Japanese.
_TOKENISER_OF_SCRIPT = {
    **dict.fromkeys(["Hans", "Hant"], "zh"),
    "Jpan": "ja-mecab",
    **dict.fromkeys(["Kore", "Hang"], "ko-mecab"),
    **dict.fromkeys(["Thai", "Laoo", "Khmr", "Mymr", "Tibt"], "char"),
}
_KEPT_REFERENCE_CHARACTERS = 300_000  # their n-grams take about 100 MB


@dataclass(frozen=True)
class Statistics:
    """One system's counts in one direction."""

    counts: NDArray[np.int32]
    """`[sentences, COLUMNS]`."""
    rows: NDArray[np.int64]
    """Each sentence's row in the test set. Directions that share a row are resampled together."""

    def __getitem__(self, which: NDArray[np.bool_]) -> "Statistics":
        return Statistics(self.counts[which], self.rows[which])

    @cached_property
    def scores(self) -> dict[str, float]:
        """From 0 to 100, by sacreBLEU's own arithmetic."""
        totals = self.counts.sum(axis=0, dtype=np.int64).tolist()
        return {
            name: metric._compute_score_from_stats(totals[COLUMNS[name]]).score
            for name, metric in _metrics("none").items()
        }


class Scorer:
    """Counts for one target language. It keeps references' n-grams, which many directions share."""

    def __init__(self, target: str, tokeniser: str | None = None) -> None:
        script = Language.get(target).maximize().script or ""
        self._metrics = _metrics(tokeniser or _TOKENISER_OF_SCRIPT.get(script, "13a"))
        self._kept: dict[tuple[str, ...], tuple[Any, Any]] = {}
        self._room = _KEPT_REFERENCE_CHARACTERS

    def statistics(
        self, outputs: Sequence[str], *references: Sequence[str], rows: Sequence[int] | None = None
    ) -> Statistics:
        """Each of `references` has a line for each output."""
        for lines in references:
            _check(outputs, lines)
        bleu, chrf, chrf_plus = self._metrics.values()
        counts = []
        for output, given in zip(outputs, zip(*references, strict=True), strict=True):
            words, characters = self._kept.get(given) or self._ngrams(given)
            plus = chrf_plus._compute_segment_statistics(output, characters)
            # chrF++ only adds two orders of words, but each metric picks its own best reference.
            plain = plus[:18] if len(given) == 1 else chrf._compute_segment_statistics(output, characters)
            counts.append(
                bleu._compute_segment_statistics(bleu._preprocess_segment(output), words) + plain + plus
            )
        return Statistics(np.array(counts, np.int32), np.array(range(len(counts)) if rows is None else rows))

    def signatures(self, references: int = 1) -> dict[str, str]:
        """sacreBLEU's account of each metric's settings."""
        for metric in self._metrics.values():
            metric.num_refs = references
        return {name: str(metric.get_signature()) for name, metric in self._metrics.items()}

    def _ngrams(self, given: tuple[str, ...]) -> tuple[Any, Any]:
        bleu, _, chrf_plus = self._metrics.values()
        found = (
            bleu._extract_reference_info([bleu._preprocess_segment(line) for line in given]),
            chrf_plus._extract_reference_info(given),
        )
        self._room -= sum(map(len, given))
        if self._room > 0:
            self._kept[given] = found
        return found


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Plain corpus chrF, from 0 to 100."""
    _check(hypotheses, references)
    return CHRF().corpus_score(hypotheses, [references]).score


def score_counts(metric: str, counts: NDArray[Any]) -> Floats:
    """sacreBLEU's formula over the last axis of `[..., COLUMNS]`, for many sums of counts at once."""
    own = np.moveaxis(counts[..., COLUMNS[metric]], -1, 0).astype(np.float64, order="C")
    return _bleu(own) if metric == "bleu" else _f_score(own)


def _bleu(counts: Floats) -> Floats:
    length, wanted, matches, totals = counts[0], counts[1], counts[2:6], counts[6:10]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=0))
    precision = (smoothed / np.maximum(totals, 1)).prod(axis=0) ** 0.25
    brevity = np.exp(np.minimum(0, 1 - wanted / np.maximum(length, 1)))
    return 100 * precision * brevity * (matches.any(axis=0) & totals.all(axis=0))


def _f_score(counts: Floats) -> Floats:
    found, wanted, matches = counts[0::3], counts[1::3], counts[2::3]
    orders = np.maximum(((found > 0) & (wanted > 0)).sum(axis=0), 1)
    precision, recall = ((matches / np.maximum(side, 1)).sum(axis=0) / orders for side in (found, wanted))
    return 100 * 5 * precision * recall / np.maximum(4 * precision + recall, 1e-300)


@cache
def _metrics(tokeniser: str) -> dict[str, Any]:
    if tokeniser not in TOKENISERS:
        raise UserError(f"unknown tokeniser {tokeniser!r}; choose from {', '.join(TOKENISERS)}")
    try:
        bleu = BLEU(tokenize=tokeniser, force=True)
    except RuntimeError as error:
        raise UserError(f"BLEU with {tokeniser} needs MeCab: pip install 'sacrebleu[ja,ko]'") from error
    return dict(zip(METRICS, (bleu, CHRF(), CHRF(word_order=2)), strict=True))


def _check(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    if len(hypotheses) != len(references) or not references:
        raise UserError(f"cannot score {len(hypotheses)} translations against {len(references)} references")
