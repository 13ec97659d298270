"""What training costs, worked out from shapes alone: parameters, arithmetic, memory and energy."""

from functools import lru_cache

import torch

from manyway.model.transformer import Transformer
from manyway.spec.architecture import Architecture

_WORKING_FLOPS = {
    ("cpu", "bf16"): 170e9,
    ("cpu", "fp32"): 50e9,
    ("cuda", "bf16"): 100e12,
    ("cuda", "fp32"): 8e12,
}
_WATTS = {"cpu": 10, "cuda": 400}


def working_flops(device: str, precision: str, threads: int) -> float:
    """A worker's rough rate. A GPU's is assumed, not measured: a third of an A100's peak."""
    return _WORKING_FLOPS[device, precision] * (threads if device == "cpu" else 1)


def kwh(device: str, threads: int, worker_seconds: float) -> float:
    """At an assumed 10 W for a core and 400 W for a GPU."""
    return _WATTS[device] * (threads if device == "cpu" else 1) * worker_seconds / 3.6e6


def is_hidden_matrix(name: str) -> bool:
    """Whether it is decayed, and Muon's. Adapters are not: an idle one would keep taking full steps."""
    return name.endswith((".weight", "experts.in_weight", "experts.out_weight")) and "_norm." not in name


@lru_cache(maxsize=16)
def sizes(shape: Architecture) -> dict[str, int]:
    """Of each parameter."""
    with torch.device("meta"):
        return {name: parameter.numel() for name, parameter in Transformer(shape).named_parameters()}


def parameters(shape: Architecture) -> int:
    return sum(sizes(shape).values())


def flops_per_token(shape: Architecture) -> int:
    """To train on one target token and one source token: six for each weight that they pass."""

    def share_used(name: str) -> float:
        if ".experts." in name:
            return shape.experts_per_token / shape.experts
        return 1 / len(shape.adapter_languages) if ".adapters." in name else 1

    return round(6 * sum(size * share_used(name) for name, size in sizes(shape).items()))
