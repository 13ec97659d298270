"""The engine's thread: it admits waiting sentences between steps, and hands back what they come to."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from queue import SimpleQueue

from manyway.search.lane import Finished, Lane
from manyway.search.request import Request


@dataclass(slots=True, eq=False)
class Ticket:
    """One sentence. `on_settled` is called once, on the engine's thread, when it has its outcome."""

    request: Request
    lane: Hashable
    on_settled: Callable[["Ticket"], None]
    slot: int | None = None
    outcome: list[Finished] | BaseException | None = None

    def result(self) -> list[Finished]:
        if isinstance(self.outcome, BaseException):
            raise self.outcome
        if not self.outcome:
            raise FloatingPointError("the model's scores are not finite")
        return self.outcome


class Scheduler:
    def __init__(self, build_lane: Callable[..., Lane], on_close: Callable[[], None]) -> None:
        self._build_lane, self._on_close = build_lane, on_close
        self._lanes: dict[Hashable, tuple[Lane, dict[int, Ticket]]] = {}
        self._calls: deque[deque[Ticket]] = deque()
        self._cancelled: deque[Ticket] = deque()
        self._submitted_tokens = self._settled_tokens = 0
        self._closed = False
        self._lock = threading.RLock()  # the garbage collector may close it from any thread
        self._bell: SimpleQueue[None] = SimpleQueue()  # a Condition takes several times as long to wake
        self._thread = threading.Thread(target=self._work, name="manyway-engine", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return not self._closed and self._thread.is_alive()

    @property
    def queued_tokens(self) -> int:
        settled = self._settled_tokens  # read first, so that the difference is never negative
        return self._submitted_tokens - settled

    def submit(self, tickets: Sequence[Ticket]) -> None:
        """Queue one call's sentences. Calls take turns, a sentence each, for the slots that come free."""
        # Long sentences first, so that none runs alone at the end; equal ones together, to share a source.
        call = deque(sorted(tickets, key=lambda ticket: (-len(ticket.request.source), ticket.request.source)))
        with self._lock:
            if not self.alive:
                raise RuntimeError("the engine is closed, or was opened before this process was forked")
            if call:
                self._submitted_tokens += sum([len(ticket.request.source) for ticket in call])
                self._calls.append(call)
                if self._bell.empty():
                    self._bell.put(None)

    def cancel(self, tickets: Iterable[Ticket]) -> None:
        """They give up their slots before the next step."""
        self._cancelled.extend(ticket for ticket in tickets if ticket.outcome is None)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._bell.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _work(self) -> None:
        try:
            while not self._closed:
                while self._cancelled:
                    self._drop(self._cancelled.popleft())
                if self._calls:
                    self._admit()
                elif self._submitted_tokens == self._settled_tokens:
                    self._bell.get()
                for key, (lane, running) in list(self._lanes.items()):
                    if running:
                        self._step(key, lane, running)
        finally:
            self._shut_down()

    def _admit(self) -> None:
        while self._calls:
            call = self._calls[0]
            ticket = call[0]
            if ticket.outcome is None:  # else it was cancelled while it waited
                try:
                    if ticket.lane not in self._lanes:
                        self._lanes[ticket.lane] = self._build_lane(ticket.lane), {}
                    lane, running = self._lanes[ticket.lane]
                    if not lane.has_room(ticket.request):
                        return  # it keeps its turn, or narrow beams would starve a wide one
                    ticket.slot = lane.admit(ticket.request)
                    running[ticket.slot] = ticket
                except Exception as error:
                    self._settle(ticket, error)
            call.popleft()
            self._calls.popleft()
            if call:
                self._calls.append(call)

    def _step(self, key: Hashable, lane: Lane, running: dict[int, Ticket]) -> None:
        try:
            ended = lane.step()
        except Exception as error:  # the lane's state is unknown now, so the next sentence gets a new one
            del self._lanes[key]
            for ticket in running.values():
                self._settle(ticket, error)
            return
        for slot, finished in ended:
            self._settle(running.pop(slot), finished)

    def _drop(self, ticket: Ticket) -> None:
        if ticket.slot is not None:
            lane, running = self._lanes[ticket.lane]
            del running[ticket.slot]
            lane.release(ticket.slot)
        self._settle(ticket, CancelledError())

    def _settle(self, ticket: Ticket, outcome: list[Finished] | BaseException) -> None:
        if ticket.outcome is None:
            ticket.outcome, ticket.slot = outcome, None
            self._settled_tokens += len(ticket.request.source)
            ticket.on_settled(ticket)

    def _shut_down(self) -> None:
        with self._lock:
            self._closed = True
        running = [ticket for _, tickets in self._lanes.values() for ticket in tickets.values()]
        for ticket in [*running, *(ticket for call in self._calls for ticket in call)]:
            self._settle(ticket, RuntimeError("the engine was closed"))
        self._lanes.clear()
        self._calls.clear()
        self._on_close()
        del self._build_lane, self._on_close  # they hold the weights
