"""Check the GPU training ops against the plain ones, then time a forward and backward pass.

    python benchmarks/gpu_training.py [--preset big] [--tokens 16384]

It starts neither Ray nor DeepSpeed, so the optimiser is not in the figure. Without a GPU it checks the
compiled ops on the CPU, in fp32; use a small preset there.
"""

import argparse
import time
from types import SimpleNamespace

import numpy as np
import torch

from manyway.data.batches import Batch
from manyway.data.example import Example
from manyway.model.build import build_network
from manyway.model.packed import Dropout
from manyway.ops import plain
from manyway.ops.training import gpu
from manyway.spec.architecture import Architecture
from manyway.spec.training import PRESETS, SHAPE_KEYS
from manyway.text.codec import Frame
from manyway.train.cost import flops_per_token
from manyway.train.objective import Objective

VOCABULARY = 32000
DEVICE, DTYPE = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)


def random_batch(tokens, seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(5, 55, (tokens // 30, 2))
    pairs = [
        Example(("en", "de"), *(random.integers(4, VOCABULARY, n).tolist() for n in pair)) for pair in lengths
    ]
    codec = SimpleNamespace(
        frame=lambda *_: Frame((4,), (2,), 2), source_factor_sizes=(), target_factor_sizes=()
    )
    return Batch.of(pairs, codec, torch.device(DEVICE))


def gradient(network, objective, batch):
    return torch.autograd.grad(objective.loss(network, batch), list(network.parameters()))


def seconds(work, items):
    """For each item, after a round of warm-up."""
    for _ in range(2):
        started = time.perf_counter()
        for item in items:
            work(item)
        torch.get_device_module(DEVICE).synchronize()
    return (time.perf_counter() - started) / len(items)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--preset", choices=PRESETS, default="big")
    parser.add_argument("--tokens", type=int, default=16384)
    options = parser.parse_args()
    shape = Architecture(
        vocabulary_size=VOCABULARY, **dict(zip(SHAPE_KEYS, PRESETS[options.preset], strict=True))
    )
    network = build_network(shape).to(DEVICE, DTYPE)
    batches = [random_batch(options.tokens, seed) for seed in range(5)]

    expected, found = (gradient(network, Objective(ops, Dropout(), 0.1), batches[0]) for ops in (plain, gpu))
    error = max(
        ((a - b).float().norm() / a.float().norm()).item() for a, b in zip(expected, found, strict=True)
    )
    print(f"largest relative difference from the plain gradient: {error:.1e}")
    if not error < 0.1:
        raise SystemExit("the GPU ops are wrong")

    side = 8 * shape.width
    square = torch.randn(side, side, device=DEVICE, dtype=DTYPE)
    peak = 2 * side**3 / seconds(lambda x: x @ x, [square] * 20)
    tokens = np.mean([(batch.labels >= 0).sum().item() for batch in batches])
    for ops in plain, gpu:
        objective = Objective(ops, Dropout(residual=0.1), 0.1)
        speed = tokens / seconds(
            lambda batch, objective=objective: gradient(network, objective, batch), batches
        )
        share = speed * flops_per_token(shape) / peak
        print(
            f"{ops.__name__}: {speed:,.0f} target tokens/s, {share:.0%} of {peak / 1e12:.1f} TFLOPS of matmul"
        )


if __name__ == "__main__":
    main()
