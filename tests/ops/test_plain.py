import torch

from manyway.ops import plain
from manyway.ops.layout import Layout

HEADS = 2
TARGET, SOURCE = Layout.of([3, 70, 5, 2]), Layout.of([4, 9, 130, 1])


def operands():
    torch.manual_seed(0)
    return torch.randn(80, 8), torch.randn(144, 16), torch.randn(80, HEADS)


def test_the_explicit_head_has_the_weights_that_attention_uses():
    query, key_value, _ = operands()
    weights = plain.attention_weights(query, key_value, TARGET, SOURCE, HEADS, 1)
    values = key_value[:, 8:12].split(SOURCE.lengths.tolist())
    sentences = zip(weights.split(TARGET.lengths.tolist()), values, strict=True)
    mixed = torch.cat([own[:, : len(value)] @ value for own, value in sentences])
    torch.testing.assert_close(mixed, plain.attend(query, key_value, TARGET, SOURCE, HEADS, False, 0)[:, :4])
    torch.testing.assert_close(weights.sum(1), torch.ones(80))


def test_covered_attention_adds_the_weights_so_far_to_its_scores():
    query, key_value, sensitivity = operands()
    mixed, weights = plain.attend_covered(query, key_value, sensitivity, TARGET, SOURCE, HEADS, 0)
    keys, values = key_value[4:13].view(9, 2, HEADS, 4).permute(1, 2, 0, 3)
    for row in range(3, 73):
        scores = (keys * query[row].view(HEADS, 1, 4)).sum(2) / 2
        expected = (scores + sensitivity[row, :, None] * weights[3:row, :9].sum(0)).softmax(1)
        torch.testing.assert_close(weights[row, :9], expected.mean(0))
        torch.testing.assert_close(mixed[row], (expected[:, :, None] * values).sum(1).flatten())


def test_one_long_sentence_does_not_pad_the_scores_of_many_short_ones():
    layout, kept = Layout.of([500] + [2] * 500), []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.numel()), lambda _: None):
        plain.attention_weights(torch.randn(1500, 24, requires_grad=True), None, layout, layout, HEADS, 1)
    assert max(kept) <= 1500 * 500
