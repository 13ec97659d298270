"""The engine's thread: it admits waiting sentences between steps, and answers their futures."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any

from manyway.search.lane import Finished, Lane
from manyway.search.request import Request


class Ticket(Future[Any]):
    """One sentence's future. It stays pending while it runs, so that it can be cancelled at any time."""

    def __init__(self, request: Request, lane: Hashable, answer: Callable[[list[Finished]], Any]) -> None:
        super().__init__()
        self.request, self.lane, self.answer = request, lane, answer
        self.slot: int | None = None
        self.on_cancel: Callable[[Ticket], None] | None = None
        """Set from the time it is queued until it is settled."""

    def cancel(self) -> bool:
        cancelled, on_cancel = super().cancel(), self.on_cancel
        if cancelled and on_cancel:
            on_cancel(self)
        return cancelled


class Scheduler:
    def __init__(self, build_lane: Callable[[Any], Lane], on_close: Callable[[], None]) -> None:
        self.queued_tokens = 0
        self._build_lane, self._on_close = build_lane, on_close
        self._lanes: dict[Hashable, tuple[Lane, dict[int, Ticket]]] = {}
        self._calls: deque[deque[Ticket]] = deque()
        self._cancelled: deque[Ticket] = deque()
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="manyway-engine", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return not self._closed and self._thread.is_alive()

    def submit(self, tickets: Sequence[Ticket]) -> None:
        """Queue one call's sentences. Calls take turns, a sentence each, for the slots that come free."""
        for ticket in tickets:
            ticket.on_cancel = self._cancelled.append
        with self._changed:
            if not self.alive:
                raise RuntimeError("the engine is closed, or was opened before this process was forked")
            if tickets:
                self.queued_tokens += sum(len(ticket.request.source) for ticket in tickets)
                self._calls.append(deque(tickets))
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _work(self) -> None:
        try:
            while self._wait():
                while self._cancelled:
                    self._drop(self._cancelled.popleft())
                self._admit()
                for key in list(self._lanes):
                    self._step(key)
        finally:
            self._shut_down()

    def _shut_down(self) -> None:
        with self._changed:
            self._closed = True
        running = [ticket for _, tickets in self._lanes.values() for ticket in tickets.values()]
        for ticket in [*running, *(ticket for call in self._calls for ticket in call)]:
            self._settle(ticket, RuntimeError("the engine was closed"))
        self._lanes.clear()
        self._calls.clear()
        self._on_close()
        del self._build_lane, self._on_close  # they hold the weights

    def _wait(self) -> bool:
        if not self.queued_tokens:
            with self._changed:
                self._changed.wait_for(lambda: self._calls or self._closed)
        return not self._closed

    def _admit(self) -> None:
        while self._calls:
            call = self._calls[0]
            ticket = call[0]
            if ticket.on_cancel:  # else it was cancelled while it waited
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

    def _step(self, key: Hashable) -> None:
        lane, running = self._lanes[key]
        try:
            ended = lane.step() if running else ()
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
        self._settle(ticket, [])

    def _settle(self, ticket: Ticket, outcome: list[Finished] | Exception) -> None:
        if not ticket.on_cancel:
            return
        ticket.on_cancel = ticket.slot = None
        with self._changed:
            self.queued_tokens -= len(ticket.request.source)
        if not ticket.set_running_or_notify_cancel():
            return
        try:
            if isinstance(outcome, Exception):
                raise outcome
            if not outcome:
                raise FloatingPointError("the model's scores are not finite")
            answer = ticket.answer(outcome)
        except Exception as error:
            ticket.set_exception(error)
        else:
            ticket.set_result(answer)
