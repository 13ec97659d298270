"""What a cluster has to train on."""

from dataclasses import replace

import ray
import torch

from manyway.errors import UserError
from manyway.spec.training import TrainSpec
from manyway.train.settings import Hardware


def find_hardware(train: TrainSpec, can_grow: bool) -> Hardware:
    """`can_grow` says that an autoscaler may add the nodes that are asked for and not there yet."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if train.device == "cuda" or (train.device == "auto" and gpus):
        workers = train.workers or max(gpus, 1)
        if (train.min_workers or workers) > gpus and not can_grow:
            raise UserError(
                f"train.workers={workers} on cuda needs {workers} GPUs, and this machine has {gpus}"
            )
        shares = [int(node.get("CPU", 0) // node["GPU"]) for node in nodes if node.get("GPU")]
        threads = train.threads or max(1, min(*shares, 4) if shares else 1)
        return Hardware("cuda", workers, threads, _gpu_has_bf16(gpus))
    workers, cores = train.workers or 1, [int(node.get("CPU", 0)) for node in nodes]
    fitting = (n for n in range(max(cores), 0, -1) if sum(count // n for count in cores) >= workers)
    threads = train.threads or next(fitting, 1)
    if (train.min_workers or workers) * threads > sum(cores) and not can_grow:
        raise UserError(
            f"train.workers={workers} with train.threads={threads} needs {workers * threads} cores, "
            f"and this machine has {sum(cores)}"
        )
    return Hardware("cpu", workers, threads, _cpu_has_bf16())


def share_hardware(train: TrainSpec, at_once: int | None, runs: int, can_grow: bool) -> tuple[Hardware, int]:
    """What each of several runs gets, and how many run at a time: by default, all that there is room for."""
    one = train.model_copy(update={"workers": train.workers or 1})
    if at_once:
        count = min(at_once, runs)
        workers = (one.workers or 1) * count
        try:
            whole = find_hardware(one.model_copy(update={"workers": workers, "min_workers": None}), can_grow)
        except UserError as error:
            raise UserError(f"tune.concurrent={at_once} is too many: together, {error}") from None
        return replace(whole, workers=workers // count), count
    each = find_hardware(one, can_grow)
    resource, need = ("GPU", 1) if each.device == "cuda" else ("CPU", each.threads)
    room = sum(int(node["Resources"].get(resource, 0)) // need for node in ray.nodes() if node["Alive"])
    return each, max(1, min(room // each.workers, runs))


def _cpu_has_bf16() -> bool:
    """Of this node's processor. Without instructions for it, bf16 is slower than fp32."""
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))


def _gpu_has_bf16(gpus: int) -> bool:
    if not gpus:
        return True  # of nodes that are still to come; every data-centre card since 2020 has it
    return ray.get(ray.remote(num_gpus=1)(lambda: torch.cuda.is_bf16_supported(False)).remote())
