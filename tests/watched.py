"""Watch a program and all its Python subprocesses for attempts to leave the machine."""

import os
from pathlib import Path

_HOOK = """
import sys

def stop_outside_contact(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo") and isinstance(address, tuple):
        if address[0] not in (None, "127.0.0.1", "::1", "localhost", "0.0.0.0"):
            with open({report!r}, "a") as report:
                print(event, address[0], file=report)
            raise ConnectionRefusedError(address[0])

sys.addaudithook(stop_outside_contact)
"""


def watched_environment(folder):
    """Variables under which each attempt is stopped and noted in `folder/outside`. HOME is `folder/home`."""
    (folder / "home").mkdir()
    (folder / "outside").touch()
    (folder / "sitecustomize.py").write_text(_HOOK.format(report=str(folder / "outside")))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    return inherited | {"PYTHONPATH": str(folder), "HOME": str(folder / "home"), "XDG_CACHE_HOME": cache}
