"""The errors that users see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(ValueError):
    """A mistake in input or settings. The message is one line that names the cause.

    The command line prints it and exits with status 2; HTTP answers 400.
    """


class Interrupted(Exception):
    """Work that a signal stopped in good order. The message says how to go on; the exit status is 130."""


def in_one_line(error: "ValidationError", most: int = 1, whole: str = "") -> str:
    """The first problems, each after its key. `whole` names the place of one that has no key."""
    problems = (
        (".".join(map(str, each["loc"]))[:64] or whole, each["msg"].removeprefix("Value error, "))
        for each in error.errors(include_input=False, include_url=False)[:most]
    )
    return "; ".join(f"{key}: {text}" if key else text for key, text in problems)
