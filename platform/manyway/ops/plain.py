"""The coarse ops on packed tokens, in plain torch: portable, and the reference for every fused form.

Shapes: T tokens, S source tokens, D width, V vocabulary, B sentences, H heads, L longest sentence.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.ops.layout import Layout
from manyway.spec.architecture import Activation

NORM_EPSILON = 1e-5
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": F.relu, "gelu": F.gelu, "silu": F.silu}

Affine = tuple[Tensor, Tensor]
"""A weight and a bias."""


def embed(table_VD: Tensor, ids_T: Tensor, scale: float, positions_TD: Tensor, dropout: float) -> Tensor:
    x_TD = torch.add(positions_TD, F.embedding(ids_T, table_VD), alpha=scale)
    return F.dropout(x_TD.to(table_VD.dtype), dropout)


def norm(x_TD: Tensor, affine: Affine) -> Tensor:
    return F.layer_norm(x_TD, x_TD.shape[-1:], *affine, eps=NORM_EPSILON)


def project(
    x: Tensor,
    linear: Affine,
    input_norm: Affine | None,
    activation: Activation | None,
    residual: Tensor | None,
    dropout: float,
) -> Tensor:
    """residual + dropout(activation(linear(norm(x))))"""
    y = F.linear(norm(x, input_norm) if input_norm else x, *linear)
    y = F.dropout(ACTIVATIONS[activation](y) if activation else y, dropout)
    return y if residual is None else residual + y


def route(normed_TD: Tensor, router_ED: Tensor, top_k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each token's probabilities over E experts, and its K largest with their experts."""
    probabilities_TE = F.linear(normed_TD.float(), router_ED.float()).softmax(-1)
    return probabilities_TE, *probabilities_TE.topk(top_k)


def branch(
    normed_TD: Tensor,
    chosen_TK: Tensor,
    inward: Affine,
    outward: Affine,
    activation: Activation,
    dropout: float,
) -> Tensor:
    """`[T, K, D]`: each token through each of its stacked FFNs. None is dropped, and no count is read."""
    tokens, top_k = chosen_TK.shape
    branches, order = chosen_TK.flatten().sort(stable=True)
    ends = torch.searchsorted(branches, torch.arange(len(inward[0]), device=order.device), right=True).int()

    def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.grouped_mm(x, weight.mT, offs=ends) + F.embedding(branches, bias)

    inner = F.dropout(
        ACTIVATIONS[activation](linear(normed_TD.index_select(0, order // top_k), *inward)), dropout
    )
    return linear(inner, *outward).index_select(0, order.argsort()).view(tokens, top_k, -1)


def attend(
    query: Tensor,
    key_value: Tensor | None,
    queries: Layout,
    keys: Layout,
    heads: int,
    causal: bool,
    dropout: float,
) -> Tensor:
    """Attention within each sentence. Without `key_value`, `query` holds queries, keys and values."""
    q, k, v = split_query_key_value(query, key_value)
    mixed_BHLD = F.scaled_dot_product_attention(
        _pad(q, queries, heads),
        _pad(k, keys, heads),
        _pad(v, keys, heads),
        attn_mask=None if causal else keys.mask[:, None, None, :],
        dropout_p=dropout,
        is_causal=causal,
    )
    return mixed_BHLD.transpose(1, 2).reshape(-1, q.shape[-1]).index_select(0, queries.places)


def split_query_key_value(query: Tensor, key_value: Tensor | None) -> tuple[Tensor, ...]:
    return query.chunk(3, -1) if key_value is None else (query, *key_value.chunk(2, -1))


def _pad(x_TD: Tensor, layout: Layout, heads: int) -> Tensor:
    sentences, width = len(layout.lengths), x_TD.shape[-1]
    grid = x_TD.new_zeros(sentences * layout.longest, width).index_copy(0, layout.places, x_TD)
    return grid.view(sentences, layout.longest, heads, width // heads).transpose(1, 2)


def cross_entropy(logits_TV: Tensor, labels_T: Tensor, vocabulary: int, smoothing: float) -> Tensor:
    """Each row's smoothed loss. The logits are replaced by its gradient.

    Columns from `vocabulary` on are padding, and rows with a negative label count for nothing.
    """
    counts_T1, labels_T1 = (labels_T >= 0)[:, None], labels_T.clamp(min=0)[:, None]
    log_TV = F.log_softmax(logits_TV[:, :vocabulary], -1, dtype=torch.float32)
    losses_T1 = -(1 - smoothing) * log_TV.gather(1, labels_T1) - smoothing * log_TV.mean(1, keepdim=True)
    grad_TV = log_TV.exp_().sub_(smoothing / vocabulary)
    grad_TV.scatter_add_(1, labels_T1, torch.full_like(losses_T1, smoothing - 1))
    logits_TV[:, :vocabulary] = grad_TV.mul_(counts_T1)
    return (losses_T1 * counts_T1)[:, 0]
