"""The coarse ops on packed tokens, in plain torch: portable, and the reference for every fused form.

Shapes: T tokens, S source tokens, D width, V vocabulary, B sentences, H heads, L longest sentence,
M longest source, R rows of one step, G gates of a cell.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.ops.layout import Layout
from manyway.spec.architecture import Activation, Cell

NORM_EPSILON = 1e-5
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": F.relu, "gelu": F.gelu, "silu": F.silu}
GATES: dict[Cell, int] = {"gru": 3, "lstm": 4}
_SHORT = 64  # sentences up to this length are padded together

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
    low_rank: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """residual + dropout(activation(linear(norm(x)))). `low_rank` is two matrices, down and up, beside it."""
    x = norm(x, input_norm) if input_norm else x
    y = F.linear(x, *linear)
    if low_rank:
        y = y + F.linear(F.linear(x, low_rank[0]), low_rank[1])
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
    return _unpad(mixed_BHLD, queries)


def split_query_key_value(query: Tensor, key_value: Tensor | None) -> tuple[Tensor, ...]:
    return query.chunk(3, -1) if key_value is None else (query, *key_value.chunk(2, -1))


def _pad(x_TD: Tensor, layout: Layout, heads: int) -> Tensor:
    sentences, width = len(layout.lengths), x_TD.shape[-1]
    grid = x_TD.new_zeros(sentences * layout.longest, width).index_copy(0, layout.places, x_TD)
    return grid.view(sentences, layout.longest, heads, width // heads).transpose(1, 2)


def _unpad(x_BHLD: Tensor, layout: Layout) -> Tensor:
    return x_BHLD.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, layout.places)


def _scores(q: Tensor, k: Tensor, queries: Layout, keys: Layout, heads: int) -> Tensor:
    """`[B, H, L, M]` in fp32, and minus infinity beyond a sentence's keys."""
    q_BHLD, k_BHMD = _pad(q.float(), queries, heads), _pad(k.float(), keys, heads)
    return (q_BHLD @ k_BHMD.mT * q_BHLD.shape[-1] ** -0.5).masked_fill(~keys.mask[:, None, None], -torch.inf)


def _alike(queries: Layout, keys: Layout) -> Iterator[tuple[Layout, Tensor, Layout, Tensor]]:
    """Sentences of about one length, with their rows: one long one must not pad the scores of all."""
    sizes = np.ceil(np.log2(np.maximum(queries.lengths, keys.lengths).clip(_SHORT)))
    for size in np.unique(sizes):
        yield *queries.part(sizes == size), *keys.part(sizes == size)


def _mean_weights(weights_BHLM: Tensor, queries: Layout, longest: int) -> Tensor:
    weights_TM = _unpad(weights_BHLM.mean(1, keepdim=True), queries)
    return F.pad(weights_TM, (0, longest - weights_TM.shape[1]))


def attention_weights(
    query: Tensor, key_value: Tensor | None, queries: Layout, keys: Layout, heads: int, counted: int
) -> Tensor:
    """`[T, M]`: the mean weight that `attend`'s first `counted` heads give each place of the sentence."""
    q, k, _ = (x[:, : x.shape[1] // heads * counted] for x in split_query_key_value(query, key_value))
    weights_TM = q.new_zeros(len(q), keys.longest, dtype=torch.float32)
    for askers, rows, asked, key_rows in _alike(queries, keys):
        scores_BHLM = _scores(q.index_select(0, rows), k.index_select(0, key_rows), askers, asked, counted)
        weights_TM.index_copy_(0, rows, _mean_weights(scores_BHLM.softmax(-1), askers, keys.longest))
    return weights_TM


def covered_weights(scores_RHM: Tensor, sensitivity_RH: Tensor, coverage_RM: Tensor) -> Tensor:
    """One step's attention, where each head adds its own multiple of the coverage to its scaled scores."""
    return torch.addcmul(scores_RHM, sensitivity_RH[:, :, None], coverage_RM[:, None]).softmax(-1)


def attend_covered(
    query: Tensor,
    key_value: Tensor,
    sensitivity_TH: Tensor,
    queries: Layout,
    keys: Layout,
    counted: int,
    dropout: float,
) -> tuple[Tensor, Tensor]:
    """Cross-attention that knows its own past, and its weights as `attention_weights` gives them."""
    heads = sensitivity_TH.shape[1]
    mixed_TD = torch.zeros_like(query)
    weights_TM = query.new_zeros(len(query), keys.longest, dtype=torch.float32)
    for askers, rows, asked, key_rows in _alike(queries, keys):
        q, k, v = split_query_key_value(query.index_select(0, rows), key_value.index_select(0, key_rows))
        sensitivity_BHL = _pad(sensitivity_TH.index_select(0, rows).float(), askers, heads)[..., 0]
        weights_BHLM = _cover(_scores(q, k, askers, asked, heads), sensitivity_BHL, counted)
        mixed_BHLD = F.dropout(weights_BHLM, dropout) @ _pad(v.float(), asked, heads)
        mixed_TD.index_copy_(0, rows, _unpad(mixed_BHLD, askers).to(query.dtype))
        weights_TM.index_copy_(0, rows, _mean_weights(weights_BHLM[:, :counted], askers, keys.longest))
    return mixed_TD, weights_TM


def _cover(scores_BHLM: Tensor, sensitivity_BHL: Tensor, counted: int) -> Tensor:
    coverage_BM, steps = torch.zeros_like(scores_BHLM[:, 0, 0]), []
    for scores_BHM, sensitivity_BH in zip(scores_BHLM.unbind(2), sensitivity_BHL.unbind(2), strict=True):
        steps.append(covered_weights(scores_BHM, sensitivity_BH, coverage_BM))
        coverage_BM = coverage_BM + steps[-1][:, :counted].mean(1)
    return torch.stack(steps, 2)


def fertility(logits_S1: Tensor) -> Tensor:
    """`[S]`: positive, and 1 for a logit of 0."""
    return F.softplus(logits_S1[:, 0].float()) / math.log(2)


def gate(gates_TD: Tensor, x_TD: Tensor) -> Tensor:
    return gates_TD.sigmoid() * x_TD


def rotate(query_key_value: Tensor, positions_T: Tensor, heads: int) -> Tensor:
    """Rotary positions: in each head of the queries and keys, neighbouring numbers are turned as a pair."""
    width = query_key_value.shape[1] // 3
    query_key, value = query_key_value.split([2 * width, width], 1)
    pairs = torch.view_as_complex(query_key.float().unflatten(1, (2 * heads, -1, 2)))
    rates = 10000 ** -(torch.arange(pairs.shape[-1], device=pairs.device) / pairs.shape[-1])
    angles = positions_T[:, None, None] * rates
    turned = torch.view_as_real(pairs * torch.complex(angles.cos(), angles.sin()))
    return torch.cat([turned.flatten(1).to(value.dtype), value], 1)


def advance(inputs_RG: Tensor, state: Tensor, linear: Affine, cell: Cell) -> Tensor:
    """The state after one more token: `[R, 2 * D]`, the output and then the memory, which only an LSTM uses.

    `linear` is stacked, one for each transition. Only the first transition reads the token.
    """
    output, memory = state.chunk(2, 1)
    for weight, bias in zip(*linear, strict=True):
        from_state = F.linear(output, weight, bias)
        if cell == "gru":
            reset, keep, _ = (inputs_RG + from_state).sigmoid().chunk(3, 1)
            new = (inputs_RG.chunk(3, 1)[2] + reset * from_state.chunk(3, 1)[2]).tanh()
            output = keep * output + (1 - keep) * new
        else:
            write, keep, new, show = (inputs_RG + from_state).chunk(4, 1)
            memory = keep.sigmoid() * memory + write.sigmoid() * new.tanh()
            output = show.sigmoid() * memory.tanh()
        inputs_RG = torch.zeros_like(inputs_RG)
    return torch.cat([output, memory], 1)


def recur(inputs_TG: Tensor, linear: Affine, cell: Cell, layout: Layout, reverse: bool) -> Tensor:
    """`[T, D]`: the outputs of `advance` along each sentence, all sentences in step."""
    order_T, counts = layout.in_step(reverse)
    width = linear[0].shape[-1]
    state, outputs = inputs_TG.new_zeros(counts[0], 2 * width), []
    for inputs_RG in inputs_TG.index_select(0, order_T).split(counts):
        state = advance(inputs_RG, state[: len(inputs_RG)], linear, cell)
        outputs.append(state[:, :width])
    return torch.cat(outputs).index_select(0, order_T.argsort())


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
