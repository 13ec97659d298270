"""Test whether two systems differ, in each direction of a test set."""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any

from manyway import storage
from manyway.data.corpus import open_corpus
from manyway.errors import UserError
from manyway.evaluate.comparison import Comparing, Comparison
from manyway.evaluate.metrics import Scorer
from manyway.evaluate.pages.comparison import comparison_page
from manyway.evaluate.report import percent
from manyway.evaluate.scoring import Exposure
from manyway.evaluate.suite import Suite
from manyway.languages import Direction
from manyway.workflows.evaluation.folder import Evaluated, write_results
from manyway.workflows.evaluation.opening import Given, open_suite, open_systems
from manyway.workflows.evaluation.system import System

JSON_FILE = "comparison.json"
PAGE_FILE = "comparison.html"


def compare(
    a: Given,
    b: Given,
    data: storage.Location | None = None,
    directions: Sequence[str] = ("*:*",),
    out: storage.Location | None = None,
    *,
    references: Sequence[storage.Location] = (),
    tokeniser: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> Comparison:
    """`a` is the baseline. The arguments are as for `evaluate`, and `settings` hold for both systems.

    Without `data`, the test set, references and tokeniser are those of the first that is an evaluation.
    """
    if data is None:
        earlier = _first_evaluation(a, b)
        corpus = earlier.test_set
        references, tokeniser = (
            [*earlier.more_references, *references],
            tokeniser or earlier.manifest.tokeniser,
        )
    else:
        corpus = open_corpus(data)
    first, second = open_systems([a, b], corpus, settings)
    suite, chosen = open_suite(corpus, references, [first, second], directions)
    for target in {target for _, target in chosen}:
        Scorer(target, tokeniser)  # a missing tokeniser is refused before anything is translated
    if out:
        fs, inner = storage.filesystem(out)
        fs.makedirs(inner, exist_ok=True)  # so is a folder that cannot be made

    comparing = Comparing(suite, len(chosen), tokeniser)
    for done, direction in enumerate(first.order(chosen)):
        on_progress(done, len(chosen))
        case = suite.case(direction)
        comparing.add(case, first.outputs(case), second.outputs(case))

    warnings = [*_leaks("A", first, suite, chosen), *_leaks("B", second, suite, chosen)]
    comparison = comparing.comparison(
        first.provenance, second.provenance, [*warnings, *first.warnings, *second.warnings]
    )
    if out:
        write_results(out, JSON_FILE, comparison.as_json(), PAGE_FILE, comparison_page(comparison))
    return comparison


def _first_evaluation(*given: Given) -> Evaluated:
    for path in (str(each) for each in given if isinstance(each, str | PathLike)):
        if Evaluated.is_at(path):
            return Evaluated(path)
    raise UserError("give a test set after A and B: neither is a folder that `evaluate --out` wrote")


def _leaks(label: str, system: System, suite: Suite, directions: Sequence[Direction]) -> Iterator[str]:
    exposure, seen, pairs = Exposure(system.seen(suite)), 0, 0
    for direction in directions:
        rows = suite.rows(direction)
        overlap = exposure.overlap(direction, rows)
        seen, pairs = seen + (0 if overlap is None else int(overlap.sum())), pairs + len(rows)
    if seen:
        yield f"{percent(seen / pairs)} of the test pairs have a side in {label}'s training data."
