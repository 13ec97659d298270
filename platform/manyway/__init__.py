"""Many-to-many machine translation on Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from manyway.errors import UserError

if TYPE_CHECKING:
    from manyway.workflows.load import load

__all__ = ["UserError", "load"]


def __getattr__(name: str) -> Any:
    """`load` is imported on first use, so that importing any part of the package stays quick."""
    if name == "load":
        return import_module("manyway.workflows.load").load
    raise AttributeError(f"module 'manyway' has no attribute {name!r}")
