"""BLEU, chrF and chrF++, as the `sacrebleu` command computes them."""

from collections.abc import Sequence
from functools import cache

from langcodes import Language
from sacrebleu.metrics import BLEU, CHRF

from manyway.errors import UserError

METRICS = ("bleu", "chrf", "chrf++")

# sacreBLEU has no default for scripts that leave no space between words, other than Chinese and Japanese.
_TOKENISERS = {
    **dict.fromkeys(["Hans", "Hant"], "zh"),
    "Jpan": "ja-mecab",
    **dict.fromkeys(["Kore", "Hang"], "ko-mecab"),
    **dict.fromkeys(["Thai", "Laoo", "Khmr", "Mymr", "Tibt"], "char"),
}


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Plain corpus chrF, from 0 to 100."""
    _check(hypotheses, references)
    return CHRF().corpus_score(hypotheses, [references]).score


def scores(hypotheses: Sequence[str], references: Sequence[str], target: str) -> dict[str, float]:
    """Corpus scores from 0 to 100, under the names in `METRICS`."""
    _check(hypotheses, references)
    return {
        name: metric.corpus_score(hypotheses, [references]).score for name, metric in _metrics(target).items()
    }


def signatures(target: str) -> dict[str, str]:
    """sacreBLEU's account of each metric's settings. Refuses a language whose tokeniser is not installed."""
    scores(["."], ["."], target)  # a signature counts references, so it exists only after a first score
    return {name: str(metric.get_signature()) for name, metric in _metrics(target).items()}


@cache
def _metrics(target: str) -> dict[str, BLEU | CHRF]:
    tokeniser = _TOKENISERS.get(Language.get(target).maximize().script or "", "13a")
    try:
        bleu = BLEU(tokenize=tokeniser, force=True)
    except RuntimeError as error:
        raise UserError(f"BLEU for {target} needs MeCab: pip install 'sacrebleu[ja,ko]'") from error
    return dict(zip(METRICS, (bleu, CHRF(), CHRF(word_order=2)), strict=True))


def _check(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    if len(hypotheses) != len(references) or not references:
        raise UserError(f"cannot score {len(hypotheses)} translations against {len(references)} references")
