"""Reranking and a profile's search settings, over backends with no model."""

import threading
from concurrent.futures import Future

import pytest

import mirror
import toy
from manyway.errors import UserError
from manyway.spec.decoding import SearchSpec
from manyway.spec.profile import Profile
from manyway.translate.backend import Hypothesis, Job, Output
from manyway.translate.profiled import UNRANKED, ProfiledBackend
from manyway.translate.rerank import Judge

LIST = Hypothesis("a", -1, ("cut short",)), Hypothesis("b", -2), Hypothesis("c", -3)
JOB = Job("Text", "en", "de", SearchSpec())


class Fixed:
    """Finds `LIST`, and gives its texts these scores."""

    def __init__(self, *scores):
        self.scores, self.jobs, self.futures = dict(zip("abc", scores, strict=True)), [], []

    def run(self, jobs):
        self.jobs += jobs
        return [Output(LIST[: job.search.n_best], 2, ("cut short",)) for job in jobs]

    def submit(self, jobs):
        self.futures = [Future() for _ in jobs]
        return self.futures

    def score(self, jobs, translations):
        if any("long" in job.text for job in jobs):
            raise UserError("too long")
        return [self.scores[text] for text in translations]


def profiled(*judges, directions=("*:*",), **profile):
    engine, manifest = Fixed(-1, -2, -3), toy.manifest(directions=directions)
    profile = Profile.parse({"model": "m", "rerank": ["r"] * len(judges)} | profile)
    return engine, ProfiledBackend(engine, [Judge(Fixed(*scores), manifest) for scores in judges], profile)


def test_the_best_mean_wins_though_no_model_put_it_first():
    engine, backend = profiled((-9, -2, -1.5))
    translator = mirror.translator(backend)
    (result,) = translator.translate(["Text"], "de", "en", n_best=2)
    assert (result.text, result.score, result.warnings) == ("b", -2, ())
    assert [(other.text, other.score) for other in result.alternatives] == [("c", -2.25)]
    assert (engine.jobs[0].search.n_best, engine.jobs[0].search.beam) == (8, 8)
    assert translator.score(["Text"], ["c"], "de", "en") == [-2.25]


@pytest.mark.parametrize(("weights", "best"), [([1, 0, 0], "a"), ([1, 9, 0], "b"), ([0, 1, 3], "c")])
def test_weights_count(weights, best):
    (output,) = profiled((-9, -1, -3), (-9, -9, -1), rerank_weights=weights)[1].run([JOB])
    assert (output.hypotheses[0].text, output.warnings) == (best, ("cut short",) * (best == "a"))


def test_a_judge_is_left_out_where_it_cannot_score_and_the_result_says_so():
    jobs = [JOB, Job("long", "en", "de", SearchSpec()), Job("Text", "en", "fr", SearchSpec())]
    outputs = profiled((-9, -1, -9), directions=["en:de"])[1].run(jobs)
    assert [(o.hypotheses[0].text, UNRANKED in o.warnings) for o in outputs] == [
        ("b", False), ("a", True), ("a", True)
    ]  # fmt: skip


def test_submitted_jobs_are_reranked_fail_alone_and_can_be_cancelled():
    engine, backend = profiled((-9, -1, -9))
    before = threading.active_count()
    done, failed, cancelled = backend.submit([JOB] * 3)
    assert threading.active_count() == before + 1
    assert cancelled.cancel() and engine.futures[2].cancelled()
    engine.futures[0].set_result(Output(LIST, 2))
    engine.futures[1].set_exception(UserError("no"))
    assert done.result(10).hypotheses == (Hypothesis("b", -1.5),)
    assert isinstance(failed.exception(10), UserError)


def test_a_profile_fills_in_only_what_a_search_leaves_open():
    engine, backend = profiled(lm="l", lm_weight=0.3, under_penalty=0.5)
    for options in {}, {"lm_weight": 0, "under_penalty": 0}:
        mirror.translator(backend).translate(["Text"], "de", "en", **options)
    searches = [(job.search.lm_weight, job.search.under_penalty, job.search.align) for job in engine.jobs]
    assert searches == [(0.3, 0.5, True), (0, 0, False)]
