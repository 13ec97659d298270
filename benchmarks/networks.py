"""What each network and loss costs to train: the CPU time of a forward and backward pass on one thread.

    python benchmarks/networks.py

The networks take turns, and each one's quickest pass counts. The optimiser is not in the figure.
"""

import math
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from manyway.data.batches import Batch
from manyway.data.example import Example
from manyway.model.build import build_network
from manyway.model.packed import Dropout
from manyway.model.substrings import Substrings
from manyway.ops import plain
from manyway.ops.training import fused
from manyway.spec.architecture import Architecture
from manyway.spec.training import PRESETS, SHAPE_KEYS
from manyway.text.frames import Frame
from manyway.train.objective import Objective

VOCABULARY, BUCKETS, TOKENS, ROUNDS = 8000, 16384, 1024, 6
CPU = torch.device("cpu")
TINY = dict(zip(SHAPE_KEYS, PRESETS["tiny"], strict=True), vocabulary_size=VOCABULARY)
TORCH_LOOP = SimpleNamespace(**vars(fused) | {"recur": plain.recur})
CASES = {
    "Transformer": ({}, {}),
    "Rotary positions": ({"positions": "rotary"}, {}),
    "LoRA of rank 8, all else frozen": ({"lora_rank": 8}, {}),
    "Substrings": ({"substring_buckets": BUCKETS}, {}),
    "Guided alignment": ({"guided_alignment": True}, {"alignment": 0.2}),
    "Coverage loss": ({}, {"coverage": 0.05}),
    "GRU": ({"kind": "gru"}, {}),
    "GRU as a loop of torch operations": ({"kind": "gru"}, {"ops": TORCH_LOOP}),
    "GRU with coverage as an input": ({"kind": "gru", "coverage_input": True}, {}),
    "LSTM": ({"kind": "lstm"}, {}),
}


def random_batch(random):
    """Sentences about as long as Multi30k's."""
    lengths = random.lognormal(2.6, 0.35, TOKENS).astype(int) + 1
    examples = [
        Example(("en", "de"), *random.integers(4, VOCABULARY, (2, n)).tolist(), links=np.eye(n, dtype=bool))
        for n in lengths[np.cumsum(lengths + 1) < TOKENS]
    ]
    codec = SimpleNamespace(
        frame=lambda *_: Frame((), (2,), 2), source_factor_sizes=(), target_factor_sizes=()
    )
    return Batch.of(examples, codec, CPU)


def network_of(fields):
    network = build_network(Architecture(**TINY | fields)).bfloat16()
    for name, parameter in network.named_parameters():
        parameter.requires_grad_("lora" in name or "lora_rank" not in fields)
    return network


def main():
    fused.use_threads(1)
    random = np.random.default_rng(0)
    batch, substrings = (
        random_batch(random),
        Substrings(random.integers(BUCKETS, size=(VOCABULARY, 13)), BUCKETS, CPU),
    )
    objective = Objective(fused, Dropout(), 0.1, substrings=substrings)
    networks = {name: network_of(fields) for name, (fields, _) in CASES.items()}
    best = dict.fromkeys(CASES, math.inf)
    for _ in range(ROUNDS):
        for name, network in networks.items():
            started = time.process_time()
            replace(objective, **CASES[name][1]).loss(network, batch).backward()
            best[name] = min(best[name], time.process_time() - started)
            network.zero_grad()
    for name, seconds in best.items():
        print(f"| {name} | {1000 * seconds:.0f} |")


if __name__ == "__main__":
    main()
