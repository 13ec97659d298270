"""A toy sweep, and its trials on forked ranks in place of Ray."""

import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist

import ranks
import toy
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.train.settings import Hardware
from manyway.train.supervisor import Supervisor
from manyway.workflows.sweep.sweep import Sweep

HARDWARE = Hardware("cpu", 1, 1, False)


def write_corpora(folder):
    """Gives the keys for en to de, fr and cs, with 900, 300 and 100 pairs."""
    sizes = {"de": 900, "fr": 300, "cs": 100}
    paths = [toy.write_corpus(Path(folder, tag), rows, rows, ("en", tag)) for tag, rows in sizes.items()]
    dev = toy.write_corpus(Path(folder, "dev"), 30, 1)
    return [f"data.train=[{','.join(paths)}]", f"data.dev={dev}", "data.directions=en:*"]


def keys(run_dir, corpora, *overrides):
    budget = ["train.tokens=15000", "train.validations=3", "train.learning_rate=0.01", "train.threads=1"]
    return [f"run_dir={run_dir}", *corpora, *ranks.SMALL, *budget, *overrides]


def sweep(run_dir, corpora, *overrides):
    return Sweep(Recipe.from_arguments(keys(run_dir, corpora, *overrides)))


def run(sweep, most=100):
    for _ in range(most):
        if not (trial := sweep.next_trial()):
            break
        try:
            task = sweep.begin(trial, HARDWARE)
        except UserError as error:
            sweep.end(trial, None, error=str(error))
            continue
        process = ranks._forks.Process(target=_train, args=(task,))
        process.start()
        process.join(170)
        assert process.exitcode == 0
        sweep.end(trial, task)
    return sweep


def _train(task):
    os.environ |= {"LOCAL_RANK": "0", "GLOO_SOCKET_IFNAME": "lo", "DS_ACCELERATOR": "cpu"}
    from manyway.workflows.fit import fit

    class Halting(Supervisor):
        def may_go_on(self):
            return not task.has_halted()

    with tempfile.TemporaryDirectory() as folder:
        dist.init_process_group("gloo", f"file://{folder}/store", rank=0, world_size=1)
        fit(task.run, torch.device("cpu"), Halting())
    if not task.halt:
        task.sit_exam()
