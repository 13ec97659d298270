"""The formulas for arithmetic and memory, against what a pass really does."""

from dataclasses import replace

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from learning import batch, example, network, objective
from manyway.ops import plain
from manyway.train import cost, memory

BASE = {"vocabulary_size": 256, "encoder_layers": 3, "decoder_layers": 2, "width": 128, "ffn": 256}
SHAPES = {
    "transformer": {},
    "learned positions and factors": {
        "positions": "learned",
        "source_factors": (900,),
        "target_factors": (96,),
    },
    "language model": {"encoder_layers": 0},
    "gru": {"kind": "gru"},
    "deep lstm": {"kind": "lstm", "transition_depth": 3},
    "fusion": {"language_model": network(**BASE | {"encoder_layers": 0}).shape},
}
EXAMPLES = [example([1] * 4, [2] * 4)] * 51  # with the filler, 256 tokens on each side
TOKENS = 256


@pytest.mark.parametrize("fields", SHAPES.values(), ids=SHAPES)
def test_flops_are_those_of_the_matrix_products(fields):
    made = network(**BASE | fields)
    with FlopCounterMode(display=False) as counter:
        replace(objective(made.shape), ops=plain).loss(made, batch(EXAMPLES, made.shape)).backward()
    # A recurrence's first state needs no gradient, and these sentences are short.
    assert cost.flops_per_token(made.shape) == pytest.approx(counter.get_total_flops() / TOKENS, rel=0.05)


@pytest.mark.parametrize(
    "fields", [*SHAPES.values(), {"experts": 4}, {"adapter_width": 16, "adapter_languages": ("de",)}]
)
def test_activations_are_what_the_backward_pass_keeps_and_room_for_one_layers_gradients(fields):
    made, kept = network(**BASE | fields), {}

    def note(tensor):
        if tensor.is_floating_point() and not isinstance(tensor._base, torch.nn.Parameter):
            kept[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        objective(made.shape).loss(made, batch(EXAMPLES, made.shape))
    numbers = sum(each.numel() for each in kept.values() if not isinstance(each, torch.nn.Parameter)) / TOKENS
    assert numbers <= memory.activations(made.shape, recompute=False) < 1.5 * numbers
