"""What a bundle says about itself. No torch, so that a gateway can read it."""

from typing import Any, Literal, Self

from manyway import storage
from manyway.spec.architecture import Architecture
from manyway.spec.base import Spec
from manyway.text.codec import CodecSpec


class Defaults(Spec):
    """What an engine on a CPU uses unless told otherwise, and the dev scores that chose it."""

    precision: Literal["fp32", "bf16", "int8"] = "fp32"
    shortlist: bool = False
    chrf: dict[str, float] = {}


class RouteEvidence(Spec):
    """Dev chrF of a direction that was not trained, both ways."""

    via: str
    direct: float
    pivot: float


class Manifest(Spec):
    format: Literal["manyway model"] = "manyway model"
    version: Literal[1] = 1
    architecture: Architecture
    codec: CodecSpec
    languages: tuple[str, ...]
    directions: dict[str, tuple[str, ...]]
    """For each source language, the targets that the model was trained on."""
    routes: dict[str, RouteEvidence] = {}
    """By direction, such as `de:fr`."""
    defaults: Defaults = Defaults()
    licence: str | None = None
    origin: dict[str, Any] = {}
    """How the model was made: the recipe and compute spent, or where it was imported from."""

    @classmethod
    def read(cls, folder: storage.Location) -> Self:
        return storage.read_manifest(folder, cls)

    def prepared_corpus(self, bundle: str) -> str | None:
        """Where the run that made the bundle at this path kept its data, which may since have changed.

        A bundle may come from anywhere, so it may not send us to a host or bucket other than its own.
        """
        location = self.origin.get("data_dir") or storage.join(bundle.rpartition("/")[0], "data")
        is_foreign = storage.is_remote(location) and location.split("/")[:3] != bundle.split("/")[:3]
        return location if "data" in self.origin and not is_foreign else None
