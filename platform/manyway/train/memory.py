"""A worker's peak memory, worked out from shapes and from what DeepSpeed keeps."""

from manyway.ops.plain import GATES
from manyway.spec.architecture import Architecture
from manyway.train import cost
from manyway.train.settings import Settings

LARGEST_BUCKET = {"cpu": 10_000_000, "cuda": 50_000_000}
"""Gradients that are reduced at once."""

_RUNTIME = {"cpu": 0.8e9, "cuda": 1.5e9}


def worker_bytes(
    shape: Architecture, settings: Settings, frozen: cost.Frozen = cost.is_fused
) -> dict[str, float]:
    """What is on the worker's device at its fullest, by kind: in a pass, or in the optimiser's step."""
    sizes, workers, stage = cost.sizes(shape), settings.workers, settings.zero_stage
    total, number = sum(sizes.values()), 2 if settings.precision == "bf16" else 4
    learning = {name: size for name, size in sizes.items() if not frozen(name)}
    trained = sum(learning.values())
    hidden = sum(size for name, size in learning.items() if cost.is_hidden_matrix(name))
    muon = hidden if settings.optimizer == "muon" else 0
    # fp32 masters; Adam's two moments; Muon's momentum, which stages 1 and 2 keep twice.
    state = (4 * trained + 8 * (trained - muon) + number * muon * (1 if stage == 3 else 2)) / workers
    gathered = sum(size for name, size in sizes.items() if name.endswith("embedding")) + 2 * max(
        sizes.values()
    )
    buckets = 6 if stage == 3 and muon else 1  # it gathers whole gradients and momentum, through buffers
    gradients = number * (buckets * min(trained, LARGEST_BUCKET[settings.device]) + trained / workers)
    unreduced = number * trained * (1 - 1 / workers) if stage == 1 else 0
    tokens = min(settings.micro_batch_tokens, settings.batch_tokens / workers)
    tables = (4 + 2 * number) * sizes["embedding"] + (4 + number) * sizes.get("substring_embedding", 0)
    kept = number * tokens * activations(shape, settings.recompute) + tables
    # The step's fp32 gradients, and before stage 3 a flat copy and Muon's updates, reuse a pass's memory.
    scratch = (4 * trained + (0 if stage == 3 else number * (trained + muon))) / workers
    optimiser = state + max(scratch - kept - unreduced, 0)
    return {
        "weights": number * (total / workers + gathered if stage == 3 else total),
        "gradients": gradients + unreduced,
        "optimiser": 0 if settings.offload and settings.device == "cuda" else optimiser,
        "activations": kept,
        "runtime": _RUNTIME[settings.device],
    }


def activations(shape: Architecture, recompute: bool) -> int:
    """Numbers kept for the backward pass of one target token and one source token."""
    encoder = [_layer(shape, index, False) for index in range(shape.encoder_layers)]
    decoder = [_layer(shape, index, True) for index in range(shape.decoder_layers)]
    if not recompute:
        return sum(encoder) + sum(decoder) + max(decoder)
    keys_and_values = 0 if shape.is_language_model else 2 * len(decoder)
    return shape.width * (len(encoder) + len(decoder) + keys_and_values) + 2 * max(encoder + decoder)


def _layer(shape: Architecture, index: int, decodes: bool) -> int:
    """Each branch keeps its input and that input's norm, and then what it makes of them."""
    layers = shape.decoder_layers if decodes else shape.encoder_layers
    if shape.kind == "transformer":
        widths = 6
    else:
        gates, depth = GATES[shape.kind], shape.transition_depth if decodes else 1
        sweep = 3 + gates + depth * (gates + (2 if shape.kind == "lstm" else 1))
        widths = 2 * sweep if index == 0 and not decodes else sweep
    if decodes and not shape.is_language_model:
        widths += 6
    kept = widths * shape.width
    if shape.has_experts(index, layers):
        kept += 2 * shape.width + shape.experts_per_token * (2 * shape.width + shape.ffn)
    elif not shape.recurrent or (decodes and index == layers - 1):
        kept += 2 * shape.width + shape.ffn
    return kept + (3 * shape.width + shape.adapter_width if shape.adapter_width else 0)
