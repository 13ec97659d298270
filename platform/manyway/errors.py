"""The error that users see."""


class UserError(ValueError):
    """A mistake in input or settings. The message is one line that names the cause.

    The command line prints it and exits with status 2; HTTP answers 400.
    """
