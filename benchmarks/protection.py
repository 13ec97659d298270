"""What protection keeps and what it costs: placeholders, tags, glossary terms and capitals.

python benchmarks/protection.py MODEL TRAIN TEST [--to de fr] [--only tags]

Everything is translated from English. TRAIN gives a dictionary, of the words that best predict each other.
"""

import argparse
import random
import re
import time
from collections import Counter
from itertools import product
from unittest.mock import patch

import manyway
from manyway.data.corpus import open_corpus, pairs
from manyway.evaluate.metrics import chrf
from manyway.text.placeholders import STAND_IN, placeholders
from manyway.translate import capitals, tags
from manyway.translate.glossary import Glossary
from manyway.translate.routes import Router
from manyway.translate.task import Task

WORD = re.compile(r"\w+")
# Simpler than the product's patterns and apart from them, so that the count does not mark its own work.
CHECKED = re.compile(
    r"\{[^{}]*\}|%\d\$[Ssd]|%[A-Z]+|%[sd\d]|\$\(\w+\)|</?(?:a|b|strong|span|em|label)\b[^>]*>"
)


def dictionary(sources, targets):
    rows = [[set(WORD.findall(text)) for text in pair] for pair in zip(sources, targets, strict=True)][:30000]
    left, right = (Counter(word for row in rows for word in row[side]) for side in (0, 1))
    both = Counter(
        pair for row in rows for pair in product(*row) if left[pair[0]] >= 5 and min(map(len, pair)) > 2
    )
    dice = {pair: 2 * count / (left[pair[0]] + right[pair[1]]) for pair, count in both.items()}
    best = {
        source: target for source, target in sorted(sorted(dice), key=dice.get) if dice[source, target] > 0.4
    }
    return {
        source: target
        for source, target in best.items()
        if source.isalpha() and source.islower() and source != target
    }


class Trial:
    def __init__(self, translator, train, test, target):
        self.translator, self.target = translator, target
        self.seconds = Counter()
        self.words = dictionary(*pairs(train, ("en", target)))
        self.rows = list(zip(*pairs(test, ("en", target)), strict=True))
        self.usual = self.run([source for source, _ in self.rows])

    def run(self, texts, **options):
        return [result.text for result in self.translator.translate(texts, self.target, "en", **options)]

    def timed(self, name, texts):
        self.run(texts[:20])
        start = time.process_time()
        outputs = self.run(texts)
        self.seconds[name] = time.process_time() - start
        return outputs

    def placeholders(self):
        """Against the same model, with nothing asked for again or put in."""
        rows = [row for row in self.rows if placeholders(row[0])]
        sources = [source for source, _ in rows]
        found = {"protected": self.run(sources)}
        with patch.object(Task, "required", ()), patch.object(tags, "place", as_emitted):
            found["left to the model"] = self.run(sources)
        for name, outputs in found.items():
            for (source, reference), output in zip(rows, outputs, strict=True):
                yield (
                    name,
                    Counter(CHECKED.findall(output)) == Counter(CHECKED.findall(source)),
                    output,
                    reference,
                )

    def tags(self):
        """Tag one to three words whose translation is known, and see whether just that gets the tags."""
        draw, cases = random.Random(0), []
        for (source, reference), usual in zip(self.rows, self.usual, strict=True):
            words, found = list(WORD.finditer(source)), WORD.findall(usual)
            known = [i for i, word in enumerate(words) if found.count(self.words.get(word[0])) == 1]
            runs = [(i, j) for i in known for j in known if 0 <= j - i < 3]
            if runs and not placeholders(source):
                first, last = draw.choice(runs)
                inside = [found.index(self.words[words[i][0]]) for i in known if first <= i <= last]
                start, end = words[first].start(), words[last].end()
                if max(inside) - min(inside) <= last - first + 1:
                    tagged = f"{source[:start]}<b>{source[start:end]}</b>{source[end:]}"
                    cases.append((tagged, found[min(inside) : max(inside) + 1], reference))
        texts = [tagged for tagged, _, _ in cases]
        self.timed("untagged", [re.sub("</?b>", "", text) for text in texts])
        ways = ("by attention", 1, True), ("with probes", 1, False), ("by position", 0, False)
        for name, probed, guided in ways:
            with (
                patch.object(tags, "MAX_PROBED_PAIRS", probed),
                patch.object(Router, "is_guided", lambda *_, guided=guided: guided),
            ):
                outputs = self.timed(name, texts)
            for (_, wanted, reference), output in zip(cases, outputs, strict=True):
                held = WORD.findall(output.partition("<b>")[2].partition("</b>")[0])
                yield name, held == wanted, re.sub("</?b>", "", output), reference

    def glossary(self):
        """A tenth of the dictionary, whether or not the reference uses those words."""
        terms = dict(random.Random(0).sample(sorted(self.words.items()), len(self.words) // 10))
        glossary = Glossary.of(terms.items())
        rows = [row for row in self.rows if terms.keys() & WORD.findall(CHECKED.sub("", row[0]))]
        modes = {"no glossary": {}, "enforce": {"glossary": glossary}}
        if self.translator.planner.router.takes_hints(self.target):
            modes["inline"] = {"glossary": glossary, "glossary_mode": "inline"}
        for name, options in modes.items():
            for (source, reference), output in zip(
                rows, self.run([row[0] for row in rows], **options), strict=True
            ):
                wanted = {
                    terms[word].lower() for word in WORD.findall(CHECKED.sub("", source)) if word in terms
                }
                yield name, wanted <= set(WORD.findall(output.lower())), output, reference

    def capitals(self):
        rows = [
            (source.upper(), reference.upper()) for source, reference in self.rows if not placeholders(source)
        ]
        found = {"handled": self.run([source for source, _ in rows])}
        with patch.object(capitals, "is_shouted", lambda text: False):
            found["left to the model"] = self.run([source for source, _ in rows])
        for name, outputs in found.items():
            for (_, reference), output in zip(rows, outputs, strict=True):
                yield name, output.isupper(), output.upper(), reference


def as_emitted(sentence, translation, *evidence, place=tags.place):
    """Lose the stand-ins that the model lost."""
    own = [inline for inline in sentence.inlines if inline.kind == "word"]
    emitted = list(STAND_IN.finditer(translation))
    if len(emitted) == len(own):
        return place(sentence, translation, *evidence)
    sentence.inlines = [own[int(each[1])] for each in emitted]
    return translation, [(each.start(), len(each[0]), own[int(each[1])]) for each in emitted]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "model", "train", "test":
        parser.add_argument(name)
    parser.add_argument("--to", nargs="+", default=["de", "fr"])
    measures = ["placeholders", "tags", "glossary", "capitals"]
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    arguments = parser.parse_args()
    translator = manyway.load(arguments.model, threads=1, cache=0)
    train, test = (
        open_corpus(path).table(["en", *arguments.to]) for path in (arguments.train, arguments.test)
    )
    trials = [Trial(translator, train, test, target) for target in arguments.to]
    for measure in arguments.only:
        rows = [row for trial in trials for row in getattr(trial, measure)()]
        for name in dict.fromkeys(row[0] for row in rows):
            _, right, outputs, references = zip(*(row for row in rows if row[0] == name), strict=True)
            share, score = sum(right) / len(right), chrf(outputs, references)
            print(f"{measure}, {name}: {len(right):,} texts, {share:.1%} right, chrF {score:.1f}")
    seconds = sum((trial.seconds for trial in trials), Counter())
    for name, spent in seconds.items():
        print(f"CPU time, {name}: {spent:.2f} s, {spent / seconds['untagged']:.2f}x")


if __name__ == "__main__":
    main()
