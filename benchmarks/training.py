"""Training speed beside Eole: the same corpus, pieces, model shape, dropout and cores, in alternating runs.

    python benchmarks/training.py MULTI30K_FOLDER [--preset small] [--steps 60] [--rounds 2] [--compiled]

Both sides count real target tokens, with loading and the optimiser, after ten steps of warm-up.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
from pathlib import Path

import cpuinfo
from training_peer import WARM_UP, run, set_up_eole, train_eole

from manyway.spec.recipe import Recipe
from manyway.spec.training import PRESETS
from manyway.workflows.plan import prepare_run


def time_manyway(work, keys, optimizer):
    for stale in "checkpoints", "model":
        shutil.rmtree(work / "manyway" / stale, ignore_errors=True)
    command = [sys.executable, "-m", "manyway", "train", *keys, f"train.optimizer={optimizer}"]
    peak = run(command, work / "manyway.log")
    rows = map(json.loads, (work / "manyway/metrics.jsonl").read_text().splitlines())
    first, *_, last = (row for row in rows if "loss" in row and row["step"] >= WARM_UP)
    return (last["target_tokens"] - first["target_tokens"]) / (last["seconds"] - first["seconds"]), peak


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="holds train.* and dev.*")
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--adamw", action="store_true", help="also time manyway with Eole's optimiser")
    parser.add_argument("--compiled", action="store_true", help="also time Eole with torch.compile")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/training"))
    options = parser.parse_args()
    work, corpus = options.work.absolute(), options.corpus.absolute()
    keys = [
        *(f"run_dir={work}/manyway", f"data.train={corpus}/train", f"data.dev={corpus}/dev"),
        *("vocabulary.size=8000", f"model.preset={options.preset}", "model.dropout=0.1"),
        *(f"train.steps={options.steps}", "train.batch_tokens=4096", "train.precision=bf16"),
        *("train.validations=1", "train.validation_sentences=24"),
    ]
    shutil.rmtree(work / "manyway", ignore_errors=True)
    set_up_eole(work, corpus, prepare_run(Recipe.from_arguments(keys)))

    systems = {
        "Eole, bf16": lambda: train_eole(work, options.preset, train_steps=options.steps),
        "manyway": lambda: time_manyway(work, keys, "muon"),
    }
    if options.adamw:
        systems["manyway, AdamW"] = lambda: time_manyway(work, keys, "adamw")
    if options.compiled:
        systems["Eole, bf16, compiled"] = lambda: train_eole(
            work, options.preset, train_steps=options.steps, torch_compile=True
        )
    rounds = [{name: measure() for name, measure in systems.items()} for _ in range(options.rounds)]

    print(f"{cpuinfo.get_cpu_info()['brand_raw']}, {os.cpu_count()} cores, preset {options.preset}")
    speeds = {name: [results[name][0] for results in rounds] for name in systems}
    for name, each in speeds.items():
        ratio = statistics.mean(each) / statistics.mean(speeds["Eole, bf16"])
        memory = max(results[name][1] for results in rounds)
        figures = " ".join(f"{speed:7,.0f}" for speed in each)
        print(f"{name:22}{figures} tokens/s {ratio:5.2f}x {memory:6,.0f} MB")


if __name__ == "__main__":
    main()
