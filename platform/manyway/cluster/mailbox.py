"""An actor between drivers and their workers. Unlike `ray.train.report`, it takes a row at once."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def open_mailbox() -> Any:
    """On the caller's node, so that it outlives the loss of any other."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(_Mailbox).options(num_cpus=0, scheduling_strategy=here).remote()


@dataclass
class _Box:
    letters: list[Any] = field(default_factory=list)
    stop: bool = False
    is_training: bool = False
    group: PlacementGroup | None = None


class _Mailbox:
    """Every method takes the run_dir that it concerns."""

    def __init__(self) -> None:
        self._boxes: defaultdict[str, _Box] = defaultdict(_Box)

    def put(self, run_dir: str, letter: Any) -> None:
        self._boxes[run_dir].letters.append(letter)

    def collect(self, run_dir: str) -> tuple[list[Any], bool]:
        """The letters, and whether there are steps to save yet."""
        box = self._boxes[run_dir]
        letters, box.letters = box.letters, []
        return letters, box.is_training

    def should_stop(self, run_dir: str) -> bool:
        self._boxes[run_dir].is_training = True
        return self._boxes[run_dir].stop

    def stop(self, run_dir: str) -> None:
        self._boxes[run_dir].stop = True

    def note_group(self, run_dir: str, group: PlacementGroup | None) -> None:
        self._boxes[run_dir].group = group

    def free_group(self, run_dir: str) -> None:
        """For a run whose driver or controller died: without a dashboard, Ray never frees its cores."""
        if group := self._boxes[run_dir].group:
            remove_placement_group(group)
