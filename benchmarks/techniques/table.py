"""Print the technique table's rows, for the runs that are trained.

    python benchmarks/techniques/table.py DATA WORK [--split dev] [WORD...]

Only rows whose name holds one of the words are scored. Translations are kept under WORK/outputs.
"""

import argparse
import hashlib
import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from timeit import timeit

from rows import ROWS, System

import corpora
import manyway
from manyway.data.corpus import open_corpora
from manyway.evaluate.bootstrap import paired_bootstrap
from manyway.evaluate.faults import off_target_rate
from manyway.evaluate.metrics import Scorer
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.workflows.weigh import weigh

WEIGHTS = {"lm_weight", "over_penalty", "under_penalty", "rerank_weights"}
TIMED = 150


class Bench:
    def __init__(self, data, work, split):
        self.data, self.work, self.split = data, work, split

    def path(self, test, split):
        path = test.corpus.format(data=self.data, work=self.work, split=split)
        corpora.cut(self.data, self.work / "corpora", path)
        return path

    def texts(self, test, direction):
        source, target = direction.split(":")
        table = (
            open_corpora(self.path(test, self.split), test.fields)[0]
            .table([source, *test.others, target])
            .drop_null()
        )
        sources = table.drop_columns(target).to_pylist() if test.others else table[source].to_pylist()
        return sources, table[target].to_pylist()

    def profile(self, system):
        def place(runs):
            return self.work / runs if isinstance(runs, str) else [self.work / run for run in runs]

        return Profile.of(place(system.run), **{role: place(runs) for role, runs in system.profile.items()})

    def manifests(self, system):
        profile = self.profile(system)
        models = filter(None, (profile.model, profile.lm, *profile.ensemble, *profile.rerank))
        return [Path(model, "model", "manifest.json") for model in models]

    def translations(self, system, test):
        """In int8 on one thread, with beam 4 and the whole vocabulary."""
        test = system.test or test
        key = repr(
            (replace(system, test=test), self.split, [file.read_text() for file in self.manifests(system)])
        )
        file = self.work / "outputs" / f"{system.run}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(self._translate(system, test)))
        return json.loads(file.read_text())

    def open(self, system, weights):
        return manyway.load(Profile.of(self.profile(system), **weights), "int8", 1, False, cache=0)

    def _translate(self, system, test):
        weights = {}
        if system.weighed:
            engine, dev = EngineSpec(precision="int8", threads=1, shortlist=False), self.path(test, "dev")
            best = weigh(
                self.profile(system), dev, test.directions, coverage=not system.profile, engine=engine
            )
            weights = best.model_dump(include=WEIGHTS, exclude_defaults=True)
        translator, outputs, off_target = self.open(system, weights), [], []
        for direction in test.directions:
            (source, target), (texts, references) = direction.split(":"), self.texts(test, direction)
            results = translator.translate(texts, target, source, split=False, **system.options)
            outputs.append([result.text for result in results])
            off_target.append(
                off_target_rate(outputs[-1], references, target, translator.planner.detector) or 0
            )
        return {"outputs": outputs, "off_target": sum(off_target) / len(off_target), "weights": weights}

    def decoding_ratio(self, systems, found, test):
        """Processor time for the first direction's first lines: the best of three alternating runs."""
        calls = []
        for system, each in zip(systems, found, strict=True):
            own = system.test or test
            (source, target), texts = own.directions[0].split(":"), self.texts(own, own.directions[0])[0]
            translate = self.open(system, each["weights"]).translate
            calls.append(partial(translate, texts[:TIMED], target, source, split=False, **system.options))
        rounds = [[timeit(call, timer=time.process_time, number=1) for call in calls] for _ in range(3)]
        control, tried = map(min, zip(*rounds, strict=True))
        return tried / control

    def training_rate(self, system):
        return json.loads(
            (self.work / ("plain" if system.run == "averaged" else system.run) / "rate.json").read_text()
        )

    def line(self, row):
        systems = [System(each) if isinstance(each, str) else each for each in (row.control, row.system)]
        if not all(file.exists() for system in systems for file in self.manifests(system)):
            return None
        control, tried = found = [self.translations(system, row.test) for system in systems]
        statistics = [
            {
                direction: Scorer(direction.split(":")[1]).statistics(
                    outputs, self.texts(row.test, direction)[1]
                )
                for direction, outputs in zip(row.test.directions, each["outputs"], strict=True)
            }
            for each in found
        ]
        gains = paired_bootstrap(*statistics)
        chrf, rates = gains["chrf"], [self.training_rate(system) for system in systems]
        cells = [
            *(row.name, f"{chrf.a:.1f}", f"{chrf.difference:+.1f} ± {chrf.high - chrf.difference:.1f}"),
            f"{gains['bleu'].difference:+.1f} ± {gains['bleu'].high - gains['bleu'].difference:.1f}",
            *(f"{rates[0] / rates[1]:.1f}", f"{self.decoding_ratio(systems, found, row.test):.1f}"),
        ]
        notes = (
            f"off-target {control['off_target']:.1%} to {tried['off_target']:.1%} {tried['weights'] or ''}"
        )
        return f"| {' | '.join(cells)} | {notes}{' same output' * (control['outputs'] == tried['outputs'])}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    arguments = parser.parse_intermixed_args()
    bench = Bench(arguments.data.absolute(), arguments.work.absolute(), arguments.split)
    print("| Technique | Control's chrF | chrF | BLEU | Training time | Decoding time |")
    for row in ROWS:
        if any(word in row.name for word in arguments.words or [""]) and (line := bench.line(row)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
