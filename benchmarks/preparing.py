"""Time `manyway prepare` on a multi-way Parquet corpus, and on one ten times its size.

    python benchmarks/preparing.py CORPUS WORK [--rows N] [--times 10]

CORPUS has train.parquet and dev.parquet. Each further copy of a row has a number added to its sentences, so
that none is dropped as a duplicate. Both sizes learn a vocabulary of the same size, and Ray is used wherever
the command itself would use it. The aim is at most 1.2 times the time for each row. A few steps of
training on each then show whether a worker's memory grows with the corpus.
"""

import argparse
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from training_peer import run as run_training

from manyway.data.corpus import open_corpus
from manyway.data.prepared import Prepared
from manyway.workflows.prepare import SPREAD_FROM_BYTES

AIM = 1.2
TRAINING = [
    *("model.preset=tiny", "train.steps=60", "train.batch_tokens=2048"),
    *("train.validations=1", "train.validation_directions=en:de"),
]


def write_copies(table: pa.Table, times: int, file: Path) -> None:
    with pq.ParquetWriter(file, table.schema, compression="zstd") as writer:
        writer.write_table(table)
        for copy in range(1, times):
            number, space = (pa.scalar(text, pa.large_string()) for text in (str(copy), " "))
            columns = [pc.binary_join_element_wise(column, number, space) for column in table.columns]
            writer.write_table(pa.table(columns, schema=table.schema))


def measure(arguments: list[str]) -> tuple[float, int]:
    """Seconds, and the most memory that the command's processes held together, looked at each second."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "manyway", "prepare", *arguments], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired, psutil.TimeoutExpired):
            memories = (each.memory_info() for each in (process, *process.children(recursive=True)))
            peak = max(peak, sum(memory.rss - memory.shared for memory in memories))
            process.communicate(timeout=1)
    if process.returncode:
        raise SystemExit("manyway prepare failed")
    return time.perf_counter() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", type=int, help="take only the corpus's first rows")
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--pieces", type=int, default=32000)
    given = parser.parse_args()
    table = open_corpus(given.corpus / "train.parquet").table().slice(0, given.rows)
    given.work.mkdir(parents=True, exist_ok=True)
    seconds = []
    print(
        "| Size | Sentences stored | Runs on | Time | Peak memory | Training's |\n|---|---|---|---|---|---|"
    )
    for times in (1, given.times):
        file, run = given.work / f"{times}x.parquet", given.work / f"{times}x"
        write_copies(table, times, file)
        shutil.rmtree(run, ignore_errors=True)
        keys = {"run_dir": run, "data.train": file, "data.dev": given.corpus / "dev.parquet"}
        arguments = [*(f"{key}={value}" for key, value in keys.items()), f"vocabulary.size={given.pieces}"]
        took, peak = measure(arguments)
        command = [sys.executable, "-m", "manyway", "train", *arguments, *TRAINING]
        worker = run_training(command, run / "log", field="RssAnon")  # the mapped corpus is only cached
        seconds.append(took)
        stored = sum(Prepared.open(run / "data").manifest.counts.stored.values())
        where = "Ray Data" if file.stat().st_size >= SPREAD_FROM_BYTES else "one process"
        memory = f"{peak / 2**30:.1f} GiB | {worker / 2**10:.2f} GiB"
        print(f"| {times}x | {stored:,} | {where} | {took:.1f} s | {memory} |", flush=True)
    ratio = seconds[1] / seconds[0]
    print(f"{ratio:.1f} times the time; the aim is at most {AIM * given.times:g}")
    sys.exit(ratio > AIM * given.times)


if __name__ == "__main__":
    main()
