"""A bundle, opened for translation in this process."""

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec
from manyway.text.detect import open_detector
from manyway.translate.cache import DEFAULT_SIZE
from manyway.translate.planner import Planner
from manyway.translate.routes import Router
from manyway.translate.translator import Translator


def load(
    path: storage.Location,
    precision: str | None = None,
    threads: int | None = None,
    shortlist: bool | None = None,
    *,
    device: str = "auto",
    cache: int = DEFAULT_SIZE,
) -> Translator:
    """Open a bundle, or the one in a run_dir. Settings left at None are the bundle's own choice.

    `cache` is how many recent sentences' translations to keep; 0 keeps none.
    """
    spec = EngineSpec.parse(
        {"precision": precision, "threads": threads, "shortlist": shortlist, "device": device}
    )
    planner = open_planner(path, cache)
    from manyway.engine.engine import Engine  # torch takes seconds to import, so mistakes are refused first

    return Translator(planner, Engine.open(find_bundle(path), spec))


def find_bundle(path: storage.Location) -> str:
    """`path`, or `path/model` if `path` is a run_dir."""
    inside = storage.join(storage.absolute(path), "model")
    if storage.is_published(inside):
        return inside
    if not storage.exists(path):
        raise UserError(f"{path}: no such model")
    return storage.absolute(path)


def open_planner(path: storage.Location, cache: int = DEFAULT_SIZE) -> Planner:
    """The half of a translator that needs no torch, and so can refuse a request at once."""
    bundle = find_bundle(path)
    manifest = Manifest.read(bundle)
    return Planner(Router.of(manifest), open_detector([storage.fetch(bundle)], manifest.languages), cache)
