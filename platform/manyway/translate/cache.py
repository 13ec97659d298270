"""Recent sentences' translations."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from manyway.errors import UserError
from manyway.translate.backend import Job, Output

DEFAULT_SIZE = 10_000


class Cache:
    """Holds at most `size` hypotheses, and forgets the least recently used. Safe to share among threads."""

    def __init__(self, size: int) -> None:
        if not isinstance(size, int) or size < 0:
            raise UserError(f"cache must be a number of sentences, or 0 for none, not {size!r}")
        self._size = size
        self._held = 0
        self._outputs: OrderedDict[Job, Output] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, jobs: Iterable[Job]) -> dict[int, Output]:
        """Those that it holds, by their place among `jobs`."""
        found = {}
        with self._lock:
            for number, job in enumerate(jobs) if self._outputs else ():
                if (output := self._outputs.get(job)) is not None:
                    self._outputs.move_to_end(job)
                    found[number] = output
        return found

    def add(self, outputs: Iterable[tuple[Job, Output]]) -> None:
        with self._lock:
            for job, output in outputs if self._size else ():
                if job not in self._outputs and not output.hypotheses[0].attention:  # which is far larger
                    self._outputs[job] = output
                    self._held += len(output.hypotheses)
                while self._held > self._size:
                    self._held -= len(self._outputs.popitem(last=False)[1].hypotheses)
