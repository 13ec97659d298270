"""What each Ray Train worker runs."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
import ray.train
import ray.train.torch

from manyway.errors import UserError
from manyway.train.metrics import Row
from manyway.train.settings import Run
from manyway.train.supervisor import Request, Supervisor
from manyway.workflows.plan import is_finished


@dataclass(frozen=True)
class Work:
    run: Run
    mailbox: Any
    has_halted: Callable[[], bool] | None = None
    """Asked after each validation, to end the run before its budget does."""
    afterwards: Callable[[], None] | None = None
    """Done by the first worker once the bundle is published."""

    def do(self) -> None:
        gc.disable()  # collections would take a fifth of the seconds that DeepSpeed takes to import
        from manyway.workflows.fit import fit

        gc.freeze()
        gc.enable()
        run_dir, supervisor = self.run.run_dir, _RaySupervisor(self)
        self.mailbox.note_group.remote(run_dir, ray.util.get_current_placement_group())
        try:
            fit(self.run, ray.train.torch.get_device(), supervisor)
            if self.afterwards and supervisor.is_first and is_finished(self.run):
                self.afterwards()
        except UserError as error:  # a restart would only meet it again
            ray.get(self.mailbox.put.remote(run_dir, error))


class _RaySupervisor(Supervisor):
    def __init__(self, work: Work) -> None:
        self._mailbox, self._run_dir, self._has_halted = work.mailbox, work.run.run_dir, work.has_halted
        self._saved_for_preemption = False
        self.is_first = ray.train.get_context().get_world_rank() == 0

    def observe(self, row: Row) -> None:
        self._mailbox.put.remote(self._run_dir, row)

    def poll(self) -> Request:
        """Save when Ray says that a node is draining, and stop when the driver was signalled."""
        is_draining = ray.train.get_preemption_info() is not None
        if self.is_first and ray.get(self._mailbox.should_stop.remote(self._run_dir)):
            return Request.SAVE_AND_STOP
        if is_draining and not self._saved_for_preemption:
            self._saved_for_preemption = True
            return Request.SAVE
        return Request.GO_ON

    def may_go_on(self) -> bool:
        return not (self.is_first and self._has_halted and self._has_halted())
