"""The `manyway` command: arguments to specs."""

import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import NoReturn

import typer

from manyway.cli import commands
from manyway.errors import Interrupted, UserError

_INSIST_SECONDS = 0.5


def _build(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Many-to-many machine translation on Ray.")(lambda: None)
    modules = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}
    for name in [name for name in arguments[:1] if name in modules] or modules:
        app.command(name)(import_module(f"{commands.__name__}.{modules[name]}").command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A user's mistake ends with one line and status 2."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with _tidy_on_signals():
            status = _build(arguments)(arguments, prog_name="manyway", standalone_mode=False)
    except typer.TyperException as error:
        _leave(error.format_message(), 2)
    except (UserError, OSError) as error:
        _leave(str(error), 2)
    except Interrupted as stop:
        _leave(str(stop), 130)
    if status:
        sys.exit(status)


@contextmanager
def _tidy_on_signals() -> Iterator[None]:
    """A first SIGTERM or SIGHUP unwinds the command, as Ctrl-C does, so that its drafts are deleted."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # An import may swallow the exit, so it is raised again until something is unwinding.
        signal.signal(signal.SIGALRM, lambda *_: sys.exception() or sys.exit(128 + number))
        signal.setitimer(signal.ITIMER_REAL, _INSIST_SECONDS, _INSIST_SECONDS)
        undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        sys.exit(128 + number)

    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [n for n in signal.Signals if n.name in names and signal.getsignal(n) == signal.SIG_DFL]
    with ExitStack() as undo:
        for number in numbers:
            undo.callback(signal.signal, number, signal.signal(number, stop))
        yield


def _leave(message: str, status: int) -> NoReturn:
    print(f"manyway: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(status)
