"""`ops.plain` for GPUs: the same functions compiled, and attention with no padding."""

import torch
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from manyway.ops import plain
from manyway.ops.layout import Layout

embed, norm, recur = plain.embed, plain.norm, plain.recur
project = torch.compile(plain.project, dynamic=True)
cross_entropy = torch.compile(plain.cross_entropy, dynamic=True)


def attend(
    query: Tensor,
    key_value: Tensor | None,
    queries: Layout,
    keys: Layout,
    heads: int,
    causal: bool,
    dropout: float,
) -> Tensor:
    q, k, v = (x.unflatten(1, (heads, -1)) for x in plain.split_query_key_value(query, key_value))
    # torch's packed FlashAttention has no dropout, and takes only 16-bit heads of a suitable width.
    if dropout or q.dtype != torch.bfloat16 or q.shape[-1] % 8 or q.shape[-1] > 256:
        return plain.attend(query, key_value, queries, keys, heads, causal, dropout)
    lengths = queries.device_offsets, keys.device_offsets, queries.longest, keys.longest
    mixed = varlen_attn(q, k, v, *lengths, window_size=(-1, 0 if causal else -1))
    assert isinstance(mixed, Tensor)
    return mixed.flatten(1)
