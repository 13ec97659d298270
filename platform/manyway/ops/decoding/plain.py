"""A step's own ops in plain torch: what a GPU runs, and the reference for the fused kernels.

No shape depends on a value, so nothing here makes the host wait.
Shapes: R rows, L cells that a row may read, D width, H heads, V columns, K candidates.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from manyway.ops.decoding.rows import PANEL, SEED, TEMPERATURE, TOP_K, TOP_P, random_bits


def attend(query_RD: Tensor, cache: Tensor, cells_RL: Tensor, lengths_R: Tensor, heads: int) -> Tensor:
    """Each row attends to the keys and values in its first `lengths_R` cells."""
    rows, longest = cells_RL.shape
    keys_RHLD, values_RHLD = (
        F.embedding(cells_RL, cache).view(rows, longest, 2, heads, -1).permute(2, 0, 3, 1, 4)
    )
    read_RL = torch.arange(longest, device=cache.device) < lengths_R[:, None]
    mixed = F.scaled_dot_product_attention(
        query_RD.reshape(rows, heads, 1, -1), keys_RHLD, values_RHLD, attn_mask=read_RL[:, None, None, :]
    )
    return mixed.reshape(rows, -1)


def log_probs(logits_RV: Tensor, panels: Tensor) -> Tensor:
    """Over each row's shortlist; minus infinity outside it."""
    listed_RV = panels.bool()[:, :, None].expand(-1, -1, PANEL).flatten(1)
    return logits_RV.float().masked_fill(~listed_RV, -torch.inf).log_softmax(-1)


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
