"""How often a sentence that is mostly in the target language is translated, and not kept.

python benchmarks/mixing.py MODEL DATA [--library]

Words of each English sentence are replaced with as many of its German translation, and the other way round.
Only the planner runs. With --library, it detects as for an imported model.
"""

import argparse
import random

from manyway.data.corpus import open_corpus, pairs
from manyway.text.detect import LibraryDetector
from manyway.translate.options import Options
from manyway.translate.planner import Planner
from manyway.workflows.load import open_planner

SENTENCES = 500


def mixed(own, other, count, draw):
    start = draw.randrange(1, len(other) - count + 1)
    at = min(start, len(own) - count)
    return " ".join(own[:at] + other[start : start + count] + own[at + count :])


def translated(planner, texts, target):
    jobs = next(planner.translate(texts, [target], None, Options(split=False)), [])
    return len(jobs) / len(texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--library", action="store_true")
    arguments = parser.parse_args()
    planner = open_planner(arguments.model)
    if arguments.library:
        planner = Planner(planner.router, LibraryDetector(planner.router.languages))
    whole = Planner(planner.router, planner.detector)
    whole._phrases.foreign = lambda sentence, language: []
    table, draw = open_corpus(arguments.data).table(["en", "de"]), random.Random(0)
    for direction in ("en", "de"), ("de", "en"):
        rows = [[text.split() for text in row] for row in zip(*pairs(table, direction), strict=True)]
        rows = [row for row in rows if min(map(len, row)) >= 7][:SENTENCES]
        for count in 0, 2, 4:
            texts = list({mixed(*row, count, draw) for row in rows})
            new, old = (translated(each, texts, direction[0]) for each in (planner, whole))
            print(
                f"{direction[0]}, {count} words replaced: {new:.1%} ({old:.1%} by the whole sentence alone)"
            )


if __name__ == "__main__":
    main()
