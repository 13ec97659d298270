"""An actor between drivers and their workers. Unlike `ray.train.report`, it takes a row at once."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, remove_placement_group


def open_mailbox() -> Any:
    return ray.remote(num_cpus=0)(_Mailbox).remote()


@dataclass
class _Box:
    letters: list[Any] = field(default_factory=list)
    stop: bool = False
    is_training: bool = False
    verdict: asyncio.Future[None] | None = None
    group: PlacementGroup | None = None

    @property
    def is_held(self) -> bool:
        return self.verdict is not None

    def release(self) -> None:
        if self.verdict:
            self.verdict.set_result(None)
            self.verdict = None


class _Mailbox:
    """Every method takes the run_dir that it concerns."""

    def __init__(self) -> None:
        self._boxes: defaultdict[str, _Box] = defaultdict(_Box)

    def put(self, run_dir: str, letter: Any) -> None:
        self._boxes[run_dir].letters.append(letter)

    def collect(self, run_dir: str) -> tuple[list[Any], bool, bool]:
        """The letters, whether there are steps to save yet, and whether the workers wait in `hold`."""
        box = self._boxes[run_dir]
        letters, box.letters = box.letters, []
        return letters, box.is_training, box.is_held

    def should_stop(self, run_dir: str) -> bool:
        self._boxes[run_dir].is_training = True
        return self._boxes[run_dir].stop

    async def hold(self, run_dir: str) -> bool:
        """Wait for `release`, which gives True, or for `stop`."""
        box = self._boxes[run_dir]
        if not box.stop:
            box.verdict = asyncio.get_running_loop().create_future()
            await box.verdict
        return not box.stop

    def release(self, run_dir: str) -> None:
        self._boxes[run_dir].release()

    def stop(self, run_dir: str) -> None:
        self._boxes[run_dir].stop = True
        self._boxes[run_dir].release()

    def note_group(self, run_dir: str, group: PlacementGroup | None) -> None:
        self._boxes[run_dir].group = group

    def free_group(self, run_dir: str) -> None:
        """For a run whose driver or controller died: without a dashboard, Ray never frees its cores."""
        if group := self._boxes[run_dir].group:
            remove_placement_group(group)
