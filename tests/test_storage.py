import uuid
from typing import Literal

import numpy as np
import pytest
from pydantic import BaseModel
from safetensors.numpy import save_file

from manyway import storage
from manyway.errors import UserError


class Note(BaseModel):
    format: Literal["note"] = "note"
    version: Literal[1] = 1
    text: str


@pytest.fixture(params=["local", "remote"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return str(tmp_path / "a/note") if request.param == "local" else f"memory://{uuid.uuid4().hex}/note"


def write(folder, text, name="body", fail=False):
    with storage.publish(folder) as draft:
        (draft / "inner").mkdir()
        (draft / "inner" / name).write_text(text)
        storage.write_manifest(draft, Note(text=text))
        if fail:
            raise OSError("No space left on device")


def test_publishing_replaces_the_whole_folder(folder):
    write(folder, "one", "old")
    assert (storage.fetch(folder) / "inner/old").read_text() == "one"
    write(folder, "two", "new")
    assert storage.read_manifest(folder, Note).text == "two"
    assert [file.name for file in (storage.fetch(folder) / "inner").iterdir()] == ["new"]


def test_a_failed_write_leaves_the_last_whole_version(folder):
    write(folder, "one")
    with pytest.raises(OSError, match="No space"):
        write(folder, "two", fail=True)
    assert (storage.fetch(folder) / "inner/body").read_text() == "one"


def test_published_weights_are_as_readable_as_the_manifest(tmp_path):
    with storage.publish(tmp_path / "note") as draft:
        save_file({"a": np.zeros(1)}, draft / "a.safetensors")
        storage.write_manifest(draft, Note(text=""))
    assert len({file.stat().st_mode for file in (tmp_path / "note").iterdir()}) == 1


def test_nothing_is_written_where_ray_would_delete_it(tmp_path):
    with pytest.raises(UserError, match="Ray deletes"):
        write(tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1/runs/a", "one")


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(UserError, match="other files"):
        write(tmp_path, "one")
    (tmp_path / "manifest.json").write_text('{"name": "a browser extension"}')
    with pytest.raises(UserError, match="other files"):
        write(tmp_path, "one")
    assert (tmp_path / "thesis.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "damaged"),
        ("[]", "not a note"),
        ('{"format": "note", "version": 2}', "upgrade manyway"),
        ('{"format": "note", "version": 1}', "damaged: text"),
    ],
)
def test_a_bad_manifest_is_explained(tmp_path, content, message):
    (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(UserError, match=message):
        storage.read_manifest(tmp_path, Note)
