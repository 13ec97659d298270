"""What training costs, worked out from shapes alone: parameters, arithmetic, memory and energy."""

from collections.abc import Callable

from manyway.model.build import parameter_shapes
from manyway.spec.architecture import Architecture

_WORKING_FLOPS = {
    ("cpu", "bf16"): 170e9,
    ("cpu", "fp32"): 50e9,
    ("cuda", "bf16"): 100e12,
    ("cuda", "fp32"): 8e12,
}
_WATTS = {"cpu": 10, "cuda": 400}
_LOOKED_UP = ("position_embedding", "substring_embedding", "source_factor_embedding")

Frozen = Callable[[str], bool]
"""Whether a run leaves the parameter of that name as it is."""


def working_flops(device: str, precision: str, threads: int) -> float:
    """A worker's rough rate. A GPU's is assumed, not measured: a third of an A100's peak."""
    return _WORKING_FLOPS[device, precision] * (threads if device == "cpu" else 1)


def kwh(device: str, threads: int, worker_seconds: float) -> float:
    """At an assumed 10 W for a core and 400 W for a GPU."""
    return _WATTS[device] * (threads if device == "cpu" else 1) * worker_seconds / 3.6e6


def is_hidden_matrix(name: str) -> bool:
    """Whether it is decayed, and Muon's. Adapters are not: an idle one would keep taking full steps."""
    return name.endswith((".weight", "experts.in_weight", "experts.out_weight")) and "_norm." not in name


def is_fused(name: str) -> bool:
    """Whether it is a fused language model's, which no run trains."""
    return name.startswith("language_model.")


def sizes(shape: Architecture) -> dict[str, int]:
    """Of each parameter."""
    return {name: size.numel() for name, size in parameter_shapes(shape).items()}


def parameters(shape: Architecture) -> int:
    return sum(sizes(shape).values())


def flops_per_token(shape: Architecture, frozen: Frozen = is_fused) -> int:
    """To train on one target token and one source token. Each weight that they pass costs two on the way
    forward, two on the way back, and two for its own gradient."""
    return round(
        sum(
            size * _share_used(shape, name) * (2 if is_fused(name) else 4 if frozen(name) else 6)
            for name, size in sizes(shape).items()
        )
    )


def _share_used(shape: Architecture, name: str) -> float:
    if shape.language_model and is_fused(name):  # it predicts nothing, so its embeddings are only looked up
        return 0 if name.endswith("embedding") else _share_used(shape.language_model, name.partition(".")[2])
    if ".experts." in name:
        return shape.experts_per_token / shape.experts
    if ".adapters." in name:
        return 1 / len(shape.adapter_languages)
    return 0 if name in _LOOKED_UP else 1
