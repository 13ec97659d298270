"""What the options of a search cost, and how well attention tells that a word was left out.

python benchmarks/decoding_options.py MODEL CORPUS/dev [--lines 400]

English to German, in int8 on one thread, as processor time. The ensemble is the model with itself.
"""

import argparse
import random
import time
from dataclasses import replace
from statistics import fmean

from manyway.data.corpus import open_corpus, pairs
from manyway.engine.engine import Engine
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.attention import MIN_UNCOVERED_LETTERS, uncovered_warning
from manyway.translate.backend import Job

SPEC = EngineSpec(precision="int8", threads=1, device="cpu")


def costs(model: str, engine: Engine, jobs: list[Job]) -> None:
    def searching(**search: float) -> list[Job]:
        spec = SearchSpec.parse(search)
        return [replace(job, search=spec) for job in jobs]

    texts = [output.hypotheses[0].text for output in engine.run(jobs)]
    aligned, penalised = searching(align=True), searching(over_penalty=0.1, under_penalty=0.1)
    doubled = [replace(job, others=((job.text, job.source),)) for job in jobs]
    with Engine.open(model, SPEC, [model, model]) as three:
        ways = {
            "plain": lambda: engine.run(jobs),
            "coverage penalties": lambda: engine.run(penalised),
            "align": lambda: engine.run(aligned),
            "aligning given translations": lambda: engine.align(jobs, texts),
            "two mixed sources": lambda: engine.run(doubled),
            "an ensemble of three": lambda: three.run(jobs),
        }
        seconds = dict.fromkeys(ways, float("inf"))
        for name, way in [*ways.items()] * 3:
            start = time.process_time()
            way()
            seconds[name] = min(seconds[name], time.process_time() - start)
    for name, own in seconds.items():
        print(f"{name} | {1000 * own / len(jobs):.2f} ms | {own / seconds['plain']:.2f}")


def warnings(engine: Engine, jobs: list[Job], references: list[str]) -> None:
    draw = random.Random(0)

    def without_a_word(text: str) -> str:
        words = text.split()
        long = [place for place, word in enumerate(words) if len(word) >= MIN_UNCOVERED_LETTERS]
        place = draw.choice(long or [0])
        return " ".join(words[:place] + words[place + 1 :]) or text

    for name, texts in {
        "the model's own": [output.hypotheses[0].text for output in engine.run(jobs)],
        "references": references,
        "references without one long word": [*map(without_a_word, references)],
        "first halves of references": [text[: len(text) // 2] for text in references],
    }.items():
        found = [output.hypotheses[0].attention for output in engine.align(jobs, texts)]
        warned = fmean(
            bool(uncovered_warning(one, job.text)) for one, job in zip(found, jobs, strict=True) if one
        )
        print(f"{name} | {warned:.1%} warned")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--lines", type=int, default=400)
    arguments = parser.parse_args()
    table, search = open_corpus(arguments.corpus).table(), SearchSpec()
    lines, references = (side[: arguments.lines] for side in pairs(table, ("en", "de")))
    jobs = [Job(line, "en", "de", search) for line in lines]
    with Engine.open(arguments.model, SPEC) as engine:
        warnings(engine, jobs, references)
        costs(arguments.model, engine, jobs)


if __name__ == "__main__":
    main()
