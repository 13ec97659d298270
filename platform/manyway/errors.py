"""The errors that users see."""


class UserError(ValueError):
    """A mistake in input or settings. The message is one line that names the cause.

    The command line prints it and exits with status 2; HTTP answers 400.
    """


class Interrupted(Exception):
    """Work that a signal stopped in good order. The message says how to go on; the exit status is 130."""
