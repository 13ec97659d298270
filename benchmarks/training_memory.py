"""Each worker's peak memory at each ZeRO stage, beside what `manyway plan` predicts. It needs about 20 GB.

    python benchmarks/training_memory.py MULTI30K_FOLDER [dotted.key=value ...]

The peak is the resident memory of the largest worker over a whole `manyway train`: its steps, a validation,
a checkpoint and the bundle.
"""

import argparse
import shutil
import sys
from pathlib import Path

from training_peer import run

from manyway.spec.recipe import Recipe
from manyway.workflows.estimate import estimate

DEV = {"en": "A heron waits.", "de": "Ein Reiher wartet."}  # so large a model is slow to decode


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="holds train.en and train.de")
    parser.add_argument("keys", nargs="*")
    parser.add_argument("--stages", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/memory"))
    options = parser.parse_args()
    work, corpus = options.work.absolute(), options.corpus.absolute()
    work.mkdir(parents=True, exist_ok=True)
    for language, text in DEV.items():
        (work / f"dev.{language}").write_text(f"{text}\n")
    keys = [
        *(f"run_dir={work}/run", f"data_dir={work}/data", f"data.train={corpus}/train"),
        *(f"data.dev={work}/dev", "data.languages=[en,de]", "vocabulary.size=8000", "model.preset=big"),
        *("model.encoder_layers=10", "model.decoder_layers=10", "train.device=cpu", "train.workers=2"),
        *("train.steps=1", "train.batch_tokens=8192", "train.micro_batch_tokens=2048", "train.validations=1"),
        *("train.select_by=loss", *options.keys),
    ]
    planned = estimate(Recipe.from_arguments(keys))
    print(f"{planned.parameters:,} parameters on {planned.settings.workers} workers")
    for stage in options.stages:
        shutil.rmtree(work / "run", ignore_errors=True)
        command = [sys.executable, "-m", "manyway", "train", *keys, f"train.zero_stage={stage}"]
        measured, predicted = run(command, work / "log") * 2**20, sum(planned.memory[stage].values())
        figures = (
            f"{measured / 1e9:.2f} GB, predicted {predicted / 1e9:.2f} ({predicted / measured - 1:+.0%})"
        )
        print(f"stage {stage}: {figures}", flush=True)


if __name__ == "__main__":
    main()
