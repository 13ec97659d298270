"""A worker's peak memory, worked out from shapes and from what DeepSpeed keeps."""

from manyway.spec.architecture import Architecture
from manyway.train import cost
from manyway.train.settings import Settings

LARGEST_BUCKET = 50_000_000
"""Gradients that are reduced at once."""

_RUNTIME = {"cpu": 0.8e9, "cuda": 1.5e9}


def worker_bytes(shape: Architecture, settings: Settings) -> dict[str, float]:
    """What is on the worker's device, by kind. Activations and the optimiser's scratch are counted together,
    although they peak at different moments, because allocators seldom reuse one for the other."""
    sizes, workers, stage = cost.sizes(shape), settings.workers, settings.zero_stage
    total, number = sum(sizes.values()), 2 if settings.precision == "bf16" else 4
    hidden = sum(size for name, size in sizes.items() if cost.is_hidden_matrix(name))
    muon = hidden if settings.optimizer == "muon" else 0
    # fp32 masters and their gradients; Adam's two moments; Muon's momentum, which stages 1 and 2 keep twice.
    optimiser = (8 * total + 8 * (total - muon) + number * muon * (1 if stage == 3 else 2)) / workers
    gathered = sizes["embedding"] + 2 * max(sizes.values())
    return {
        "weights": number * (total / workers + gathered if stage == 3 else total),
        "gradients": number * (min(total, LARGEST_BUCKET) + total / workers + (total if stage == 1 else 0)),
        "optimiser": 0 if settings.offload and settings.device == "cuda" else optimiser,
        "activations": number * _activations(shape, settings) + (4 + 2 * number) * sizes["embedding"],
        "runtime": _RUNTIME[settings.device],
    }


def _activations(shape: Architecture, settings: Settings) -> float:
    """Numbers kept for the backward pass, with as many source tokens as target tokens."""
    tokens = min(settings.micro_batch_tokens, settings.batch_tokens / settings.workers)
    ffn = shape.ffn * (1 + shape.experts_per_token if shape.experts else 1)
    encoder, decoder = 8 * shape.width + ffn, 14 * shape.width + ffn
    if settings.recompute:
        return tokens * (shape.width * (shape.encoder_layers + 3 * shape.decoder_layers) + 2 * decoder)
    return tokens * (shape.encoder_layers * encoder + (shape.decoder_layers + 1) * decoder)
