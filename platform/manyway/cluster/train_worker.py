"""What each Ray Train worker runs."""

from typing import Any

import ray
import ray.train
import ray.train.torch

from manyway.errors import UserError
from manyway.train.metrics import Row
from manyway.train.supervisor import Request, Supervisor


def work(config: dict[str, Any]) -> None:
    from manyway.workflows.fit import fit  # DeepSpeed takes seconds to import, and only workers need it

    mailbox = config["mailbox"]
    try:
        fit(config["run"], ray.train.torch.get_device(), _RaySupervisor(mailbox))
    except UserError as error:  # a restart would only meet it again
        ray.get(mailbox.put.remote(error))


class _RaySupervisor(Supervisor):
    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox
        self._saved_for_preemption = False

    def observe(self, row: Row) -> None:
        self._mailbox.put.remote(row)

    def poll(self) -> Request:
        """Save when Ray says that a node is draining, and stop when the driver was signalled."""
        is_draining = ray.train.get_preemption_info() is not None
        if ray.train.get_context().get_world_rank() == 0 and ray.get(self._mailbox.should_stop.remote()):
            return Request.SAVE_AND_STOP
        if is_draining and not self._saved_for_preemption:
            self._saved_for_preemption = True
            return Request.SAVE
        return Request.GO_ON
