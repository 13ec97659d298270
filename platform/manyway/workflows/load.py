"""A model, or a profile of several, opened for translation in this process."""

from typing import Any

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.text.detect import open_detector
from manyway.translate.backend import LocalBackend
from manyway.translate.cache import DEFAULT_SIZE
from manyway.translate.planner import Planner
from manyway.translate.profiled import ProfiledBackend
from manyway.translate.rerank import Judge, check_judge
from manyway.translate.routes import Router
from manyway.translate.translator import Translator


def load(
    path: storage.Location | Profile,
    precision: str | None = None,
    threads: int | None = None,
    shortlist: bool | None = None,
    *,
    device: str = "auto",
    cache: int = DEFAULT_SIZE,
    **profile: Any,
) -> Translator:
    """Open a bundle, the one in a run_dir, or a profile. Settings left at None are the bundle's own choice.

    `cache` is how many recent sentences' translations to keep; 0 keeps none. Other keywords are fields of
    `Profile`, such as `ensemble`, `rerank` and `lm`.
    """
    spec = EngineSpec.parse(
        {"precision": precision, "threads": threads, "shortlist": shortlist, "device": device}
    )
    chosen = locate(Profile.of(path, **profile))
    return Translator(open_planner(chosen, cache), open_backend(chosen, spec), chosen)


def find_bundle(path: storage.Location) -> str:
    """`path`, or `path/model` if `path` is a run_dir."""
    inside = storage.join(storage.absolute(path), "model")
    if storage.is_published(inside):
        return inside
    if not storage.exists(path):
        raise UserError(f"{path}: no such model")
    return storage.absolute(path)


def locate(profile: Profile) -> Profile:
    """The profile with each model as its bundle's full path, which means the same in any process."""
    return profile.model_copy(
        update={
            "model": find_bundle(profile.model),
            "ensemble": tuple(map(find_bundle, profile.ensemble)),
            "rerank": tuple(map(find_bundle, profile.rerank)),
            "lm": profile.lm and find_bundle(profile.lm),
        }
    )


def open_planner(path: storage.Location | Profile, cache: int = DEFAULT_SIZE) -> Planner:
    """The half of a translator that needs no torch, and so can refuse a request at once."""
    profile = locate(Profile.of(path))
    manifest = Manifest.read(profile.model)
    if manifest.architecture.is_language_model:
        raise UserError(f"{profile.model} is a language model; give it as another model's lm or rerank")
    for each in profile.rerank:
        check_judge(each, Manifest.read(each), manifest)
    detector = open_detector([storage.fetch(profile.model)], manifest.languages)
    return Planner(Router.of(manifest), detector, cache)


def open_backend(profile: Profile, spec: EngineSpec) -> LocalBackend:
    """The other half. A profile that asks for nothing around the search gives the bare engine."""
    from manyway.engine.engine import Engine  # torch takes seconds to import, so mistakes are refused first

    profile = locate(profile)
    engine = Engine.open(profile.model, spec, profile.ensemble, profile.lm, profile.ensemble_weights)
    if not profile.rerank and not profile.search:
        return engine
    whole = spec.model_copy(update={"shortlist": False})
    fields = Manifest.read(profile.model).codec.annotation.fields
    judges = [Judge(Engine.open(each, whole), Manifest.read(each), fields) for each in profile.rerank]
    return ProfiledBackend(engine, judges, profile)
