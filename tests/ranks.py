"""Training on forked gloo ranks, which start in a fraction of the time that Ray Train takes."""

import json
import multiprocessing
import os
import signal
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from safetensors.torch import load_file

from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.train.checkpoint import Checkpoints
from manyway.train.settings import Hardware
from manyway.train.supervisor import Supervisor
from manyway.workflows.plan import bundle_of, plan_run, prepare_run

SMALL = (
    *("model.encoder_layers=1", "model.decoder_layers=1", "model.width=32", "model.heads=2"),
    *(
        "train.batch_tokens=256",
        "train.precision=fp32",
        "train.validations=1",
        "train.validation_sentences=24",
    ),
)
LEARNS = (*SMALL, "model.width=64", "model.heads=4", "train.steps=300", "model.dropout=0")
"""Enough to learn one direction of the toy corpus."""

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["manyway.workflows.fit", "torch._dynamo"])


def train(run_dir, corpus, *overrides, kill_at=None):
    """Plan and fit a small recipe. `kill_at` kills the first rank at that step's metrics row."""
    recipe = Recipe.from_arguments([f"run_dir={run_dir}", f"data.train={corpus}", *SMALL, *overrides])
    return run_recipe(recipe, kill_at)


def bundle(recipe):
    """Train a recipe as it is, and give its bundle."""
    return bundle_of(run_recipe(recipe).run_dir)


def run_recipe(recipe, kill_at=None):
    run = plan_run(recipe, prepare_run(recipe), Hardware("cpu", recipe.train.workers or 1, 1, False))
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            _forks.Process(target=_rank, args=(run, n, folder, kill_at)) for n in range(run.settings.workers)
        ]
        for rank in ranks:
            rank.start()
        ranks[0].join(170)
        for rank in ranks:
            rank.join(5)
            rank.kill()
        if (error := Path(folder, "error")).exists():
            raise UserError(error.read_text())
    assert ranks[0].exitcode == (-signal.SIGKILL if kill_at else 0)
    return run


def _rank(run, rank, folder, kill_at):
    os.environ |= {"LOCAL_RANK": str(rank), "GLOO_SOCKET_IFNAME": "lo", "DS_ACCELERATOR": "cpu"}
    from manyway.workflows.fit import fit

    class Killer(Supervisor):
        def observe(self, row):
            if row["step"] == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=run.settings.workers)
    try:
        fit(run, torch.device("cpu"), Killer())
    except UserError as error:
        Path(folder, "error").write_text(str(error))


def rows(run_dir, kind="loss"):
    return [
        row
        for line in Path(run_dir, "metrics.jsonl").read_text().splitlines()
        if kind in (row := json.loads(line))
    ]


def last_state(run_dir):
    """The weights and optimiser state of the latest checkpoint."""
    checkpoints = Checkpoints(str(run_dir))
    files = Path(checkpoints.folder(checkpoints.steps()[-1])).rglob("*.safetensors")
    return {name: tensor for file in files for name, tensor in load_file(file).items()}
