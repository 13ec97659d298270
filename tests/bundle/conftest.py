from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pytest

import toy
from manyway.bundle.exporting import export_model
from manyway.bundle.importing import import_model


@dataclass
class Case:
    """A bundle, and the same model as transformers has it."""

    family: str
    bundle: Path
    original: Path
    model: Any
    tokenizer: Any


@pytest.fixture(scope="session")
def case_of(tmp_path_factory):
    import foreign

    @cache
    def build(family):
        folder = tmp_path_factory.mktemp(family)
        bundle, original = folder / "bundle", folder / "original"
        if family == "manyway":
            export_model(toy.bundle(bundle, trained=True), original, "transformers")
            return Case(family, bundle, original, *foreign.load(original))
        loaded = foreign.save(family, original)
        import_model(str(original), bundle)
        return Case(family, bundle, original, *loaded)

    return build
