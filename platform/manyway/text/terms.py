"""How a model that was trained with `data.term_hints` is told which terms its translation should use."""

from collections.abc import Iterable

HINT_MARK = "‖"


def annotate(sentence: str, target_terms: Iterable[str]) -> str:
    """`A dog runs. ‖ Hund`: each wanted term follows the sentence, after a mark."""
    return "".join([sentence, *(f" {HINT_MARK} {term}" for term in target_terms)])
