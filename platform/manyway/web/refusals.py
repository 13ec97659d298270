"""Answers other than 200 and 400."""

import math


class Refusal(Exception):
    """A valid request that is not served. The message is one line, and holds none of the user's text."""

    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {} if retry_after is None else {"Retry-After": str(max(1, math.ceil(retry_after)))}
        if status == 401:
            self.headers["WWW-Authenticate"] = "Bearer"
