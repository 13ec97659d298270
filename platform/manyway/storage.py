"""Local and remote paths, and folders that are published whole by writing their manifest last."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import fsspec
from pydantic import BaseModel, ValidationError

from manyway.errors import UserError, in_one_line

MANIFEST = "manifest.json"
_DRAFT = ".draft-"
_UPLOADING = ".uploading"
"""Marks a remote folder until its manifest is there, so that an upload that was killed may be replaced."""
_RAY_UPLOADS = "working_dir_files"

Location = str | os.PathLike[str]
_Manifest = TypeVar("_Manifest", bound=BaseModel)


def is_remote(path: Location) -> bool:
    return "://" in os.fspath(path)


def absolute(path: Location) -> str:
    """A form of `path` that means the same in a process with another working directory."""
    return os.fspath(path).rstrip("/") if is_remote(path) else str(Path(path).expanduser().absolute())


def join(path: Location, *names: str) -> str:
    return "/".join([os.fspath(path).rstrip("/"), *names])


def filesystem(path: Location) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds `path`, and the path within it."""
    try:
        return fsspec.url_to_fs(os.fspath(path), **({"use_listings_cache": False} if is_remote(path) else {}))
    except (ImportError, ValueError) as error:
        raise UserError(f"cannot open {path}: {error}") from error


def exists(path: Location) -> bool:
    fs, inner = filesystem(path)
    return bool(fs.exists(inner))


def is_file(path: Location) -> bool:
    fs, inner = filesystem(path)
    return bool(fs.isfile(inner))


def is_occupied(path: Location) -> bool:
    """Whether it is a file, or a folder with content."""
    if is_remote(path):
        return bool(_remote_files(path))
    local = Path(absolute(path))
    return local.exists() and (not local.is_dir() or any(local.iterdir()))


def read(path: Location) -> bytes:
    fs, inner = filesystem(path)
    return fs.cat_file(inner)


def write(path: Location, content: str | bytes) -> None:
    """The file appears whole or not at all."""
    with whole_file(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def is_published(folder: Location) -> bool:
    return exists(join(folder, MANIFEST))


def read_manifest(folder: Location, schema: type[_Manifest]) -> _Manifest:
    """Read a folder's manifest. `schema` has the fields `format` and `version`, with defaults."""
    kind, newest = (schema.model_fields[name].default for name in ("format", "version"))
    if not is_file(file := join(folder, MANIFEST)):
        raise UserError(f"{folder} is not a {kind}: it has no {MANIFEST}")
    try:
        content = json.loads(read(file))
    except ValueError as error:
        raise UserError(f"{file} is damaged: {error}") from error
    if not isinstance(content, dict) or content.get("format") != kind:
        raise UserError(f"{folder} is not a {kind}")
    if isinstance(version := content.get("version"), int) and version > newest:
        raise UserError(f"{folder} is a version {version} {kind}; upgrade manyway to open it")
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise UserError(f"{file} is damaged: {in_one_line(error)}") from error


def write_manifest(folder: Location, manifest: BaseModel) -> None:
    write(join(folder, MANIFEST), manifest.model_dump_json(indent=1))


@contextmanager
def _draft_beside(path: Location) -> Iterator[Path]:
    """A scratch folder from which a rename reaches `path`, if that is local."""
    parent = None if is_remote(path) else Path(absolute(path)).parent
    if parent:
        if _RAY_UPLOADS in parent.parts:
            raise UserError(
                f"{path} is in the job's uploaded folder, which Ray deletes; give an absolute path"
            )
        parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=_DRAFT) as scratch:
        yield Path(scratch)


@contextmanager
def whole_file(path: Location) -> Iterator[Path]:
    """Yield a local file to write; it replaces `path` only if the block finishes."""
    with _draft_beside(path) as scratch:
        draft = scratch / Path(path).name
        yield draft
        if is_remote(path):
            fs, inner = filesystem(path)
            fs.put_file(str(draft), inner)
        else:
            draft.replace(absolute(path))


@contextmanager
def publish(folder: Location) -> Iterator[Path]:
    """Yield an empty local folder to fill, manifest included; it replaces `folder` if the block finishes.

    A folder with content is replaced only by another of its own format: else it is somebody's files.
    """
    held = _format_of(folder)
    refusal = UserError(f"{folder} already exists and holds other files; choose a new folder")
    if not held and is_occupied(folder) and not exists(join(folder, _UPLOADING)):
        raise refusal
    with _draft_beside(folder) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        yield draft
        if held and held != _format_of(draft):
            raise refusal
        if is_remote(folder):
            _upload(draft, folder)
            return
        for file in draft.rglob("*.safetensors"):  # that library ignores the umask, and writes for one user
            file.chmod(draft.stat().st_mode & 0o666)
        if (local := Path(absolute(folder))).exists():
            local.rename(scratch / "old")
        draft.rename(local)


def _format_of(folder: Location) -> str | None:
    try:
        return json.loads(read(join(folder, MANIFEST)))["format"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _remote_files(folder: Location) -> list[str]:
    fs, inner = filesystem(folder)
    # Some stores list an emptied folder, and consoles make a "folder" as a key that ends in a slash.
    found = fs.find(inner, detail=True)
    return [path for path, about in found.items() if about["type"] == "file" and not path.endswith("/")]


def _upload(draft: Path, folder: Location) -> None:
    fs, inner = filesystem(folder)
    mark, manifest = join(inner, _UPLOADING), join(inner, MANIFEST)
    fs.pipe_file(mark, b"")
    for path in sorted(set(_remote_files(folder)) - {mark}, key=lambda path: path != manifest):
        fs.rm_file(path)
    files = [file for file in draft.rglob("*") if file.is_file()]
    for file in sorted(files, key=lambda file: file == draft / MANIFEST):
        fs.put_file(str(file), join(inner, file.relative_to(draft).as_posix()))
    fs.rm_file(mark)


def discard_drafts(folder: Location) -> None:
    """Delete what killed writers left in `folder`. Only for a folder that has one writer."""
    if not is_remote(folder):
        for draft in Path(absolute(folder)).glob(f"{_DRAFT}*"):
            shutil.rmtree(draft)


def cache_folder() -> Path:
    """Where downloads are kept: `$XDG_CACHE_HOME/manyway`."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "manyway"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fetch(folder: Location) -> Path:
    """A published folder as a local one. A remote folder is downloaded once for each version of it."""
    if not is_remote(folder):
        return Path(absolute(folder))
    if not is_published(folder):
        raise UserError(f"{folder} has no {MANIFEST}")
    fs, inner = filesystem(folder)
    local = cache_folder() / "remote" / fs.ukey(join(inner, MANIFEST))
    if not local.exists():
        with _draft_beside(local) as scratch:
            fs.get(join(inner, ""), join(scratch, "new", ""), recursive=True)
            try:
                (scratch / "new").rename(local)
            except OSError:  # another process on this machine finished the same download first
                if not local.exists():
                    raise
    return local


def remove(folder: Location) -> None:
    """Delete a folder, manifest first, so that a half-deleted one is never taken for whole."""
    fs, inner = filesystem(folder)
    if is_published(folder):
        fs.rm_file(join(inner, MANIFEST))
    if fs.exists(inner):
        fs.rm(inner, recursive=True)
