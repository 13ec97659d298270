"""Decoding beside CTranslate2 and transformers: text to text, same weights, same cores, alternating runs.

python benchmarks/decoding.py TINY CORPUS [--parts grid shortlist generate start drift] [--inputs singly file]

TINY is a bundle trained on CORPUS, a folder with train.*, dev.* and test.* in English, German and any others.
The base model has random weights, so both sides are made to write the same number of pieces with it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from decoding_models import Model, matmul_rate, multiplications, random_model, write_vocabulary_map
from decoding_sides import SOURCE, TARGET, Process

import manyway
from manyway.data.corpus import open_corpus, pairs
from manyway.evaluate.metrics import chrf

CORES = len(os.sched_getaffinity(0))
ROUNDS = 3
BASE_LENGTH = 16


@dataclass
class Side:
    process: Process
    system: str
    settings: dict[str, Any]

    def time(self, calls: list[list[str]]) -> tuple[float, list[str]]:
        return self.process.time(self.system, self.settings, calls)

    def tune(self, calls: list[list[str]], choices: list[list[dict[str, Any]]]) -> float:
        """Take the fastest of each group of settings in turn."""
        fastest = self.time(calls)[0]
        for group in choices:
            for change in group:
                seconds = self.process.time(self.system, self.settings | change, calls)[0]
                if seconds < fastest:
                    fastest, self.settings = seconds, self.settings | change
        return fastest


def race(sides: list[Side], calls: list[list[str]], rounds: int = ROUNDS) -> list[tuple[float, list[str]]]:
    """Each side's best time, and its translations."""
    runs = [[side.time(calls) for side in sides] for _ in range(rounds)]
    return [min(times) for times in zip(*runs, strict=True)]


@contextmanager
def ours(model: Model, beam: int, shortlist: bool = False) -> Iterator[Side]:
    settings = {"model": model.bundle, "beam": beam, "length": model.length, "threads": CORES}
    with closing(Process()) as process:
        yield Side(process, "manyway", settings | {"precision": "int8", "shortlist": shortlist})


@contextmanager
def ctranslate2(model: Model, beam: int, calls: list[list[str]], **options: Any) -> Iterator[Side]:
    """At the best of its instruction sets, threads and batch sizes, as found on part of the work."""
    settings = {"model": model.export("ctranslate2"), "beam": beam, "length": model.length, **options}
    whole_file = len(calls) == 1
    calls = [calls[0][:256]] if whole_file else calls[: len(calls) // 4]
    wide = {"CT2_FORCE_CPU_ISA": "AVX512"} if "avx512f" in Path("/proc/cpuinfo").read_text() else {}
    spinning = {"OMP_WAIT_POLICY": "active", **wide}
    bound = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "cores", **spinning}
    with ExitStack() as stack:
        sides = [
            Side(
                stack.enter_context(closing(Process(**environment))),
                "ctranslate2",
                settings | {"workers": workers, "threads": CORES // workers, "batch": 64},
            )
            for workers, environment in ((CORES, {}), (CORES, wide), (1, spinning), (1, bound))
        ]
        times = [side.time(calls)[0] for side in sides]
        print("  CTranslate2 tried:", *(per_line(seconds, calls) for seconds in times), file=sys.stderr)
        side = sides[times.index(min(times))]
        if whole_file:
            side.tune(calls, [[{"batch": batch} for batch in (16, 32, 128)]])
        yield side


def cells(model: Model, lines: list[str], inputs: list[str]) -> Iterator[tuple[str, int, list[list[str]]]]:
    singly = [[line] for line in lines[: 20 if model.length else 200]]
    ways = {"singly": ("one at a time", singly), "file": (f"{len(lines):,} lines", [lines])}
    for name, calls in (ways[way] for way in inputs):
        for beam in (1, 4):
            yield f"{model.name} | {name} | {beam}", beam, calls


def per_line(seconds: float, calls: list[list[str]]) -> str:
    return f"{1000 * seconds / sum(map(len, calls)):.2f} ms"


def grid(models: list[Model], lines: list[str], references: list[str], inputs: list[str]) -> None:
    rate, ratios = matmul_rate(CORES), []
    print(f"int8 matmul limit: {rate / 1e9:.0f} G multiply-adds a second")
    print(
        "Model | Input | Beam | manyway | CTranslate2 | Ratio | Of the limit | Peer's settings | chrF, both"
    )
    for model in models:
        for name, beam, calls in cells(model, lines, inputs):
            with ours(model, beam) as we, ctranslate2(model, beam, calls) as peer:
                (seconds, texts), (peer_seconds, peer_texts) = race([we, peer], calls)
            ratios.append(peer_seconds / seconds)
            limit = multiplications(model, lines[: len(texts)], beam) / rate
            best = "{workers} x {threads} threads, batch {batch}".format(**peer.settings)
            quality = [f"{chrf(side, references[: len(side)]):.2f}" for side in (texts, peer_texts)]
            print(
                *(name, per_line(seconds, calls), per_line(peer_seconds, calls), f"{ratios[-1]:.2f}"),
                *(
                    f"{limit / seconds:.0%}",
                    best + ", AVX-512" * ("CT2_FORCE_CPU_ISA" in peer.process.environment),
                ),
                "" if model.length else ", ".join(quality),
                sep=" | ",
            )
    print(f"geometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


def shortlist(model: Model, lines: list[str], inputs: list[str]) -> None:
    print(f"the list for {TARGET} holds {write_vocabulary_map(model):.0%} of the vocabulary")
    print(
        "Model | Input | Beam | manyway, shortlist | Ratio to CTranslate2 | Ratio to it with a vocabulary map"
    )
    for name, beam, calls in cells(model, lines, inputs):
        with (
            ours(model, beam, shortlist=True) as we,
            ctranslate2(model, beam, calls) as peer,
            ctranslate2(model, beam, calls, use_vmap=True) as mapped,
        ):
            (seconds, _), *peers = race([we, peer, mapped], calls, rounds=2)
        print(name, per_line(seconds, calls), *(f"{other / seconds:.2f}" for other, _ in peers), sep=" | ")


def generate(model: Model, lines: list[str], references: list[str]) -> None:
    print("Beam | manyway | transformers.generate | Ratio | Peer's settings | chrF, both")
    for beam in (1, 4):
        settings = {"model": model.export("transformers"), "beam": beam, "dtype": "float32", "batch": 64}
        with ours(model, beam) as we, closing(Process()) as process:
            peer = Side(process, "transformers", settings)
            peer.tune([lines[:256]], [[{"dtype": "bfloat16"}], [{"batch": 32}, {"batch": 128}]])
            (seconds, texts), (peer_seconds, peer_texts) = race([we, peer], [lines], rounds=2)
        print(
            *(
                beam,
                per_line(seconds, [lines]),
                per_line(peer_seconds, [lines]),
                f"{peer_seconds / seconds:.1f}",
            ),
            "{dtype}, batch {batch}".format(**peer.settings),
            ", ".join(f"{chrf(side, references):.2f}" for side in (texts, peer_texts)),
            sep=" | ",
        )


def start(models: list[Model], line: str) -> None:
    """A new process, from its start to its first translation. The first model is too small to count."""
    print("Model | Precision | Weights on disk | First translation | Peak memory")
    program = (
        "import sys, manyway; model, precision, line = sys.argv[1:];"
        f"manyway.load(model, precision, device='cpu').translate([line], {TARGET!r}, {SOURCE!r});"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], flush=True)"
    )
    for model in models:
        size = sum(file.stat().st_size for file in model.bundle.glob("weights-*"))
        for precision in ("int8", "fp32"):
            runs = []
            for _ in range(2):
                began, command = (
                    time.perf_counter(),
                    [sys.executable, "-c", program, model.bundle, precision, line],
                )
                with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                    assert process.stdout
                    peak = int(process.stdout.readline()) * 1024
                    runs.append(time.perf_counter() - began)
            print(
                f"{model.name} | {precision} | {size / 1e6:.0f} MB | {min(runs):.2f} s | {peak / 1e6:.0f} MB"
            )


def drift(model: Model, lines: list[str], references: list[str]) -> None:
    print("Precision | Shortlist | chrF | Lines equal to fp32's | Lines that differ when translated alone")
    exact = None
    for precision, listed in (("fp32", False), ("bf16", False), ("int8", False), ("int8", True)):
        translator = manyway.load(model.bundle, precision, shortlist=listed, device="cpu", cache=0)
        texts = [result.text for result in translator.translate(lines, TARGET, SOURCE)]
        alone = [translator.translate([line], TARGET, SOURCE)[0].text for line in lines]
        exact = exact or texts
        equal, moved = sum(map(str.__eq__, texts, exact)), sum(map(str.__ne__, texts, alone))
        print(f"{precision} | {listed} | {chrf(texts, references):.2f} | {equal / len(lines):.1%} | {moved}")


def main() -> None:
    parts = ["grid", "shortlist", "generate", "start", "drift"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiny", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--inputs", nargs="+", choices=["singly", "file"], default=["singly", "file"])
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    lines, references = (
        side[:1000] for side in pairs(open_corpus(arguments.corpus / "test").table(), (SOURCE, TARGET))
    )
    processor = Path("/proc/cpuinfo").read_text().split("model name")[-1].splitlines()[0].strip("\t :")
    print(f"{processor}, {CORES} cores; times are for each line")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        tiny = Model("tiny", arguments.tiny, work)
        base = random_model("base", arguments.corpus, work, layers=6, width=512, length=BASE_LENGTH)
        for part in arguments.parts:
            print(f"\n{part}")
            if part == "grid":
                grid([tiny, base], lines, references, arguments.inputs)
            elif part == "shortlist":
                shortlist(base, lines, arguments.inputs)
            elif part == "generate":
                generate(tiny, lines, references)
            elif part == "start":
                empty = random_model("runtime alone", arguments.corpus, work, layers=1, width=8, length=1)
                start([empty, tiny, base], lines[0])
            else:
                drift(tiny, lines, references)


if __name__ == "__main__":
    main()
