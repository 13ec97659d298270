import pytest
import torch

from learning import accuracy, example, network, train
from manyway.model.packed import Packed
from manyway.ops import plain
from manyway.ops.layout import Layout


def refrain(draw):
    return example([], [draw.randint(1, 8) for _ in range(3)] * 3)


@pytest.mark.parametrize("positions", ["fairseq", "learned", "rotary"])
def test_a_language_model_with_one_layer_counts_back_by_its_positions(positions):
    trained = train(network(encoder_layers=0, positions=positions), refrain, 250)
    assert accuracy(trained, refrain, slice(3, None)) > 0.95
    assert accuracy(trained, refrain, slice(3)) < 0.2  # it cannot see what is to come


def test_without_positions_one_layer_sees_the_earlier_pieces_as_a_bag():
    made = network(encoder_layers=0, positions="learned")
    made.position_embedding.requires_grad_(False).zero_()
    assert accuracy(train(made, refrain, 250), refrain, slice(3, None)) < 0.7


def test_rotary_scores_depend_on_distance_alone():
    x = torch.randn(5, 3 * 32)

    def scores(positions):
        query, key, value = plain.rotate(x, positions, 2).chunk(3, 1)
        assert torch.equal(value, x[:, 64:])
        return query[:, :16] @ key[:, :16].T

    torch.testing.assert_close(scores(torch.arange(5)), scores(torch.arange(5) + 40), atol=1e-4, rtol=0)
    assert not torch.allclose(scores(torch.arange(5)), scores(2 * torch.arange(5)), atol=0.1)


def word_for_word(draw):
    source = draw.sample(range(1, 21), draw.randint(3, 5))
    return example(source, [piece + 20 for piece in source])


@pytest.mark.parametrize(("norm", "least", "most"), [("pre", 0.95, 1), ("post", 0, 0.3)])
def test_24_encoder_layers_learn_if_each_norm_comes_first(norm, least, most):
    trained = train(network(encoder_layers=24, norm=norm), word_for_word, 150)
    assert least <= accuracy(trained, word_for_word) <= most


def test_without_one_residual_a_place_holds_only_what_attention_brings_there():
    def spread_among_places(**fields):
        made = network(encoder_layers=3, **fields).requires_grad_(False)
        made.encoder[1].query_key_value.weight[:32] = 0  # no queries, so all places attend alike
        return made.encode(Packed(2, Layout.of([5])), torch.arange(5))[0].std(0).mean()

    assert spread_among_places(residual_free_layer=2) < 1e-5
    assert spread_among_places(residual_free_layer=3) > 1e-3
    assert spread_among_places() > 0.1
    trained = train(network(encoder_layers=3, residual_free_layer=2), word_for_word, 150)
    assert accuracy(trained, word_for_word) > 0.95
