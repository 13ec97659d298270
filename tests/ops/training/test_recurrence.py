import pytest
import torch

from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.ops.training import fused

WIDTH = 32
LENGTHS = [3, 1, 17, 4, 4, 9, 2, 30, 5, 1, 8]


def operands(cell, depth):
    torch.manual_seed(0)
    size = plain.GATES[cell] * WIDTH
    inputs, weight = 2 * torch.randn(sum(LENGTHS), size), torch.randn(depth, size, WIDTH) / WIDTH**0.5
    return [tensor.bfloat16().float() for tensor in (inputs, weight, torch.randn(depth, size))]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("cell", "module"), [("gru", torch.nn.GRU), ("lstm", torch.nn.LSTM)])
def test_the_plain_recurrence_is_torchs(cell, module, reverse):
    inputs, weight, bias = operands(cell, 1)
    size = inputs.shape[1]
    reference = module(size, WIDTH).requires_grad_(False)
    given = torch.eye(size), weight[0], torch.zeros(size), bias[0]
    for parameter, value in zip(reference.parameters(), given, strict=True):
        parameter.copy_(value)
    flip = [0] if reverse else []
    expected = torch.cat([reference(each.flip(flip))[0].flip(flip) for each in inputs.split(LENGTHS)])
    found = plain.recur(inputs, (weight, bias), cell, Layout.of(LENGTHS), reverse)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_deep_transition_is_further_steps_with_no_input(cell):
    inputs, weight, bias = operands(cell, 1)
    spaced = torch.stack([inputs, 0 * inputs, 0 * inputs], 1).flatten(0, 1)
    expected = plain.recur(spaced, (weight, bias), cell, Layout.of([3 * n for n in LENGTHS]), False)[2::3]
    found = plain.recur(inputs, (weight.repeat(3, 1, 1), bias.repeat(3, 1)), cell, Layout.of(LENGTHS), False)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02)])
@pytest.mark.parametrize(("depth", "reverse"), [(1, False), (1, True), (3, False)])
@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_the_fused_recurrence_gives_the_plain_result_and_gradients(cell, depth, reverse, dtype, tolerance):
    def run(ops, dtype):
        inputs, *linear = given = [tensor.to(dtype).requires_grad_() for tensor in operands(cell, depth)]
        out = ops.recur(inputs, tuple(linear), cell, Layout.of(LENGTHS), reverse)
        return out, *torch.autograd.grad(out, given, torch.randn(out.shape).to(dtype))

    for found, expected in zip(run(fused, dtype), run(plain, torch.float32), strict=True):
        assert (found - expected).norm() < tolerance * expected.norm()
