"""What can be added to a trained network."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from learning import CPU, accuracy, example, logits, network, sample, train
from manyway.model.build import build_network
from manyway.model.folding import fold
from manyway.model.substrings import Substrings

PIECES = [
    "</s>",
    *(stem + ending for stem in "bcdfghjklmnpqrstvwxz" for ending in ("ingly", "ation", "esque")),
    *"123",
]
CODEC = SimpleNamespace(vocabulary=SimpleNamespace(pieces=PIECES, reserved=[0]))


def cipher(source, target):
    """Each target language has its own order of the same twelve pieces."""
    pieces = random.Random(target).sample(range(21, 33), 12)

    def task(draw):
        words = draw.sample(range(12), 3)
        return example([1 + word for word in words], [pieces[word] for word in words], (source, target))

    return task


OLD, NEW = cipher("en", "de"), cipher("en", "hsb")


@pytest.fixture(scope="module")
def parent():
    return train(network(), OLD, 120)


def folded(trained):
    plain = build_network(trained.shape.folded)
    plain.load_state_dict(dict(fold(trained.shape, trained.state_dict().__getitem__, CODEC)))
    return plain


@pytest.mark.parametrize(
    "fields",
    [
        {"lora_rank": 4},
        {"adapter_width": 8, "adapter_languages": ("en", "de")},
        {"language_model": network(encoder_layers=0, kind="lstm", width=64).shape},
        {"substring_buckets": 100},
        {"source_factors": (3, 4), "target_factors": (5,), "fertility": True, "coverage_input": True},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_an_addition_starts_with_no_effect(parent, fields):
    child, examples = network(parent, **fields), sample(OLD)
    found = logits(child, examples, substrings=Substrings.of(child.shape, CODEC, CPU))
    exactly = {} if "coverage_input" not in fields else {"atol": 1e-3, "rtol": 0}  # other code attends
    torch.testing.assert_close(found, logits(parent, examples), **{"atol": 0, "rtol": 0} | exactly)


def test_lora_alone_learns_a_new_language_and_folds_into_plain_weights(parent):
    child = train(network(parent, lora_rank=8), NEW, 150)
    plain = folded(child)
    assert accuracy(parent, NEW) < 0.3
    assert accuracy(plain, NEW) > 0.95
    assert plain.shape == parent.shape
    torch.testing.assert_close(logits(plain, sample(NEW)), logits(child, sample(NEW)), atol=1e-3, rtol=0)


def test_adapters_alone_learn_a_new_language_and_leave_the_others_exactly(parent):
    child = train(network(parent, adapter_width=32, adapter_languages=("hsb",)), NEW, 150)
    assert accuracy(child, NEW) > 0.95
    assert torch.equal(logits(child, sample(OLD)), logits(parent, sample(OLD)))


def test_deep_fusion_brings_in_what_only_the_language_model_has_read():
    """Each noun takes one of three endings. The parallel text gives the endings of 40 nouns, of 60."""
    endings = random.Random(0).choices([61, 62, 63], k=61)

    def phrases(nouns):
        return lambda draw: example([noun := draw.choice(nouns)], [noun, endings[noun]])

    parallel, others = phrases(range(1, 41)), phrases(range(41, 61))
    language_model = train(network(encoder_layers=0, width=16, heads=1), phrases(range(1, 61)), 100)
    parent = train(
        network(), lambda draw: example([noun := draw.randint(1, 60)], [noun, draw.randint(61, 63)]), 100
    )
    fused = network(parent, language_model=language_model.shape)
    fused.language_model.load_state_dict(language_model.state_dict())
    alone = network(parent).requires_grad_()
    assert accuracy(train(fused, parallel, 80), others, slice(1, 2)) > 0.9
    assert accuracy(train(alone, parallel, 80), others, slice(1, 2)) < 0.6
    torch.testing.assert_close(fused.language_model.state_dict(), language_model.state_dict(), atol=0, rtol=0)


def test_substrings_carry_what_an_ending_means_over_to_pieces_never_seen():
    def endings(pieces):
        return lambda draw: example([piece := draw.choice(pieces)], [61 + (piece - 1) % 3])

    seen, unseen = endings(range(1, 37)), endings(range(37, 61))
    composed = network(substring_buckets=2000)
    substrings = Substrings.of(composed.shape, CODEC, CPU)
    plain = folded(train(composed, seen, 60, substrings=substrings))
    assert accuracy(plain, unseen) > 0.95
    assert accuracy(train(network(), seen, 60), unseen) < 0.6
    torch.testing.assert_close(
        logits(plain, sample(seen)), logits(composed, sample(seen), substrings=substrings)
    )


def test_a_piece_gains_its_substrings_rows_and_gives_them_its_gradient():
    hashed = np.array([[-1, -1, -1], [2, 0, -1], [2, 2, 3]], np.int32)
    shares = (
        torch.tensor([[0, 0, 0, 0, 0], [1, 0, 1, 0, 0], [0, 0, 2, 1, 0]])
        / torch.tensor([[1], [2], [3]]).sqrt()
    )
    own, buckets, grad = torch.randn(3, 8), torch.randn(5, 8, requires_grad=True), torch.randn(3, 8)
    table = Substrings(hashed, 5, CPU).compose(own, buckets)
    torch.testing.assert_close(table, own + shares @ buckets)
    torch.testing.assert_close(torch.autograd.grad(table, buckets, grad)[0], shares.T @ grad)


def test_an_input_factor_tells_apart_what_the_pieces_do_not():
    def homographs(draw):
        word, sense = draw.randint(1, 10), draw.randint(1, 2)
        return example([word], [word + 10 * sense], source_factors=np.array([[draw.randint(0, 2), sense]]))

    assert accuracy(train(network(source_factors=(3, 3)), homographs, 60), homographs) > 0.95
    assert accuracy(train(network(), homographs, 60), homographs) < 0.7
