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


@pytest.mark.parametrize("manifest", [None, '{"name": "a browser extension"}', '{"format": "manyway sweep"}'])
def test_other_files_are_never_overwritten(folder, manifest):
    fs, inner = storage.filesystem(folder)
    fs.makedirs(inner)
    fs.pipe(
        {f"{inner}/thesis.txt": b"mine"} | ({f"{inner}/manifest.json": manifest.encode()} if manifest else {})
    )
    with pytest.raises(UserError, match="other files"):
        write(folder, "one")
    assert fs.cat_file(f"{inner}/thesis.txt") == b"mine"


def test_an_upload_that_was_cut_short_is_replaced_whole(monkeypatch):
    fs, inner = storage.filesystem(folder := f"memory://{uuid.uuid4().hex}/note")
    put_file = fs.put_file
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(type(fs), "put_file", lambda _, *paths: put_file(*paths) or 1 / 0)
        write(folder, "one", "old")
    assert fs.exists(f"{inner}/inner/old") and not storage.is_published(folder)
    write(folder, "two", "new")
    assert fs.find(inner) == [f"{inner}/inner/new", f"{inner}/manifest.json"]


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
