"""The terms beside the token loss. Each is a sum over a batch's sentences, to which its filler adds nothing.

Shapes: T and S target and source tokens, B sentences, M longest source, E experts, K chosen ones, N links.
"""

import torch
from torch import Tensor

from manyway.ops.layout import Layout

_LEAST_WEIGHT = 1e-30


def by_sentence(layout: Layout, values: Tensor) -> Tensor:
    """Sums over each sentence's tokens, without the filler."""
    sums = values.new_zeros(len(layout.lengths), *values.shape[1:])
    return sums.index_add(0, layout.sentences, values)[:-1]


def imbalance(layout: Layout, probabilities_TE: Tensor, chosen_TK: Tensor) -> Tensor:
    """Switch Transformer's balance loss, within each sentence. It is 1 a token when experts share equally."""
    chosen_BE = by_sentence(layout, torch.zeros_like(probabilities_TE).scatter_(1, chosen_TK, 1.0))
    shares_BE = chosen_BE / chosen_BE.sum(1, keepdim=True)
    return probabilities_TE.shape[1] * (shares_BE * by_sentence(layout, probabilities_TE)).sum()


def guidance(weights_TM: Tensor, links_2N: Tensor | None, source: Layout) -> Tensor:
    """Cross-entropy of an attention head against links, which each row shares equally. Rows may have none."""
    rows_N, places_N = source.positions.new_zeros(2, 0) if links_2N is None else links_2N
    links_T = weights_TM.new_zeros(len(weights_TM)).index_add(0, rows_N, weights_TM.new_ones(len(rows_N)))
    linked_N = weights_TM[rows_N, source.positions[places_N]]
    return -((linked_N + _LEAST_WEIGHT).log() / links_T[rows_N]).sum()


def coverage(weights_TM: Tensor, target: Layout, source: Layout, fertility_S: Tensor | None) -> Tensor:
    """The squared difference between the attention that each source token got, and its fertility or 1."""
    due_BM = source.mask.float()
    if fertility_S is not None:
        due_BM = due_BM.masked_scatter(source.mask, fertility_S)
    return (due_BM[:-1] - by_sentence(target, weights_TM)).square().sum()
