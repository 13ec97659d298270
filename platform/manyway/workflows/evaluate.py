"""Score a system in each direction of a test set."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from manyway import storage
from manyway.data.corpus import open_corpus
from manyway.evaluate.faults import general_detector
from manyway.evaluate.metrics import Scorer
from manyway.evaluate.pages.evaluation import evaluation_page
from manyway.evaluate.report import Report
from manyway.evaluate.scoring import Exposure, Scoring
from manyway.workflows.evaluation.folder import EvaluationManifest, EvaluationWriter
from manyway.workflows.evaluation.opening import Given, open_suite, open_systems
from manyway.workflows.evaluation.training_data import exposure_to


def evaluate(
    model: Given,
    data: storage.Location,
    directions: Sequence[str] = ("*:*",),
    out: storage.Location | None = None,
    *,
    references: Sequence[storage.Location] = (),
    train: storage.Location | None = None,
    tokeniser: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> Report:
    """Score a model, or another system's output files, on the corpus at `data`.

    `references` are further ones. `train` is the training data, where the model's is not found or known.
    `settings` are options of `Translator.translate`, and `precision`, `threads` and `shortlist`.
    `out` gets the scores, a page, and each direction's outputs and references.
    """
    corpus = open_corpus(data)
    (system,) = open_systems([model], corpus, settings)
    if out:
        system.protect(out)
    suite, chosen = open_suite(corpus, references, [system], directions)
    for target in {target for _, target in chosen}:
        Scorer(target, tokeniser)  # a missing tokeniser is refused before anything is translated
    if train:
        exposure = exposure_to(train, suite)
    else:
        exposure = Exposure(system.seen(suite), system.provenance.origin.get("lengths", {}))
    detector = system.detector or general_detector(list(suite.texts))
    scoring = Scoring(suite, len(chosen), detector, exposure, tokeniser)
    writer = EvaluationWriter(out, suite) if out else None

    for done, direction in enumerate(system.order(chosen)):
        on_progress(done, len(chosen))
        case = suite.case(direction)
        outputs = system.outputs(case)
        scoring.add(case, outputs, system.route(direction))
        if writer:
            writer.add(case, outputs)

    report = scoring.report(system.provenance, system.warnings)
    if writer:
        manifest = EvaluationManifest(
            system=system.provenance,
            test_set=suite.name,
            references=1 + len(suite.more_references),
            tokeniser=tokeniser,
            routes={name: row.route for name, row in report.directions.items()},
            rows_in_training={
                tag: (np.flatnonzero(rows) + 1).tolist() for tag, rows in exposure.seen.items()
            },
        )
        writer.finish(report.as_json(), evaluation_page(report), manifest)
    return report
