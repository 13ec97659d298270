"""Answers other than 200 and 400."""

import math
from typing import Any


class Refusal(Exception):
    """A valid request that is not served. The message is one line, and holds none of the user's text."""

    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self._retry_after = status, retry_after
        self.headers = {} if retry_after is None else {"Retry-After": str(max(1, math.ceil(retry_after)))}
        if status == 401:
            self.headers["WWW-Authenticate"] = "Bearer"

    def __reduce__(self) -> tuple[Any, ...]:
        """One gateway may raise it for another."""
        return type(self), (self.status, str(self), self._retry_after)
