"""Scoring speed, the size of a report on 9,900 directions, and how often its tests err.

python benchmarks/evaluation.py peer|scale|errors|off-target DATA [--rows N] [--languages N] [--keep DIR]

DATA holds l10n/{dev,test}.parquet and ntrex/. The outputs are references with words left out.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np

from manyway.data.corpus import open_corpus, pairs
from manyway.evaluate.bootstrap import LEVEL, holm, paired_bootstrap
from manyway.evaluate.faults import general_detector, off_target_rate
from manyway.evaluate.metrics import Scorer, Statistics
from manyway.text.lines import read_lines


def damaged(lines: list[str], loss: float, draw: random.Random) -> list[str]:
    return [" ".join(word for word in line.split() if draw.random() > loss) or line[::2] for line in lines]


def write(file: Path, lines: list[str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def run(folder: Path, command: str) -> tuple[float, float]:
    """Seconds of CPU time and megabytes at the peak, start-up included."""
    with (folder / "printed.txt").open("a") as printed:
        arguments = [sys.executable, "-m", *command.split()]
        process = subprocess.Popen(arguments, cwd=folder, stdout=printed, stderr=printed)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "printed.txt").read_text()[-2000:])
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def peer(data: Path, folder: Path) -> None:
    """Three directions of news into German, with intervals; and a paired test of two systems on them."""
    news, draw = open_corpus(data / "ntrex/newstest2019").table(["de", "en", "fr", "cs"]), random.Random(0)
    for language in news.column_names:
        write(folder / f"test.{language}", news[language].to_pylist())
    files = [f"{source}-de.txt" for source in news.column_names[1:]]
    for system in "ab":
        for file in files:
            write(folder / system / file, damaged(news["de"].to_pylist(), 0.3, draw))
    for ours, theirs in (
        ("evaluate a test -o report", "-i a/{0} --confidence"),
        ("compare a b test -o report", "-i a/{0} b/{0} --paired-bs -f text"),
    ):
        seconds = sum(
            run(folder, f"sacrebleu test.de {theirs.format(file)} -m {metrics}")[0]
            for file in files
            for metrics in ("bleu chrf", "chrf --chrf-word-order 2")
        )
        print(f"{ours.split()[0]}: {run(folder, f'manyway {ours}')[0]:.1f} s; sacrebleu: {seconds:.1f} s")


def scale(data: Path, folder: Path, rows: int, languages: int) -> None:
    table, draw = open_corpus(data / "l10n/test.parquet").table(), random.Random(0)
    texts = {
        language: [" ".join(text.split()) for text in table[language].drop_null().to_pylist()[:rows]]
        for language in table.column_names[:languages]
    }
    losses = {language: draw.uniform(0, 0.3) for language in texts}
    for language, lines in texts.items():
        write(folder / f"test.{language}", lines)
    for source, target in permutations(texts, 2):
        for system, change in ("a", 0), ("b", losses[target] - 0.2):
            lines = damaged(texts[target], losses[source] + losses[target] + 2 * change, draw)
            write(folder / system / f"{source}_{target}.txt", lines)
    print(f"{len(texts) * (len(texts) - 1):,} directions of {rows} sentences")
    for command, page in ("evaluate a", "report"), ("compare a b", "comparison"):
        seconds, megabytes = run(folder, f"manyway {command} test -o report")
        size = (folder / f"report/{page}.html").stat().st_size / 1e6
        print(f"{command.split()[0]}: {seconds:.0f} s, {megabytes:.0f} MB of memory, a page of {size:.1f} MB")


def errors(data: Path, families: int = 100, directions: int = 20) -> None:
    """Two systems are equally good when a coin gives each of them one of a sentence's two outputs."""
    references, draw = list(read_lines(data / "ntrex/newstest2019-ref.deu.txt")), random.Random(0)
    scorer, coin = Scorer("de"), np.random.default_rng(0)
    counts = np.array([scorer.statistics(damaged(references, 0.3, draw), references).counts for _ in "ab"])
    for size in 10, 50, 500:
        p_values = []
        for _ in range(families * directions):
            rows, side = coin.choice(len(references), size), coin.integers(2, size=size)
            a, b = ({"de": Statistics(counts[each, rows], np.arange(size))} for each in (side, 1 - side))
            found = paired_bootstrap(a, b)
            p_values.append([found["chrf"].p, found["bleu"].p])
        for metric, found in zip(("chrF", "BLEU"), np.transpose(p_values), strict=True):
            wrong = np.mean([min(holm(family)) < LEVEL for family in found.reshape(families, -1)])
            print(
                f"{size} sentences, {metric}: p < {LEVEL} in {np.mean(found < LEVEL):.1%} of tests; "
                f"a verdict in {wrong:.0%} of comparisons of {directions} directions"
            )


def off_target(data: Path) -> None:
    """The rate that is reported for outputs in the right language, in English, and in a close language."""
    table, draw = open_corpus(data / "l10n/dev.parquet").table(), random.Random(0)
    detector = general_detector([])
    rates = []
    for close, target in ("nl", "de"), ("sk", "cs"), ("pt", "es"), ("uk", "ru"), ("es", "fr"), ("cs", "pl"):
        english, references = pairs(table, ("en", target))
        sets = (
            (damaged(references, 0.3, draw), references),
            (english, references),
            pairs(table, (close, target)),
        )
        rates.append([off_target_rate(*each, target, detector) for each in sets])
    print("right language {:.1%}, English {:.1%}, a close language {:.1%}".format(*np.mean(rates, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peer", "scale", "errors", "off-target"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--languages", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="A folder for the files and reports.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        if given.part == "peer":
            peer(given.data, folder)
        elif given.part == "scale":
            scale(given.data, folder, given.rows, given.languages)
        elif given.part == "errors":
            errors(given.data)
        else:
            off_target(given.data)


if __name__ == "__main__":
    main()
