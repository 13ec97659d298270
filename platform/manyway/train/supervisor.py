"""The loop's link to whatever launched it."""

from enum import IntEnum

from manyway.train.metrics import Row


class Request(IntEnum):
    """From outside the loop. Of the ranks' requests, the greatest counts."""

    GO_ON = 0
    SAVE = 1
    SAVE_AND_STOP = 2


class Supervisor:
    def observe(self, row: Row) -> None:
        """Called on the first rank with each metrics row."""

    def poll(self) -> Request:
        """Called on all ranks together, about once a second."""
        return Request.GO_ON

    def may_go_on(self) -> bool:
        """Called on all ranks after each validation but the last, once its checkpoint is saved."""
        return True
