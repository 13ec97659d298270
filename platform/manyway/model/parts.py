"""The modules that own weights. Each hands itself to one op of the context."""

import math
from typing import Literal

import torch
from torch import nn

from manyway.model.context import Context, X
from manyway.ops.plain import GATES
from manyway.spec.architecture import Activation, Architecture, Cell

ENTRY_GAIN = 0.7


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, context: Context[X], x: X) -> X:
        return context.norm(self, x)


class Projection(nn.Module):
    """A linear map with the norm, activation and residual around it, so that they can be fused.

    It owns the norm's weights itself: ZeRO-3 gathers only the parameters of the module being called.
    With a `rank`, its matrix is `weight + lora_up @ lora_down`.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        norm: Literal["input", "output"] | None = None,
        activation: Activation | None = None,
        gain: float = 1.0,
        rank: int = 0,
    ) -> None:
        super().__init__()
        self.norm = norm
        self.activation = activation
        self.weight = random_weight(outputs, inputs, gain=gain)
        self.bias = nn.Parameter(torch.zeros(outputs))
        if norm:
            width = inputs if norm == "input" else outputs
            self.norm_weight = nn.Parameter(torch.ones(width))
            self.norm_bias = nn.Parameter(torch.zeros(width))
        self.rank = rank
        if rank:
            self.lora_down = random_weight(rank, inputs, gain=1.0)
            self.lora_up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, context: Context[X], x: X, residual: X | None = None) -> X:
        return context.project(self, x, residual)


class Branches(nn.Module):
    """Experts, or language adapters: FFNs of which each token takes a few.

    With a `router`, a token takes the `top_k` likeliest under softmax(router @ norm(x)), gated by those
    probabilities. Without, it takes its language's, if there is one, whole. The weights are stacked, because
    ZeRO goes wrong on modules that only some ranks call.
    """

    def __init__(self, shape: Architecture, count: int, inner: int, top_k: int | None, gain: float) -> None:
        super().__init__()
        width, self.activation, self.top_k = shape.width, shape.activation, top_k or 1
        self.norm_weight = nn.Parameter(torch.ones(width))
        self.norm_bias = nn.Parameter(torch.zeros(width))
        self.router = random_weight(count, width, gain=0.1) if top_k else None
        self.in_weight = random_weight(count, inner, width, gain=ENTRY_GAIN)
        self.in_bias = nn.Parameter(torch.zeros(count, inner))
        self.out_weight = random_weight(count, width, inner, gain=gain)
        self.out_bias = nn.Parameter(torch.zeros(count, width))

    def forward(self, context: Context[X], x: X) -> X:
        return context.branch(self, x)


class Recurrence(nn.Module):
    """The weights from a cell's state to its gates, stacked for each transition of a step."""

    def __init__(self, cell: Cell, width: int, layer: int, depth: int, reverse: bool) -> None:
        super().__init__()
        self.cell, self.layer, self.reverse = cell, layer, reverse
        self.weight = random_weight(depth, GATES[cell] * width, width, gain=ENTRY_GAIN)
        bias = torch.zeros(depth, GATES[cell] * width)
        bias[:, width : 2 * width] = 1  # the gate that keeps the old state starts more open than shut
        self.bias = nn.Parameter(bias)

    def forward(self, context: Context[X], inputs: X) -> X:
        return context.recur(self, inputs)


def random_weight(*sizes: int, gain: float) -> nn.Parameter:
    weight = torch.empty(sizes)
    if not weight.is_meta:  # there it would import torch's compiler, which costs every load a second
        weight.normal_(std=gain / math.sqrt(sizes[-1]))
    return nn.Parameter(weight)
