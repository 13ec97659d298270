"""A step's own ops in plain torch: what a GPU runs, and the reference for the fused kernels.

No shape depends on a value, so nothing here makes the host wait.
Shapes: R rows, L cells that a row may read, D width, H heads, V columns, K candidates.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.ops import plain as packed
from manyway.ops.decoding.rows import PANEL, SEED, TEMPERATURE, TOP_K, TOP_P, random_bits


def _gather(cache: Tensor, cells_RL: Tensor, lengths_R: Tensor, heads: int) -> tuple[Tensor, Tensor, Tensor]:
    """Keys and values, `[R, H, L, D / H]`, and which of them each row reads."""
    rows, longest = cells_RL.shape
    keys, values = F.embedding(cells_RL, cache).view(rows, longest, 2, heads, -1).permute(2, 0, 3, 1, 4)
    return keys, values, torch.arange(longest, device=cache.device) < lengths_R[:, None]


def attend(query_RD: Tensor, cache: Tensor, cells_RL: Tensor, lengths_R: Tensor, heads: int) -> Tensor:
    """Each row attends to the keys and values in its first `lengths_R` cells."""
    keys, values, read_RL = _gather(cache, cells_RL, lengths_R, heads)
    query = query_RD.unflatten(1, (heads, 1, -1))
    return F.scaled_dot_product_attention(query, keys, values, attn_mask=read_RL[:, None, None]).flatten(1)


def attend_covered(
    query_RD: Tensor,
    cache: Tensor,
    cells_RL: Tensor,
    lengths_R: Tensor,
    sensitivity_RH: Tensor,
    coverage_RL: Tensor,
) -> tuple[Tensor, Tensor]:
    """`attend` with the coverage among its scores, and its weights `[R, H, L]`."""
    heads = sensitivity_RH.shape[1]
    keys, values, read_RL = _gather(cache, cells_RL, lengths_R, heads)
    scores_RHL = (query_RD.unflatten(1, (heads, 1, -1)) @ keys.mT)[:, :, 0].float() * keys.shape[-1] ** -0.5
    scores_RHL = scores_RHL.masked_fill(~read_RL[:, None], -torch.inf)
    weights_RHL = packed.covered_weights(scores_RHL, sensitivity_RH.float(), coverage_RL)
    return (weights_RHL[:, :, None].to(values.dtype) @ values).flatten(1), weights_RHL


def log_probs(logits_RV: Tensor, panels: Tensor) -> Tensor:
    """Over each row's shortlist; minus infinity outside it."""
    listed_RV = panels.bool()[:, :, None].expand(-1, -1, PANEL).flatten(1)
    return logits_RV.float().masked_fill(~listed_RV, -torch.inf).log_softmax(-1)


def combine(log_probs_RV: Tensor, other_RV: Tensor, weights_R: Tensor, fuse: bool) -> Tensor:
    """The other's probabilities get that share of a mean or, with `fuse`, their logs that weight in a sum."""
    weights_R1 = weights_R[:, None]
    if fuse:
        return log_probs_RV + weights_R1 * other_RV
    return torch.logaddexp(log_probs_RV + (1 - weights_R1).log(), other_RV + weights_R1.log())


def allowed(log_probs_RV: Tensor, kinds_V: Tensor, forbidden_R: Tensor, forced_R: Tensor) -> Tensor:
    """Minus infinity for what a row may not choose."""
    columns_V = torch.arange(len(kinds_V), device=kinds_V.device)
    free_RV = kinds_V & forbidden_R[:, None].to(kinds_V.dtype) == 0
    allowed_RV = torch.where(forced_R[:, None] < 0, free_RV, columns_V == forced_R[:, None])
    return log_probs_RV.masked_fill(~allowed_RV, -torch.inf)


def draw(
    log_probs_RV: Tensor, sampling: Tensor, positions_R: Tensor, ranks_R: Tensor
) -> tuple[Tensor, Tensor]:
    """One sample for each row, as `topk` would give it: log-probabilities `[R, 1]` and columns `[R, 1]`."""
    settings = sampling.float()[:, :, None]
    weights_RV = ((log_probs_RV - log_probs_RV.amax(-1, keepdim=True)) / settings[:, TEMPERATURE]).exp()
    descending_RV = weights_RV.sort(-1, descending=True).values
    kept_RV = torch.arange(weights_RV.shape[1], device=weights_RV.device) < settings[:, TOP_K]
    mass_RV = (descending_RV * kept_RV).cumsum(-1)
    kept_RV &= (mass_RV - descending_RV < settings[:, TOP_P] * mass_RV[:, -1:]) | (settings[:, TOP_P] == 1)
    least_R1 = descending_RV.masked_fill(~kept_RV, torch.inf).amin(-1, keepdim=True)
    running_RV = (weights_RV * (weights_RV >= least_R1)).double().cumsum(-1)
    share_R1 = random_bits(sampling[:, SEED].long(), positions_R.long(), ranks_R.long())[:, None] / 2**24
    columns_R1 = (running_RV <= share_R1 * running_RV[:, -1:]).sum(-1, keepdim=True)
    columns_R1 = columns_R1.clamp(max=weights_RV.shape[1] - 1)
    return log_probs_RV.gather(1, columns_R1), columns_R1
