import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from learning import batch, example
from manyway.model.build import build_network
from manyway.model.packed import Dropout
from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.ops.training import fused
from manyway.ops.training.loss import token_loss
from manyway.spec.architecture import Architecture
from manyway.train.objective import Objective

LENGTHS = [(1, 1), (3, 40), (14, 15), (15, 7), (37, 33)]


def batch_of(shape):
    random = np.random.default_rng(0)
    return batch([example(*(random.integers(4, 203, n) for n in pair)) for pair in LENGTHS], shape)


def network_of(dtype, **fields):
    torch.manual_seed(0)
    sizes = {"encoder_layers": 2, "decoder_layers": 1, "width": 64, "ffn": 48, "heads": 2}
    shape = Architecture(vocabulary_size=203, **sizes | fields)
    network = build_network(shape)
    for parameter in network.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.2 * torch.randn_like(parameter)
    return network.bfloat16().to(dtype)


def loss_and_gradient(network, ops, dropout=Dropout()):  # noqa: B008
    network.zero_grad()
    torch.manual_seed(1)
    loss = Objective(ops, dropout, 0.1).loss(network, batch_of(network.shape))
    (loss / 7).backward()
    return loss.item(), {name: parameter.grad.float() for name, parameter in network.named_parameters()}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize(
    "fields", [{}, {"norm": "post", "activation": "silu", "output_bias": True}, {"width": 48}]
)
def test_fused_ops_give_the_plain_loss_and_gradient(dtype, tolerance, fields):
    expected_loss, expected = loss_and_gradient(network_of(torch.float32, **fields), plain)
    loss, gradient = loss_and_gradient(network_of(dtype, **fields), fused)
    assert loss == pytest.approx(expected_loss, rel=tolerance / 20)
    for name, value in expected.items():
        assert (gradient[name] - value).norm() < tolerance * value.norm(), name


@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_frozen_weights_cost_no_product_and_change_no_other_gradient(kind):
    def gradient_and_flops(trained):
        network = network_of(torch.float32, kind=kind, lora_rank=4)
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(trained in name)
        with FlopCounterMode(display=False) as counter:
            Objective(fused, Dropout(), 0.1).loss(network, batch_of(network.shape)).backward()
        return [
            each.grad for name, each in network.named_parameters() if "lora" in name
        ], counter.get_total_flops()

    (expected, all_flops), (gradient, flops) = gradient_and_flops(""), gradient_and_flops("lora")
    torch.testing.assert_close(gradient, expected)
    assert flops < 0.72 * all_flops


def test_the_backward_pass_drops_what_the_forward_pass_dropped():
    network, dropout = network_of(torch.float32), Dropout(0.2, 0.3, 0.4)
    gradient, undropped = (loss_and_gradient(network, fused, each)[1] for each in (dropout, Dropout()))
    assert (gradient["embedding"] - undropped["embedding"]).norm() > 0.1 * undropped["embedding"].norm()
    for name, parameter in network.named_parameters():
        start, losses = parameter.data.clone(), []
        for step in (0.01, -0.01):
            parameter.data = start + step * gradient[name] / gradient[name].norm()
            losses.append(loss_and_gradient(network, fused, dropout)[0] / 7)
        parameter.data = start
        assert (losses[0] - losses[1]) / 0.02 == pytest.approx(gradient[name].norm().item(), rel=0.05), name


def test_dropout_has_its_rate_and_no_pattern():
    torch.manual_seed(0)
    table, ids = torch.ones(1, 256), torch.zeros(2000, dtype=torch.long)
    first, second = (fused.embed(table, ids, 1.0, torch.zeros(2000, 256), 0.25) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.005)
    others = [second, first.roll(1, 0), first.roll(1, 1), first.roll(16, 1)]
    correlations = torch.corrcoef(torch.stack([first, *others]).flatten(1))[0, 1:]
    assert correlations.abs().max() < 0.01


def test_attention_dropout_keeps_the_mean():
    torch.manual_seed(0)
    layout = Layout.of([20] * 200)
    mixed = fused.attend(torch.ones(4000, 48), None, layout, layout, 1, False, 0.5)
    assert mixed.mean() == pytest.approx(1, abs=0.02)
    assert mixed.std() == pytest.approx(20**-0.5, rel=0.1)


@pytest.mark.parametrize("ops", [plain, fused])
def test_the_chunked_loss_is_torchs_cross_entropy(ops):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(1100, 16), (9001, 16), (9001,)]]
    labels = torch.randint(9001, (1100,)).index_fill(0, torch.arange(0, 1100, 9), -1)
    loss = token_loss(*inputs, labels, 0.1, ops.cross_entropy)
    expected = F.cross_entropy(
        F.linear(*inputs), labels, ignore_index=-1, reduction="sum", label_smoothing=0.1
    )
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        torch.autograd.grad(loss, inputs), torch.autograd.grad(expected, inputs), atol=1e-3, rtol=1e-3
    )
