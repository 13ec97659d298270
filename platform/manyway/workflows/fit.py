"""Train a planned run and publish its bundle. Every rank of a process group calls `fit`."""

import gc
from contextlib import closing
from functools import partial

import torch
import torch.distributed as dist

from manyway.data.prepared import Prepared
from manyway.train.loop import Trainer
from manyway.train.settings import Run
from manyway.train.supervisor import Supervisor
from manyway.workflows.publish import publish_run
from manyway.workflows.validate import translate_with


def fit(run: Run, device: torch.device, supervisor: Supervisor) -> None:
    data = Prepared.open(run.data_dir)
    with closing(Trainer(run, data, device, partial(translate_with, run, data.codec), supervisor)) as trainer:
        position = trainer.train()
    if position and dist.get_rank() == 0:
        del trainer
        gc.collect()  # so that publishing has training's memory to use
        publish_run(run, data, position)
