"""DeepSpeed ZeRO around a network: steps, and whole tensors in and out of the shards."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import deepspeed
import torch
import torch.distributed as dist
import torch.nn.functional as F
from deepspeed import utils as fragments
from deepspeed.runtime.zero.muon import original_muon
from deepspeed.runtime.zero.muon.muon_optimizer import MuonWithAuxAdam
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from manyway.model.build import build_network
from manyway.model.network import Network
from manyway.ops.training.muon import muon_update
from manyway.spec.architecture import Architecture
from manyway.train import cost
from manyway.train.memory import LARGEST_BUCKET
from manyway.train.settings import Settings
from manyway.train.transfer import Inheritance

WEIGHT = "weight"
_MOMENTUM = "momentum_buffer"
_ADAM_STATES = ("exp_avg", "exp_avg_sq")
_MUON_RATE = 3.0  # times AdamW's; Muon's updates have spectral norm 1, not entries of about 1

Loss = Callable[[Network], Tensor]


class Sharded:
    """One rank's share of a network and its optimiser. Every method is called by all ranks together."""

    def __init__(
        self,
        shape: Architecture,
        settings: Settings,
        passes: int,
        device: torch.device,
        inherited: Inheritance,
    ) -> None:
        # DeepSpeed would probe for its C++ ops, and spend half a minute on one that only inference uses.
        deepspeed.ops.__compatible_ops__ = defaultdict(bool)
        original_muon.muon_update = muon_update  # its own is slower, and on a CPU needs a C++ compiler
        logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
        self._stage, self._device, self._passes = settings.zero_stage, device, passes
        config = _config(settings, passes, device, cost.parameters(shape))
        torch.manual_seed(settings.seed)
        # At stage 3 each module is sharded as soon as it is built, so no worker ever holds the whole.
        with deepspeed.zero.Init(config_dict_or_path=config, enabled=self._stage == 3):
            self.network = build_network(shape)
        self._shapes = {name: getattr(p, "ds_shape", p.shape) for name, p in self.network.named_parameters()}
        self._frozen: dict[str, Tensor] = {}
        """As they were loaded: the optimiser has no fp32 copy of these."""
        for name, parameter in self.network.named_parameters():
            if inherited.is_frozen(name):
                parameter.requires_grad_(False)
            elif rows := inherited.held_rows(name):
                parameter.register_hook(partial(_without_rows, rows))
        if settings.recompute:
            for layer in *self.network.encoder, *self.network.decoder:
                # Its check of shapes would see ZeRO-3's released weights as empty.
                layer.forward = partial(
                    checkpoint, layer.forward, use_reentrant=False, determinism_check="none"
                )
        self._optimiser = _optimiser(self.network, settings)
        self._peak_rates = [group["lr"] for group in self._optimiser.param_groups]
        self._engine = deepspeed.initialize(model=self.network, optimizer=self._optimiser, config=config)[0]

    def close(self) -> None:
        """Remove the hooks that would keep all of this in memory."""
        self._engine.destroy()

    @torch.no_grad()
    def measure(self, compute: Loss) -> Tensor:
        return self._engine(compute)

    def step(self, losses: list[Loss], count: int, rate: float) -> Tensor:
        """Minimise the sum of all ranks' `losses` over `count`, at `rate` times the peak learning rate.

        Gives this rank's sum, without waiting for the device.
        """
        for group, peak in zip(self._optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * rate
        total = torch.zeros((), device=self._device)
        for compute in losses:
            loss = self._engine(compute)
            # DeepSpeed averages over ranks and passes, whatever their sizes.
            self._engine.backward(loss * (dist.get_world_size() * self._passes / count))
            self._engine.step()
            total += loss.detach()
        return total

    def prime(self, nothing: Loss) -> None:
        """Step on a loss with no gradient, so that kernels are compiled and the optimiser's state exists."""
        self.step([nothing] * self._passes, 1, 0.0)
        self.set_step(0)

    def set_step(self, step: int) -> None:
        for state in self._optimiser.state.values():
            if "step" in state:
                state["step"].fill_(step)

    def weights(self) -> Iterator[tuple[str, Tensor]]:
        """The fp32 master weights, made whole one at a time."""
        for name in self._shapes:
            yield name, self.weight(name)

    def weight(self, name: str) -> Tensor:
        return self._frozen[name] if name in self._frozen else self._gather(name, WEIGHT)

    def optimiser_state(self) -> Iterator[tuple[str, Tensor]]:
        for name, key in self._state_keys():
            yield f"{name}:{key}", self._gather(name, key)

    def load_weights(self, read: Callable[[str], Tensor]) -> None:
        for name, parameter in self.network.named_parameters():
            if parameter.requires_grad:
                self._scatter(name, WEIGHT, read(name))
                continue
            self._frozen[name] = read(name)
            with deepspeed.zero.GatheredParameters(parameter, modifier_rank=0), torch.no_grad():
                parameter.copy_(self._frozen[name])
        if self._stage < 3:
            self._engine.optimizer.update_lp_params()

    def load_optimiser_state(self, read: Callable[[str], Tensor]) -> None:
        for name, key in self._state_keys():
            self._scatter(name, key, read(f"{name}:{key}"))

    def _state_keys(self) -> Iterator[tuple[str, str]]:
        for name, parameter in _learning(self.network):
            yield from ((name, key) for key in ((_MOMENTUM,) if _uses_muon(parameter) else _ADAM_STATES))

    def _gather(self, name: str, key: str) -> Tensor:
        parameter: Any = self.network.get_parameter(name)
        if self._stage == 3:
            if key == WEIGHT:
                return fragments.safe_get_full_fp32_param(parameter)
            return fragments.safe_get_full_optimizer_state(parameter, key).float()
        whole = torch.zeros(parameter.numel(), device=self._device)
        if parameter._hp_mapping:
            held, start = self._held(parameter, key)
            own = parameter._hp_mapping.lp_fragment_address
            whole.narrow(0, own.start, own.numel).copy_(held.narrow(0, own.start - start, own.numel))
        dist.all_reduce(whole)
        return whole.view(self._shapes[name])

    @torch.no_grad()
    def _scatter(self, name: str, key: str, whole: Tensor) -> None:
        parameter: Any = self.network.get_parameter(name)
        whole = whole.flatten()
        if self._stage == 3:
            size = parameter.partition_numel()
            share = whole[dist.get_rank() * size :][:size]
            share = F.pad(share, (0, size - len(share)))
            if key == WEIGHT:
                fragments.safe_set_local_fp32_param(parameter, share)
            else:
                fragments.safe_set_local_optimizer_state(parameter, share, key)
        elif parameter._hp_mapping:
            held, start = self._held(parameter, key)
            held.copy_(whole[start : start + len(held)])

    def _held(self, parameter: Any, key: str) -> tuple[Tensor, int]:
        """At stages 1 and 2: what this rank holds of a parameter's weight or state, and where that starts.

        DeepSpeed's own accessors and universal checkpoints miss Muon's momentum, of which each rank keeps
        whole matrices, end to end, for every parameter that it has a part of.
        """
        mapping, zero = parameter._hp_mapping, self._engine.optimizer
        if key == WEIGHT:
            return mapping.hp_fragment.data, mapping.lp_fragment_address.start
        flat = self._optimiser.state[zero.single_partition_of_fp32_groups[mapping.param_group_index]][key]
        if key != _MOMENTUM or zero.cpu_offload:
            place = mapping.hp_fragment_address
            return flat.narrow(0, place.start, place.numel), mapping.lp_fragment_address.start
        held = zero.params_in_partition[mapping.param_group_index]
        before = held[: [id(other) for other in held].index(id(parameter))]
        return flat.narrow(0, sum(other.numel() for other in before), parameter.numel()), 0


def _learning(network: nn.Module) -> list[tuple[str, nn.Parameter]]:
    return [(name, parameter) for name, parameter in network.named_parameters() if parameter.requires_grad]


def _without_rows(rows: int, gradient: Tensor) -> Tensor:
    """AdamW leaves an undecayed row alone for as long as its gradient has always been zero."""
    gradient = gradient.clone()
    gradient[:rows] = 0
    return gradient


def _uses_muon(parameter: nn.Parameter) -> bool:
    return getattr(parameter, "use_muon", False)


def _optimiser(network: Network, settings: Settings) -> torch.optim.Optimizer:
    hidden = [parameter for name, parameter in _learning(network) if cost.is_hidden_matrix(name)]
    rest = [parameter for name, parameter in _learning(network) if not cost.is_hidden_matrix(name)]
    adam = {"lr": settings.learning_rate, "betas": (0.9, 0.98), "eps": 1e-9}
    decayed = {"params": hidden, "weight_decay": settings.weight_decay}
    undecayed = {"params": rest, "weight_decay": 0.0, **adam}
    if settings.optimizer == "adamw" or not hidden:
        return torch.optim.AdamW([decayed | adam, undecayed] if hidden else [undecayed], fused=True)
    for parameter in hidden:
        parameter.use_muon = True  # type: ignore[attr-defined]
    muon = {"use_muon": True, "lr": settings.learning_rate * _MUON_RATE}
    return MuonWithAuxAdam(
        [decayed | muon, undecayed | {"use_muon": False}], torch.optim.AdamW, {"fused": True}
    )


def _config(settings: Settings, passes: int, device: torch.device, parameters: int) -> dict[str, Any]:
    bucket = min((parameters // 64 + 2) * 64, LARGEST_BUCKET[device.type])
    muon = settings.optimizer == "muon"
    zero: dict[str, Any] = {
        "stage": settings.zero_stage,
        "reduce_bucket_size": bucket,
        "allgather_bucket_size": bucket,
        "overlap_comm": device.type == "cuda",
        "reduce_scatter": not muon,
    }
    if settings.offload:
        zero["offload_optimizer"] = {"device": "cpu", "pin_memory": device.type == "cuda"}
    if settings.zero_stage == 3:
        # With no persistent parameters, all are gathered afresh from the shards, loaded ones included.
        zero |= {"stage3_prefetch_bucket_size": bucket // 10, "stage3_param_persistence_threshold": 0}
        # By default it would keep up to a billion gathered parameters for the backward pass.
        zero |= {"stage3_max_live_parameters": bucket, "stage3_max_reuse_distance": bucket}
    else:
        zero["compute_grad_norm"] = settings.offload or not muon
    return {
        "train_micro_batch_size_per_gpu": 1,  # nominal: batches are counted in tokens
        "gradient_accumulation_steps": passes,
        "gradient_clipping": 0.0 if muon else 1.0,  # ZeRO would clip Muon's finished update
        "bf16": {"enabled": settings.precision == "bf16"},
        "zero_optimization": zero,
        "zero_allow_untested_optimizer": True,
        "zero_force_ds_cpu_optimizer": False,  # it would need a C++ compiler; torch's fused AdamW does not
        "steps_per_print": None,
    }
