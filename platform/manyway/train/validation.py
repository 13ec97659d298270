"""A fixed sample of the dev data, and each direction's loss and chrF on it."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.distributed as dist

from manyway.data.batches import Batch
from manyway.data.prepared import DevPair, Prepared
from manyway.evaluate.metrics import chrf
from manyway.languages import Direction
from manyway.spec.decoding import SearchSpec
from manyway.train.objective import Objective
from manyway.translate.backend import Job

if TYPE_CHECKING:
    from manyway.train.zero import Sharded

_SENTENCES_A_PASS = 128
_GREEDY = SearchSpec(beam=1)

DevSample = dict[Direction, list[DevPair]]


def sample_dev(
    data: Prepared, directions: Collection[Direction], sentences: int, max_length: int
) -> DevSample:
    """The directions that have dev data, each with an equal share of `sentences`, and at least two."""
    sample = {
        direction: [
            pair
            for pair in data.dev_pairs(direction, max(2, sentences // len(directions)))
            if max(len(pair.example.source), len(pair.example.target)) <= max_length // 2
        ]
        for direction in directions
    }
    return {direction: pairs for direction, pairs in sample.items() if pairs}


def dev_losses(
    sample: DevSample, data: Prepared, objective: Objective, sharded: "Sharded", device: torch.device
) -> dict[Direction, float]:
    """For a target token. Every rank makes the same number of passes, as ZeRO-3 requires."""
    examples = [pair.example for each in sample.values() for pair in each]
    losses, stride = torch.zeros(len(examples), device=device), _SENTENCES_A_PASS * dist.get_world_size()
    for start in range(0, len(examples), stride):
        own = slice(start + dist.get_rank(), start + stride, dist.get_world_size())
        batch = Batch.of(examples[own], data.codec, device)
        losses[own] = sharded.measure(partial(objective.sentence_losses, batch=batch))
    dist.all_reduce(losses)
    sums = np.split(losses.cpu().numpy(), np.cumsum([len(each) for each in sample.values()]))
    return {
        direction: float(own_losses.sum()) / sum(len(pair.example.target) + 1 for pair in each)
        for (direction, each), own_losses in zip(sample.items(), sums, strict=False)
    }


def dev_chrf(sample: DevSample, translate: Callable[[Sequence[Job]], list[str]]) -> dict[Direction, float]:
    """With greedy search. The ranks share out the directions, and each gets all the scores."""
    own = list(sample)[dist.get_rank() :: dist.get_world_size()]
    outputs = iter(translate([job_of(pair, _GREEDY) for each in own for pair in sample[each]]))
    scores = {
        each: chrf([next(outputs) for _ in sample[each]], [pair.reference for pair in sample[each]])
        for each in own
    }
    shares = [scores] * dist.get_world_size()
    dist.all_gather_object(shares, scores)
    return {direction: score for share in shares for direction, score in share.items()}


def job_of(pair: DevPair, search: SearchSpec) -> Job:
    return Job(
        pair.source, *pair.example.direction, search, tags=pair.example.tags, annotation=pair.annotation
    )
