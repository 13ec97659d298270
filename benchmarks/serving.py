"""manyway's service against CTranslate2 behind Ray Serve, and against its own bare engine.

    python benchmarks/serving.py MODEL DATA WORK_DIR

MODEL is a small trained model, which is grown to base size in WORK_DIR. DATA is a multi-way corpus in its
languages. Both sides decode the same weights in int8 with the whole vocabulary, behind one HAProxy.
"""

import argparse
import asyncio
import itertools
import os
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cpuinfo
import psutil
import uvloop
from serving_load import Answer, Ask, Question, in_turn, milliseconds, over_http, questions, session
from serving_model import grow

from manyway.bundle.exporting import export_model
from manyway.bundle.manifest import Manifest
from manyway.cluster.serve.run import serving
from manyway.engine.engine import Engine
from manyway.evaluate.metrics import chrf
from manyway.spec.base import with_overrides
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.spec.serving import ServeSpec
from manyway.translate.backend import Job

SENTENCES = {1: 40, 8: 120, 64: 640}
"""For each number of clients, the sentences in one run."""

Run = tuple[float, list[Answer]]
"""Sentences a second, and the answers."""

MAX_DISTURBANCE, MAX_ATTEMPTS = 0.05, 4


def others_seconds() -> float:
    """The processor time of other programs so far."""
    machine, this = psutil.cpu_times(), psutil.Process()
    own = sum(sum(process.cpu_times()[:4]) for process in (this, *this.children(recursive=True)))
    return machine.user + machine.nice + machine.system - own


def until_undisturbed() -> Iterator[float]:
    """The start of each attempt at a timing. It is repeated if other programs disturbed it."""
    for _ in range(MAX_ATTEMPTS):
        others, start = others_seconds(), time.perf_counter()
        yield start
        if (taken := (others_seconds() - others) / (time.perf_counter() - start)) < MAX_DISTURBANCE:
            return
    print(f"  a timing is unsound: other programs took {taken:.0%} of a core")


async def run(ask: Ask, work: Sequence[Question], clients: int) -> Run:
    for start in until_undisturbed():
        answers = await in_turn(ask, work, clients)
        rate = len(answers) / (time.perf_counter() - start)
    assert {answer.status for answer in answers} == {200}
    return rate, answers


def peer_settings(clients: int) -> list[tuple]:
    """Workers, threads, batch, part, wait and bound."""
    cores = len(os.sched_getaffinity(0))
    each = max(1, clients // cores)
    if clients == 1:
        return [(1, cores, 1, 1), (1, cores, 1, 1, 0, True), (1, 1, 1, 1)]
    spread = [(each, each, 0.03), (each, each // 2, 0.03)]
    return [*((cores, 1, *setting) for setting in spread), (1, cores, clients, min(clients, 32), 0.03, True)]


async def compare(
    url: str, tags: dict[str, str], export: Path, work: list[Question], options: argparse.Namespace
) -> dict[int, list[Run]]:
    """Print both sides' figures, and return manyway's runs."""
    from serving_peer import Setting, deploy

    peers = [await asyncio.to_thread(deploy, export, tags, options.beam, bound) for bound in (False, True)]
    ours = {}
    async with session() as http:
        sides = {"manyway": over_http(http, url)}

        async def use(setting: Setting) -> None:
            route, handle = peers[setting.bound]
            await handle.use.remote(setting)
            sides["CTranslate2"] = over_http(http, url + route)

        print("| Clients | Side | Sentences/s | Median ms | p95 ms | chrF |\n|---|---|---|---|---|---|")
        for clients in options.clients:
            count, speeds = SENTENCES[clients], {}
            for setting in (Setting(*values) for values in peer_settings(clients)):
                await use(setting)
                await in_turn(sides["CTranslate2"], work[:4], 4)
                speeds[setting], _ = await run(
                    sides["CTranslate2"], work[-max(count // 4, 3 * clients) :], clients
                )
            best = max(speeds, key=speeds.__getitem__)
            await use(best)
            await in_turn(sides["manyway"], work[:64], 64)
            runs: dict[str, list[Run]] = {name: [] for name in sides}
            for turn in range(options.rounds):
                for name, ask in sides.items():
                    await asyncio.sleep(0.3)  # the other side's threads stop spinning
                    runs[name].append(await run(ask, share(work, clients, turn), clients))
            for name, results in runs.items():
                report(clients, name, results)
            ratios = [own[0] / theirs[0] for own, theirs in zip(*runs.values(), strict=True)]
            print(f"  ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
            print(f"  peer's best: {best}")
            print(
                f"  peer's settings gave {', '.join(f'{rate:.1f}' for rate in speeds.values())}", flush=True
            )
            ours[clients] = runs["manyway"]
    return ours


def time_bare(engine: Engine, work: list[Question], options: argparse.Namespace) -> dict[int, list[Run]]:
    """The same sentences without HTTP: one at a time, and all in one call."""
    search = SearchSpec(beam=options.beam)

    def call(asked: Sequence[Question]) -> list[Answer]:
        start = time.perf_counter()
        outputs = engine.run([Job(each.text, each.source, each.target, search) for each in asked])
        seconds = time.perf_counter() - start
        return [Answer(q, 200, o.hypotheses[0].text, seconds) for q, o in zip(asked, outputs, strict=True)]

    call(work[:64])
    runs: dict[int, list[Run]] = {clients: [] for clients in (1, 64) if clients in options.clients}
    for clients, turn in itertools.product(runs, range(options.rounds)):
        asked = share(work, clients, turn)
        for start in until_undisturbed():
            answers = [answer for each in asked for answer in call([each])] if clients == 1 else call(asked)
            rate = len(answers) / (time.perf_counter() - start)
        runs[clients].append((rate, answers))
    return runs


def share(work: list[Question], clients: int, turn: int) -> list[Question]:
    return work[turn * SENTENCES[clients] :][: SENTENCES[clients]]


def speed(runs: list[Run]) -> float:
    return statistics.median(rate for rate, _ in runs)


def latency(runs: list[Run], percentile: float) -> float:
    return milliseconds([answer for _, answers in runs for answer in answers], percentile)


def report(clients: int, name: str, runs: list[Run]) -> None:
    answers = [answer for _, answers in runs for answer in answers]
    score = chrf([answer.text for answer in answers], [answer.question.reference for answer in answers])
    middle, tail = latency(runs, 50), latency(runs, 95)
    print(f"| {clients} | {name} | {speed(runs):.1f} | {middle:.1f} | {tail:.1f} | {score:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data")
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("settings", nargs="*", help="for manyway's service, as dotted.key=value")
    parser.add_argument("--clients", type=int, nargs="*", choices=list(SENTENCES), default=list(SENTENCES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beam", type=int, default=4)
    options = parser.parse_args()

    model, export = options.work_dir / "base", options.work_dir / "base-ctranslate2"
    if not export.exists():
        export_model(grow(options.model, model), export, "ctranslate2")
    work = questions(options.data, Manifest.read(model).languages)
    settings = {"model": str(model), "cache": 0, "beam": options.beam}
    print(cpuinfo.get_cpu_info()["brand_raw"], f"with {len(os.sched_getaffinity(0))} cores")
    with Engine.open(model, EngineSpec()) as engine:
        # The bare engine runs before and after the service, so that it has the machine to itself.
        bare = [time_bare(engine, work, options)]
        with serving(ServeSpec.parse(with_overrides(settings, options.settings)), port=0) as url:
            ours = uvloop.run(compare(url, dict(engine.codec.tags), export, work, options))
        bare.append(time_bare(engine, work, options))
    for clients in bare[0]:
        for name, results in zip(("bare engine, before", "bare engine, after"), bare, strict=True):
            report(clients, name, results[clients])
        alone, served = bare[0][clients] + bare[1][clients], ours[clients]
        if clients == 1:
            print(f"  HTTP adds {latency(served, 50) - latency(alone, 50):.1f} ms to the median")
        else:
            print(f"  the service reaches {speed(served) / speed(alone):.0%} of the bare engine")


if __name__ == "__main__":
    main()
