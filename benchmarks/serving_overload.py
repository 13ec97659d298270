"""Send five times what the service can translate; count the statuses, and watch its memory.

python benchmarks/serving_overload.py MODEL DATA
"""

import argparse
import asyncio
import itertools
import time
from collections import Counter

import psutil
import uvloop
from serving_load import Answer, in_turn, milliseconds, over_http, questions, session, timed, until

from manyway.bundle.manifest import Manifest
from manyway.cluster.serve.run import serving
from manyway.spec.serving import ServeSpec

OVERLOAD = 5
WINDOW, WINDOWS = 10, 6


def memory() -> str:
    sizes = {each: each.memory_info().rss for each in psutil.Process().children(recursive=True)}
    gateway = sum(size for each, size in sizes.items() if each.cmdline()[0].endswith(":gateway"))
    return f"{sum(sizes.values()) >> 20} MB, of which the gateway has {gateway >> 20}"


async def overload(url: str, work: list, rate: float | None) -> None:
    async with session() as http:
        ask, start = over_http(http, url), time.monotonic()
        capacity = len(await in_turn(ask, until(6, work), 64)) / (time.monotonic() - start)
        rate = rate or OVERLOAD * capacity
        print(f"capacity {capacity:.0f} requests a second, {memory()}; sending {rate:.0f} a second")
        sent: list[asyncio.Task[Answer]] = []
        upcoming, start = itertools.cycle(work), time.monotonic()
        for window in range(1, WINDOWS + 1):
            while (elapsed := time.monotonic() - start) < window * WINDOW:
                due = range(len(sent), int(elapsed * rate))
                sent += [asyncio.create_task(timed(ask, next(upcoming))) for _ in due]
                await asyncio.sleep(0.01)
            print(f"after {window * WINDOW} s: {memory()}")
        answers = await asyncio.gather(*sent)
        seconds = time.monotonic() - start
    for status, count in sorted(Counter(answer.status for answer in answers).items()):
        tail = milliseconds([answer for answer in answers if answer.status == status], 95)
        print(f"{status}: {count} answers, {count / seconds:.0f} a second, p95 {tail:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--rate", type=float, help="requests a second, in place of five times the capacity")
    options = parser.parse_args()
    work = questions(options.data, Manifest.read(options.model).languages)
    with serving(ServeSpec(model=options.model, cache=0), port=0) as url:
        uvloop.run(overload(url, work, options.rate))


if __name__ == "__main__":
    main()
