"""How often the warning for uncovered source words is given, on whole translations and on cut ones.

python benchmarks/omissions.py MODEL DATA [--from en] [--to de] [--thresholds 0.1 0.2]

The model aligns its own translations, as they are and with a third of their words taken out.
"""

import argparse
from unittest.mock import patch

import manyway
from manyway.data.corpus import open_corpus, pairs
from manyway.translate import attention

SENTENCES = 500
CUTS = {
    "whole": lambda words, third: words,
    "without the middle third": lambda words, third: words[:third] + words[2 * third :],
    "without the last third": lambda words, third: words[:-third],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--from", dest="source", default="en")
    parser.add_argument("--to", default="de")
    parser.add_argument("--thresholds", nargs="+", type=float, default=[attention.UNCOVERED])
    arguments = parser.parse_args()
    direction = source, target = arguments.source, arguments.to
    translator = manyway.load(arguments.model, threads=1)
    texts = pairs(open_corpus(arguments.data).table(direction), direction)[0][:SENTENCES]
    outputs = [result.text.split() for result in translator.translate(texts, target, source, split=False)]
    for name, cut in CUTS.items():
        shortened = [" ".join(cut(words, len(words) // 3 or 1)) for words in outputs]
        jobs, given = zip(*filter(None, translator.pairs(texts, shortened, target, source)), strict=True)
        found = [output.hypotheses[0].attention for output in translator.backend.align(jobs, given)]
        for threshold in arguments.thresholds:
            with patch.object(attention, "UNCOVERED", threshold):
                warned = sum(map(bool, map(attention.uncovered_warning, found, (job.text for job in jobs))))
            print(f"{name}, below {threshold}: {warned / len(jobs):.1%} of {len(jobs)} warned")


if __name__ == "__main__":
    main()
