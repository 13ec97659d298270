"""What is particular to the GPU's path. `either_path` puts it through the engine's other tests."""

import numpy as np
import pytest
import torch

import naive
from manyway.engine.gpu import Tensors
from manyway.engine.models import Model, Models
from manyway.ops.decoding.rows import Rows
from manyway.search import pickers, rules
from manyway.search.lane import Lane
from manyway.search.request import Request, Source
from manyway.search.scorers import Member

SIZE = 128


def scorer_of(head="best", device="cpu", dtype=torch.float32, passes=1, **shape):
    rows = Rows.allocate(32, 128, np.zeros(SIZE, np.uint8))
    models = Models([Model(naive.network(SIZE, **shape), None)])
    members = [Member(0, rows, np.full(32, 0.5, np.float32), fused=place == 2) for place in range(passes)]
    tensors = Tensors(models, np.arange(SIZE), torch.device(device), dtype)
    return rows, tensors.scorer(members, 999, head, watched=passes > 1)


def search(capture=None, dtype=torch.float32):
    rows, scorer = scorer_of(dtype=dtype)
    scorer._capture = capture
    lane = Lane(rows, 999, scorer, [rules.well_formed], pickers.Best())
    for most in (3, 9, 40):
        lane.admit(Request((Source((5, 6, most)),), [2], [7] * most, 2, beam=1, least=0, most=most))
    for most in (4, 5):
        lane.admit(Request((Source((most,)),), [2], [], 2, beam=4, least=0, most=most))
    found = {}
    while lane.requests:
        found |= lane.step()
    return found


def test_a_few_captured_steps_serve_every_batch():
    captured = []

    def capture(step):
        captured.append(step.args)
        return step

    assert search(capture) == search()
    assert captured == [(8, 32), (32, 32), (8, 64)]


def test_a_captured_step_that_differs_is_refused():
    with pytest.raises(RuntimeError, match="differs from the plain one"):
        search(capture=lambda step: lambda: None)


@pytest.mark.parametrize("head", ["best", "draw", "probe"])
@pytest.mark.parametrize(
    "more", [{}, {"passes": 3, "positions": "rotary"}, {"kind": "lstm", "coverage_input": True}]
)
def test_a_step_never_reads_a_value_on_the_host(head, more):
    """Tensors on the meta device have no values, so `item`, `nonzero` or a copy to the host would raise."""
    _, scorer = scorer_of(head, "meta", torch.bfloat16, **more)
    scorer._compute(8, 32)
    with pytest.raises((RuntimeError, NotImplementedError), match="meta"):
        scorer.step(1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_near_fp32(dtype):
    half, full = search(dtype=dtype), search()
    for slot in range(3):
        assert half[slot][0].log_prob == pytest.approx(full[slot][0].log_prob, rel=0.03)
