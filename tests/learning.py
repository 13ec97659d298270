"""Tiny networks trained in this process, on tasks that are given as ids."""

import random
from contextlib import contextmanager
from types import SimpleNamespace

import torch

from manyway.data.batches import IGNORED, Batch
from manyway.data.example import Example
from manyway.model.build import build_network
from manyway.model.packed import Dropout
from manyway.ops.training.fused import use_threads
from manyway.ops.training.muon import muon_update
from manyway.spec.architecture import Architecture
from manyway.text.frames import Frame
from manyway.train.cost import is_hidden_matrix
from manyway.train.objective import Objective, fastest_ops

END = 0
CPU = torch.device("cpu")
SMALL = {"vocabulary_size": 64, "encoder_layers": 1, "decoder_layers": 1, "width": 32, "ffn": 64, "heads": 2}


def network(parent=None, seed=0, **fields):
    """A fresh network, or a parent with `fields` added to it. Then only what is new is trained."""
    torch.manual_seed(seed)
    made = build_network(Architecture(**(dict(parent.shape) if parent else SMALL) | fields))
    if parent:
        made.load_state_dict(parent.state_dict(), strict=False)
        for name in parent.state_dict():
            made.get_parameter(name).requires_grad_(False)
    return made


def example(source, target, direction=("en", "de"), **annotation):
    return Example(direction, list(source), list(target), **annotation)


def batch(examples, shape, end=END):
    """With no tags: a sentence's first piece is at place 0."""
    codec = SimpleNamespace(
        frame=lambda *_, **__: Frame((), (end,), end),
        source_factor_sizes=shape.source_factors,
        target_factor_sizes=shape.target_factors,
    )
    return Batch.of(examples, codec, CPU)


def objective(shape, **weights):
    return Objective(fastest_ops(shape, CPU), Dropout(), 0.0, **weights)


def sample(task, count=200, seed=-1):
    draw = random.Random(seed)
    return [task(draw) for _ in range(count)]


@contextmanager
def one_thread():
    """On networks this small, threads spend longer waiting for each other than working."""
    before = torch.get_num_threads()
    use_threads(1)
    yield
    use_threads(before)


@one_thread()
def train(network, task, steps, sentences=32, rate=0.01, end=END, **weights):
    """`task(draw)` makes an example. As in real runs, hidden matrices are Muon's and the rest are Adam's."""
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    momenta = {weight: torch.zeros_like(weight) for name, weight in trained.items() if is_hidden_matrix(name)}
    adam = torch.optim.Adam([each for each in trained.values() if each not in momenta], fused=True)
    minimised = objective(network.shape, **weights)
    for step in range(steps):
        minimised.loss(network, batch(sample(task, sentences, step), network.shape, end)).backward()
        now = adam.param_groups[0]["lr"] = rate * min(1, (step + 1) / 10, 2 * (1 - step / steps))
        adam.step()
        for weight, momentum in momenta.items():
            weight.data -= 3 * now * muon_update(weight.grad, momentum)
        network.zero_grad()
    return network


@torch.no_grad()
def run(network, examples, **weights):
    """The batch, and what the network makes of it."""
    given = batch(examples, network.shape)
    return given, objective(network.shape, **weights).run(network, given)


def logits(network, examples, **weights):
    given, made = run(network, examples, **weights)
    return (made.x_TD @ made.table_VD.T)[given.labels != IGNORED].detach()


def accuracy(network, task, places=slice(None), **weights):
    """The share of the pieces at those places of the targets that are predicted rightly."""
    examples = sample(task)
    predicted = logits(network, examples, **weights).argmax(1).split([len(e.target) + 1 for e in examples])
    right = [(own[:-1] == torch.tensor(e.target))[places] for own, e in zip(predicted, examples, strict=True)]
    return torch.cat(right).float().mean().item()
