"""Train the named experiments in this process, on one thread and without Ray.

python benchmarks/techniques/train.py DATA WORK NAME...
"""

import json
import os
import sys
import time
from pathlib import Path

import runs
import torch
import torch.distributed as dist
from rows import EARLIER

import corpora
from manyway.spec.recipe import Recipe
from manyway.train.checkpoint import Checkpoints
from manyway.train.settings import Hardware
from manyway.train.supervisor import Supervisor
from manyway.workflows.backtranslate import backtranslate
from manyway.workflows.chunks import Work, in_turn
from manyway.workflows.distill import distill
from manyway.workflows.plan import bundle_of, is_finished, plan_run, prepare_run
from manyway.workflows.publish import publish_checkpoints


class Stopwatch(Supervisor):
    """Target tokens for each second of processor time, which a busy machine changes little."""

    def __init__(self):
        self.marks = []

    def observe(self, row):
        if "target_tokens" in row:
            self.marks.append((row["target_tokens"], time.process_time()))

    def rate(self):
        steps = zip(self.marks, self.marks[1:], strict=False)
        rates = sorted((after[0] - before[0]) / (after[1] - before[1]) for before, after in steps)
        return rates[len(rates) // 2]


def train(recipe):
    from manyway.workflows.fit import fit

    run = plan_run(recipe, prepare_run(recipe), Hardware("cpu", 1, 1, torch.cpu._is_avx512_bf16_supported()))
    if not is_finished(run):
        fit(run, torch.device("cpu"), stopwatch := Stopwatch())
        if len(stopwatch.marks) > 1:
            Path(recipe.run_dir, "rate.json").write_text(json.dumps(stopwatch.rate()))
    return bundle_of(recipe.run_dir)


def work_of(model, **options):
    return Work.parse(
        {"profile": {"model": model}, "options": {"split": False, **options}, "engine": {"threads": 1}}
    )


def main():
    data, work = (Path(argument).absolute() for argument in sys.argv[1:3])
    os.environ |= {"DS_ACCELERATOR": "cpu", "GLOO_SOCKET_IFNAME": "lo", "LOCAL_RANK": "0"}
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    recipes = runs.recipes(data, work)
    for name in sys.argv[3:] or recipes:
        corpora.cut(data, work / "corpora", " ".join(recipes[name]))
        recipe = Recipe.from_arguments([*recipes[name], f"run_dir={work / name}"])
        if name in runs.STUDENTS:
            distill(work_of(work / "teacher"), recipe, runs.STUDENTS[name], in_turn, train, print)
            continue
        if name in runs.BACKTRANSLATED:
            corpora.cut(data, work / "corpora", f"{work}/corpora/rest")
            text, out = str(work / "corpora" / "rest.de"), recipe.data.train[-1].path
            print(
                backtranslate(
                    work_of(work / "few-backward", **runs.BACKTRANSLATED[name]),
                    [text],
                    out,
                    None,
                    ["en"],
                    in_turn,
                )
            )
        train(recipe)
        if name == "plain":
            last = Checkpoints(recipe.run_dir).steps()[-3:]
            publish_checkpoints(recipe.run_dir, last, str(work / "averaged" / "model"))
            for earlier, step in zip(EARLIER, last, strict=False):
                publish_checkpoints(recipe.run_dir, [step], str(work / earlier / "model"))


if __name__ == "__main__":
    main()
