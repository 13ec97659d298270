"""A user's own placeholder patterns, bounded in size and in run time, since they may come over HTTP."""

import math
import time
from collections.abc import Sequence

import regex

from manyway.errors import UserError

MAX_PATTERNS = 20
MAX_LENGTH = 200
MAX_REPEATS = 10_000
"""Of all a pattern's counts multiplied, since compiling writes them out."""
SECONDS, SECONDS_A_CHARACTER = 0.25, 2e-6
"""All the patterns of one call may run for this long."""


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    counts = regex.findall(r"\{[\s0]*(\d[\d\s]*)", pattern[:MAX_LENGTH])
    if (
        len(pattern) > MAX_LENGTH
        or math.prod(int("".join(count.split())) or 1 for count in counts) > MAX_REPEATS
    ):
        raise UserError(f"the pattern {pattern[:40]!r} is too long, or its counts are too large")
    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        raise UserError(f"{pattern!r} is not a regular expression: {error}") from None


class Patterns:
    """Finds the matches of some patterns in each text of one call."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [compile_pattern(pattern) for pattern in patterns]
        self._seconds = SECONDS

    def __call__(self, text: str) -> list[tuple[int, int]]:
        found: list[tuple[int, int]] = []
        for pattern in self._patterns:
            self._seconds += SECONDS_A_CHARACTER * (len(text) + 10)
            start = time.thread_time()
            try:  # regex's own clock counts every thread of the process, hence its margin
                found += (match.span() for match in pattern.finditer(text, timeout=8 * self._seconds))
                self._seconds -= time.thread_time() - start
            except (TimeoutError, MemoryError):
                self._seconds = 0
            if self._seconds <= 0:
                raise UserError(f"the pattern {pattern.pattern!r} takes too long on this text; simplify it")
        return found
