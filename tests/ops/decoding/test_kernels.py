"""Each fused kernel against its plain twin."""

import numpy as np
import pytest
import torch

from manyway.ops import plain as packed
from manyway.ops.decoding import attention, choice, layers, output, plain, products
from manyway.ops.decoding.packing import Arena, Matrix, arrange, heads_side_by_side, interleaved_heads, padded
from manyway.ops.decoding.rows import CANDIDATES, IMPOSSIBLE, MAX_BEAM, PANEL
from manyway.ops.decoding.team import GRAIN, Call, Tape, Team

SCRATCH = 4096


@pytest.fixture
def run():
    torch.manual_seed(0)
    team = Team(3)

    def run(kernel, rows, *arguments):
        arguments = [a.contiguous().numpy() if isinstance(a, torch.Tensor) else a for a in arguments]
        team.run(Tape([Call(kernel, arguments, row_cost=GRAIN)]), rows)

    yield run
    team.close()


def scratch():
    return torch.zeros(12, SCRATCH)


def pad(x):
    return arrange(x, padded(np.arange(x.shape[-1])), -1)


def rounded(x):
    """What int8 with a scale for each row keeps."""
    scales = x.abs().amax(1, keepdim=True) / 127
    return (x / scales).round() * scales


def pack(weight, bias, precision, fill=0.0):
    outputs, inputs = (padded(np.arange(size)) for size in weight.shape)
    matrix = Matrix.pack(weight, arrange(bias, outputs, fill=fill), outputs, inputs, precision, Arena())
    panels = matrix.panels
    return panels, len(panels), panels[0].size, matrix.steps, matrix.scales, matrix.bias


@pytest.mark.parametrize("width", [6, 64, 200])
def test_norm(run, width):
    x, affine = torch.randn(5, width) * 3 + 1, torch.randn(2, width)
    out = torch.ones_like(pad(x))
    run(layers.norm, 5, out, pad(x), out.shape[1], width, pad(affine))
    torch.testing.assert_close(out, pad(packed.norm(x, affine)), atol=2e-5, rtol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "int8"])
@pytest.mark.parametrize("activation", products.ACTIVATIONS)
@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 6, 203])
def test_product(run, precision, activation, rows):
    x, weight, bias, residual = (
        torch.randn(rows, 100),
        torch.randn(150, 100) / 4,
        torch.randn(150),
        torch.randn(rows, 150),
    )
    given, scales = pad(x), torch.ones(rows)
    if precision == "int8":
        given = torch.zeros(given.shape, dtype=torch.uint8)
        run(layers.quantise, rows, given, scales, pad(x), given.shape[1], 0, scales, scratch(), SCRATCH)
        kept = (given[:, :100] - 128.0) * scales[:, None]
        assert ((kept - x).abs() <= 0.501 * x.abs().amax(1, keepdim=True) / 127).all()
        x = kept
    elif precision == "bf16":
        given, x = given.bfloat16().view(torch.uint16), x.bfloat16().float()
    out, with_residual = torch.ones_like(pad(residual)), rows % 2
    finish = products.ACTIVATIONS.index(activation), pad(residual), with_residual
    run(products.product, rows, out, given, scales, *pack(weight, bias, precision), *finish)

    weight = {"fp32": weight, "bf16": weight.bfloat16().float(), "int8": rounded(weight)}[precision]
    expected = packed.project(x, (weight, bias), None, activation, residual if with_residual else None, 0.0)
    torch.testing.assert_close(out, pad(expected), atol=2e-5, rtol=0)


def test_quantise_after_a_norm(run):
    x, affine = torch.randn(7, 100), torch.randn(2, 100)
    out, scales = torch.zeros(7, 128, dtype=torch.uint8), torch.zeros(7)
    run(layers.quantise, 7, out, scales, pad(x), 128, 100, pad(affine), scratch(), SCRATCH)
    torch.testing.assert_close((out - 128.0) * scales[:, None], pad(rounded(packed.norm(x, affine))))


@pytest.mark.parametrize(("width", "heads"), [(8, 1), (64, 4), (96, 12), (30, 3), (256, 32)])
@pytest.mark.parametrize("stored", [np.float32, np.uint16])
def test_attention_reads_what_was_remembered_through_a_table(run, width, heads, stored):
    order = interleaved_heads(width, heads)
    size, together = len(order), heads_side_by_side(heads)
    key_value, query = torch.randn(40, 2, width).bfloat16().float(), torch.randn(5, width) * 2
    cells, cache = torch.randperm(40).int(), np.zeros((40, 2 * size), stored)
    run(attention.remember, 40, cache, cells, 2 * size, arrange(key_value, order, 2), 2 * size)
    table, entries, lengths = (
        torch.randint(40, (3, 30)),
        torch.tensor([2, 0, 0, 1, 2]),
        torch.tensor([1, 30, 7, 2, 19]),
    )
    out = torch.ones(5, size)
    run(
        *(
            attention.attend,
            5,
            out,
            size,
            arrange(query, order, 1),
            size,
            cache,
            cells[table],
            30,
            entries.int(),
        ),
        *(lengths.int() - 1, 1, together, heads // together, width // heads, scratch(), SCRATCH),
    )
    expected = plain.attend(query, key_value.flatten(1), table[entries], lengths, heads)
    torch.testing.assert_close(out, arrange(expected, order, 1), atol=2e-5, rtol=0)


class OutputLayer:
    """Scored panels for rows with their own shortlists, bans and forced columns, and the plain answer."""

    def __init__(self, run, rows, size=1100):
        x, weight, bias = torch.randn(rows, 64), torch.randn(size, 64) / 3, torch.randn(size)
        matrix = pack(weight, bias, "fp32", IMPOSSIBLE)
        self.columns = matrix[1] * PANEL
        self.slots, panels = torch.randint(4, (rows,)).int(), (torch.rand(4, matrix[1]) < 0.6).byte()
        panels[:, 1] = panels[0] = 1
        kinds = torch.randint(1, 8, (self.columns,)).byte()
        kinds[size:] = 7
        forbidden = torch.randint(1, 7, (rows,)).int()
        forced = torch.where(torch.arange(rows) % 5 == 3, PANEL + 9, -1).int()
        logits, summaries = torch.zeros(rows, self.columns), torch.zeros(rows, 2, 32)
        summaries[:, 0] = IMPOSSIBLE
        run(
            output.score_panels, rows, logits, summaries, 32, x, torch.ones(rows), *matrix, self.slots, panels
        )
        self.candidates, self.log_probs = torch.zeros(rows, CANDIDATES).int(), torch.zeros(rows, CANDIDATES)
        self.normalisers = torch.zeros(rows)
        run(output.normalise, rows, self.normalisers, summaries, 32)
        scored = self.candidates, self.log_probs, logits, summaries, 32, self.normalisers
        self.arguments = *scored, kinds, forbidden, forced
        plain_logits = arrange(x @ weight.T + bias, padded(np.arange(size)), 1, IMPOSSIBLE)
        self.unruled = plain.log_probs(plain_logits, panels[self.slots])
        self.expected = plain.allowed(self.unruled, kinds, forbidden, forced)


def test_best_candidates(run):
    layer = OutputLayer(run, 23)
    run(choice.best, 23, *layer.arguments, torch.full((23,), MAX_BEAM).int())
    log_probs, candidates = layer.expected.topk(MAX_BEAM)
    torch.testing.assert_close(layer.log_probs[:, :MAX_BEAM], log_probs, atol=2e-5, rtol=0)
    assert (layer.candidates[:, :MAX_BEAM] == candidates)[log_probs.isfinite()].all()


def test_probes(run):
    layer = OutputLayer(run, 23)
    probes = layer.candidates[:, MAX_BEAM:].random_(PANEL, 2 * PANEL)
    run(choice.probe, 23, *layer.arguments[:3], layer.normalisers)
    torch.testing.assert_close(layer.log_probs[:, MAX_BEAM:], layer.unruled.gather(1, probes.long()))


def test_drawn_candidates(run):
    layer = OutputLayer(run, 200)
    everything = layer.columns
    sampling = torch.tensor(
        [[1, everything, 1, 5], [0.7, 5, 1, 6], [1.5, everything, 0.6, 7], [2, 20, 0.8, 8]]
    ).double()
    positions, ranks = torch.randint(50, (2, 200)).int()
    run(choice.draw, 200, *layer.arguments, everything, layer.slots, positions, ranks, sampling, scratch())
    log_probs, candidates = plain.draw(layer.expected, sampling[layer.slots], positions, ranks)
    assert (layer.candidates[:, :1] == candidates).all()
    torch.testing.assert_close(layer.log_probs[:, :1], log_probs, atol=2e-5, rtol=0)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "weights"),
    [
        (1, 4, 1, [1, 4, 2, 3]),
        (0.5, 4, 1, [1, 16, 4, 9]),
        (1, 3, 1, [0, 4, 2, 3]),
        (1, 4, 0.65, [0, 4, 0, 3]),
    ],
)
def test_draws_follow_the_distribution(temperature, top_k, top_p, weights):
    index = torch.arange(20_000)
    sampling = torch.tensor([temperature, top_k, top_p, 0.0]).repeat(len(index), 1)
    sampling[:, 3] = index // 1000
    log_probs = torch.tensor([0.1, 0.4, 0.2, 0.3]).log().expand(len(index), -1)
    _, columns = plain.draw(log_probs, sampling, index % 1000 // 20, index % 20)
    shares = columns[:, 0].bincount(minlength=4) / len(index)
    assert shares.tolist() == pytest.approx([weight / sum(weights) for weight in weights], abs=0.012)
