"""A fixed sample of the dev data, and each direction's loss on it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.distributed as dist

from manyway.data.batches import Batch, Pair
from manyway.data.prepared import Prepared
from manyway.languages import Direction
from manyway.train.objective import Objective
from manyway.train.zero import Sharded

_SENTENCES_A_PASS = 128


@dataclass(frozen=True)
class DevPair:
    source: str
    reference: str
    ids: Pair


DevSample = dict[Direction, list[DevPair]]


def sample_dev(data: Prepared, sentences: int, max_length: int) -> DevSample:
    """The directions that have dev data, each with an equal share of `sentences`, and at least two."""
    codec, sample = data.codec, defaultdict(list)
    for direction in data.directions:
        texts = data.pairs("dev", direction, max(2, sentences // len(data.directions)))
        for source, reference in zip(*texts, strict=True):
            ids = codec.source_vocabulary.encode(source), codec.target_ids(reference)
            if max(map(len, ids)) <= max_length // 2:
                sample[direction].append(DevPair(source, reference, (direction, *ids)))
    return dict(sample)


def dev_losses(
    sample: DevSample, data: Prepared, objective: Objective, sharded: Sharded, device: torch.device
) -> dict[Direction, float]:
    """For a target token. Every rank makes the same number of passes, as ZeRO-3 requires."""
    pairs = [pair.ids for each in sample.values() for pair in each]
    losses, stride = torch.zeros(len(pairs), device=device), _SENTENCES_A_PASS * dist.get_world_size()
    for start in range(0, len(pairs), stride):
        own = slice(start + dist.get_rank(), start + stride, dist.get_world_size())
        batch = Batch.of(pairs[own], data.codec, device)
        losses[own] = sharded.measure(partial(objective.sentence_losses, batch=batch))
    dist.all_reduce(losses)
    sums = np.split(losses.cpu().numpy(), np.cumsum([len(each) for each in sample.values()]))
    return {
        direction: float(own_losses.sum()) / sum(len(pair.ids[2]) + 1 for pair in each)
        for (direction, each), own_losses in zip(sample.items(), sums, strict=False)
    }
