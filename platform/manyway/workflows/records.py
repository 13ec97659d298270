"""Small files that sweeps and controls leave, on any file system."""

import yaml
from pydantic import BaseModel

from manyway import storage
from manyway.spec.recipe import Recipe


def write_text(path: str, text: str) -> None:
    with storage.whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_record(folder: str, record: BaseModel) -> None:
    """What `storage.read_manifest` reads."""
    write_text(storage.join(folder, storage.MANIFEST), record.model_dump_json(indent=1))


def write_recipe(path: str, recipe: Recipe) -> None:
    """With PyYAML, since it quotes `no`, which many programs would take for false."""
    keys = recipe.model_dump(mode="json", exclude_defaults=True, exclude={"tune"})
    write_text(path, yaml.safe_dump(keys, sort_keys=False, allow_unicode=True))
