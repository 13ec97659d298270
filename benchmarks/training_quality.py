"""Time to quality beside Eole: the same corpus, pieces, model shape and cores, and a quarter of the time.

    python benchmarks/training_quality.py MULTI30K_FOLDER [--preset small] [--minutes 20] [--share 0.25]

manyway keeps its defaults. Eole gets Adam with cosine decay, no dropout, and the best of several learning
rates in short trials, which are not counted. Both are scored on the test set at beam 4.
"""

import argparse
import shutil
import statistics
import sys
import time
from pathlib import Path

from sacrebleu import corpus_chrf
from training_peer import run, set_up_eole, train_eole, translate_eole

import manyway
from manyway.data.corpus import open_corpus, pairs
from manyway.spec.recipe import Recipe
from manyway.spec.training import PRESETS
from manyway.workflows.plan import prepare_run

BATCH = 2304  # it counts padding
REAL_SHARE = 0.86
TRIAL_STEPS = 150


def train_eole_for(work, preset, steps, rate):
    schedule = {"decay_method": "cosine", "train_steps": steps, "warmup_steps": max(steps // 15, 30)}
    adam = {"learning_rate": rate, "adam_beta2": 0.98, "max_grad_norm": 1.0}
    unregularised = {"dropout": [0.0], "attention_dropout": [0.0]}
    return train_eole(work, preset, batch_size=BATCH, **schedule, **adam, **unregularised)


def eole(work, options, codec, test):
    trials = {rate: train_eole_for(work, options.preset, TRIAL_STEPS, rate) for rate in options.rates}
    print("Eole's loss by rate:", {rate: round(loss, 3) for rate, (_, _, loss) in trials.items()}, flush=True)
    rate, speed = min(trials, key=lambda rate: trials[rate][2]), max(each[0] for each in trials.values())
    started = time.perf_counter()
    train_eole_for(work, options.preset, round(60 * options.minutes * speed / (BATCH * REAL_SHARE)), rate)
    minutes = (time.perf_counter() - started) / 60
    texts, directions = zip(*((text, each) for each in test for text in test[each][0]), strict=True)
    outputs = iter(translate_eole(work, codec, texts, directions))
    return minutes, {direction: [next(outputs) for _ in test[direction][0]] for direction in test}


def ours(work, options, keys, test):
    minutes = options.minutes * options.share
    run([sys.executable, "-m", "manyway", "train", *keys, f"train.minutes={minutes}"], work / "ours.log")
    translator = manyway.load(work / "manyway")
    return minutes, {
        (source, target): [each.text for each in translator.translate(texts, target, source, route="direct")]
        for (source, target), (texts, _) in test.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="holds train.*, dev.* and test.*")
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--minutes", type=float, default=20, help="Eole's")
    parser.add_argument("--share", type=float, default=0.25, help="of those minutes, for manyway")
    parser.add_argument("--rates", type=float, nargs="+", default=[1e-3, 2e-3, 4e-3])
    parser.add_argument("--only", choices=("Eole", "manyway"))
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/training"))
    options = parser.parse_args()
    work, corpus = options.work.absolute(), options.corpus.absolute()
    keys = [
        *(f"run_dir={work}/manyway", f"data.train={corpus}/train", f"data.dev={corpus}/dev"),
        *("vocabulary.size=8000", f"model.preset={options.preset}"),
    ]
    shutil.rmtree(work / "manyway", ignore_errors=True)
    data = prepare_run(Recipe.from_arguments(keys))
    set_up_eole(work, corpus, data)
    table = open_corpus(corpus / "test").table()
    test = {direction: pairs(table, direction) for direction in data.directions}

    systems = {
        "Eole": lambda: eole(work, options, data.codec, test),
        "manyway": lambda: ours(work, options, keys, test),
    }
    for name in [options.only] if options.only else systems:
        minutes, outputs = systems[name]()
        chrf = statistics.mean(corpus_chrf(outputs[each], [test[each][1]]).score for each in test)
        print(f"{name:8} {minutes:5.1f} minutes, macro chrF {chrf:.2f}", flush=True)


if __name__ == "__main__":
    main()
