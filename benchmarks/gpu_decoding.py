"""Check the GPU's decoding against the CPU's in fp32, and then time it.

python benchmarks/gpu_decoding.py MODEL FILE --from en --to de [--rehearse]

`--rehearse` runs the GPU's code on the CPU, with no capture, to try out this script.
"""

import argparse
import sys
import time
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import torch

from manyway.engine import engine as engine_module
from manyway.engine.engine import Engine
from manyway.engine.gpu import Tensors
from manyway.evaluate.metrics import chrf
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.text.lines import read_lines
from manyway.translate.backend import Job

CHECKED = 200
LIMITS = {"fp32": (1e-3, 99.0), "fp16": (0.05, 90.0), "bf16": (0.2, 85.0)}
"""The greatest error in a score, and the least chrF with the CPU's translations as references."""


def open_on_gpu(model: str, precision: str, rehearse: bool) -> Engine:
    dtype = engine_module.DTYPES[precision]
    on_cpu = patch.object(
        engine_module,
        "_make_ready",
        lambda models, order, _: Tensors(models, order, torch.device("cpu"), dtype),
    )
    settings = {"device": "cpu"} if rehearse else {"device": "cuda", "precision": precision}
    with on_cpu if rehearse else nullcontext():
        return Engine.open(model, EngineSpec.parse({**settings, "shortlist": False}))


def best_texts(engine: Engine, jobs: list[Job]) -> list[str]:
    return [output.hypotheses[0].text for output in engine.run(jobs)]


def lines_a_second(engine: Engine, calls: list[list[Job]]) -> float:
    """Timed on the second pass: the first captures the steps, and checks each against the plain one."""
    for _ in range(2):
        start = time.perf_counter()
        for jobs in calls:
            engine.run(jobs)
    return sum(map(len, calls)) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--from", dest="source", required=True)
    parser.add_argument("--to", dest="target", required=True)
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    if not arguments.rehearse and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    lines = [line for line in read_lines(arguments.file) if line.strip()]

    def jobs(count: int, **search: int) -> list[Job]:
        spec = SearchSpec.parse(search)
        return [Job(line, arguments.source, arguments.target, spec) for line in lines[:count]]

    with Engine.open(arguments.model, EngineSpec(precision="fp32", device="cpu", shortlist=False)) as cpu:
        expected = best_texts(cpu, jobs(CHECKED))
        scores = np.array(cpu.score(jobs(CHECKED), expected))
    print("A rehearsal on the CPU" if arguments.rehearse else torch.cuda.get_device_name())
    for precision, (most_error, least_chrf) in LIMITS.items():
        with open_on_gpu(arguments.model, precision, arguments.rehearse) as gpu:
            error = np.abs(gpu.score(jobs(CHECKED), expected) - scores).max()
            agreement = chrf(best_texts(gpu, jobs(CHECKED)), expected)
            print(f"{precision}: scores within {error:.1e}, chrF {agreement:.1f} against the CPU")
            if not (error <= most_error and agreement >= least_chrf):
                sys.exit("the GPU's results are too far from the CPU's")
            narrow, greedy = (
                best_texts(gpu, asked) for asked in (jobs(8, sample=True, top_k=1), jobs(8, beam=1))
            )
            if precision == "fp32" and narrow != greedy:  # in 16 bits, logits tie
                sys.exit("sampling from one candidate differs from greedy search")
            for beam in (1, 4):
                singly = lines_a_second(gpu, [[job] for job in jobs(50, beam=beam)])
                together = lines_a_second(gpu, [jobs(len(lines), beam=beam)])
                print(f"  beam {beam}: {singly:.0f} lines a second one at a time, {together:.0f} together")


if __name__ == "__main__":
    main()
