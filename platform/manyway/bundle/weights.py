"""A network's weights in a bundle: safetensors files, written and read a part at a time."""

from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from manyway.errors import UserError
from manyway.model.build import build_network
from manyway.model.network import Network
from manyway.spec.architecture import Architecture

PART_BYTES = 1 << 28


def save_weights(folder: Path, tensors: Iterable[tuple[str, Tensor]]) -> None:
    """Write named tensors, holding about `PART_BYTES` of them at a time."""
    part: dict[str, Tensor] = {}
    written = size = 0
    for name, tensor in tensors:
        if size >= PART_BYTES:
            save_file(part, folder / f"weights-{written:03}.safetensors")
            part, size, written = {}, 0, written + 1
        part[name] = tensor.detach().to("cpu", copy=True).contiguous()
        size += tensor.nbytes
    save_file(part, folder / f"weights-{written:03}.safetensors")


def load_network(folder: Path, shape: Architecture) -> Network:
    """The network on the CPU, in the precision it was stored in, mapped from its files."""
    with torch.device("meta"):
        network = build_network(shape)
    try:
        parts = [load_file(file) for file in sorted(folder.glob("weights-*.safetensors"))]
        network.load_state_dict({name: part[name] for part in parts for name in part}, assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise UserError(
            f"the weights in {folder} are damaged: {' '.join(str(error).split())[:200]}"
        ) from error
    return network.requires_grad_(False).eval()


def read_weight(folder: Path, name: str) -> Tensor:
    """One tensor, from a mapping of its own, so that its pages leave memory when it is dropped."""
    for file in sorted(folder.glob("weights-*.safetensors")):
        with safe_open(file, "pt") as part:
            if name in part.keys():  # noqa: SIM118 (not a mapping)
                return part.get_tensor(name)
    raise UserError(f"the weights in {folder} are damaged: {name} is missing")
