"""Move load from French to German, and plot how the pools follow it.

python benchmarks/serving_timeline.py MODEL DATA docs/images/scaling.svg
"""

import argparse
import asyncio
import time
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
from serving_load import gauges, in_turn, over_http, questions, session, until

from manyway.cluster.serve.run import serving
from manyway.spec.serving import ServeSpec

COLOURS = {"fr": "tab:blue", "de": "tab:orange"}
PHASES = (("fr", 35), ("de", 35), (None, 25))
CLIENTS = 32
POOL = {"min_replicas": 0, "max_replicas": 2, "target_tokens": 200, "grow_after": 3, "shrink_after": 5}


async def record(url: str, data: str) -> dict[str, list]:
    """Each second: the time, and for each pool its sentences so far and its replicas."""
    work = [each for each in questions(data, ["en", *COLOURS]) if each.source == "en"]
    rows: dict[str, list] = {language: [] for language in COLOURS}
    start = time.monotonic()
    async with session() as http:

        async def watch() -> None:
            while True:
                done = await gauges(http, url, "manyway_sentences")
                replicas = await gauges(http, url, "manyway_replicas")
                for language, row in rows.items():
                    pool = f"pool-{language}"
                    row.append((time.monotonic() - start, done.get(pool, 0), replicas[pool]))
                await asyncio.sleep(1)

        watcher = asyncio.create_task(watch())
        for target, seconds in PHASES:
            if target is None:
                await asyncio.sleep(seconds)
                continue
            asked = until(seconds, [each for each in work if each.target == target])
            answers = await in_turn(over_http(http, url), asked, CLIENTS)
            statuses = dict(Counter(answer.status for answer in answers))
            print(f"{target}: statuses {statuses}; the first answer took {answers[0].seconds:.1f} s")
        watcher.cancel()
    return rows


def plot(rows: dict[str, list], out: str) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    figure, (rate, size) = plt.subplots(2, sharex=True, figsize=(8, 4.2), layout="constrained")
    for language, row in rows.items():
        seconds, done, replicas = np.array(row).T
        style = {"label": f"pool-{language}", "color": COLOURS[language]}
        rate.plot(seconds[1:], np.diff(done) / np.diff(seconds), **style)
        size.step(seconds, replicas, where="post", **style)
        changes = np.flatnonzero(np.diff(replicas)) + 1
        print(language, ", ".join(f"{replicas[at]:.0f} at {seconds[at]:.0f} s" for at in changes))
    ends = np.cumsum([seconds for _, seconds in PHASES])
    for (target, seconds), end in zip(PHASES, ends, strict=True):
        if target:
            rate.text(end - seconds + 1, 1.03, f"load on {target}", transform=rate.get_xaxis_transform())
            for axes in (rate, size):
                axes.axvspan(end - seconds, end, color=COLOURS[target], alpha=0.08, linewidth=0)
    rate.set(ylabel="sentences a second")
    size.set(ylabel="replicas", xlabel="seconds", yticks=range(POOL["max_replicas"] + 1))
    rate.legend(loc="upper right")
    figure.savefig(out, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data", "out"):
        parser.add_argument(name)
    options = parser.parse_args()
    pools = [{"languages": language, **POOL} for language in COLOURS]
    with serving(ServeSpec.parse({"model": options.model, "pools": pools, "cache": 0}), port=0) as url:
        rows = asyncio.run(record(url, options.data))
    plot(rows, options.out)


if __name__ == "__main__":
    main()
