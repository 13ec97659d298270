import pytest
import torch

from learning import accuracy, example, network, train
from manyway.model.packed import Packed
from manyway.ops.layout import Layout


def reversal(draw):
    source = draw.sample(range(1, 21), draw.randint(3, 7))
    return example(source, [piece + 20 for piece in reversed(source)])


@pytest.mark.parametrize(
    "fields",
    [{"kind": "gru"}, {"kind": "lstm", "encoder_layers": 3, "decoder_layers": 2, "transition_depth": 2}],
)
def test_a_recurrent_network_learns_to_translate(fields):
    assert accuracy(train(network(**fields), reversal, 150), reversal) > 0.95


def parity(fewest, most):
    def task(draw):
        bits = [draw.randint(1, 2) for _ in range(draw.randint(fewest, most))]
        return example([], [*bits, 3, 4 + bits.count(2) % 2])

    return task


@pytest.mark.parametrize(
    ("kind", "least", "most"), [("gru", 0.95, 1), ("lstm", 0.9, 1), ("transformer", 0, 0.7)]
)
def test_a_recurrence_keeps_a_parity_for_longer_than_it_was_trained_to(kind, least, most):
    trained = train(network(kind=kind, encoder_layers=0), parity(1, 8), 700)
    assert least <= accuracy(trained, parity(12, 12), slice(-1, None)) <= most


def test_the_encoder_reads_both_ways_and_then_by_turns_and_the_decoder_only_onwards():
    made = network(kind="gru", encoder_layers=4, decoder_layers=2)
    x = torch.randn(3, 32, requires_grad=True)

    def reach(layer):
        (grad,) = torch.autograd.grad(layer(Packed(2, Layout.of([3])), x)[1].square().sum(), x)
        return "".join(side for side, row in zip("<.>", grad, strict=True) if row.any())

    assert [reach(layer) for layer in made.encoder] == ["<.>", ".>", "<.", ".>"]
    assert [reach(layer) for layer in made.decoder] == ["<.", "<."]
