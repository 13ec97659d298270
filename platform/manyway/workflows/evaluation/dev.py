"""A user's dev set, read as `evaluate` reads a test set, for choosing a model's settings."""

from collections.abc import Collection, Sequence

from manyway import storage
from manyway.data.corpus import open_corpus
from manyway.evaluate.suite import Case, as_line
from manyway.spec.decoding import SearchSpec
from manyway.spec.profile import Profile
from manyway.text import annotation
from manyway.text.placeholders import mask_row
from manyway.translate.backend import Job
from manyway.translate.result import RouteName
from manyway.translate.routes import Router
from manyway.workflows.evaluation.models import Model
from manyway.workflows.evaluation.opening import open_suite
from manyway.workflows.samples import Sample


def read_dev(
    profile: Profile,
    data: storage.Location,
    patterns: Sequence[str],
    routes: Collection[RouteName],
    sentences: int,
) -> list[Sample]:
    """The directions that take one of `routes`, each with an equal share of `sentences`, at even steps."""
    model = Model(profile, {})
    suite, directions = open_suite(open_corpus(data), (), [model], patterns)
    directions = [direction for direction in directions if model.route(direction) in routes]
    samples = (
        _sample(suite.case(each), model.router, -(-sentences // len(directions))) for each in directions
    )
    return [sample for sample in samples if sample[0]]


def _sample(case: Case, router: Router, most: int) -> Sample:
    """As the model was trained: with placeholders masked, and no sentence that is too long for it."""
    jobs, references, search, count = [], [], SearchSpec(), min(most, len(case.rows))
    for place in (step * len(case.rows) // count for step in range(count)):
        written, tokens = annotation.parse(as_line(case.annotated_sources[place]).strip(), router.fields)
        text, reference = mask_row([written, case.references[0][place]])
        if text and reference and len(text.encode()) <= router.max_bytes:
            jobs.append(
                Job(text, *case.direction, search, annotation=annotation.carry(written, tokens, text))
            )
            references.append(reference)
    return jobs, references
