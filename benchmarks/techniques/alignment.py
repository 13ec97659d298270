"""Alignment error rates on the gold Hansards: of the aligner, and of a model with and without its guidance.

python benchmarks/techniques/alignment.py DATA WORK
"""

import sys
from pathlib import Path

import numpy as np

import corpora
import manyway
from manyway.workflows.alignment import accuracy, read_gold

data, work = map(Path, sys.argv[1:])
text = corpora.hansards(data)
gold = read_gold(str(data / "gold" / "alignment" / "enfr.gold"), list(zip(*text.values(), strict=True)))
given = corpora.lines(work / "corpora" / "aligned.links")[: len(gold)]
links = {"eflomal": [[tuple(map(int, link.split("-"))) for link in line.split()] for line in given]}
for run in "unguided", "guided":
    found = manyway.load(work / run, "fp32", 1).align(text["en"], text["fr"], "fr", "en")
    links[run] = [each.links if each else [] for each in found]

samples = np.random.default_rng(0).integers(len(gold), size=(200, len(gold)))
for name, own in links.items():
    whole = accuracy(own, gold)
    resampled = [
        accuracy([own[row] for row in rows], [gold[row] for row in rows]).error_rate for rows in samples
    ]
    rates = (
        f"{whole.error_rate:.1%} ± {196 * np.std(resampled):.1f} | {whole.precision:.1%} | {whole.recall:.1%}"
    )
    print(f"| {name} | {rates} |")
