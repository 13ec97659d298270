"""The files of a model in transformers' format, from a folder or the hub. None of them is ever run."""

import json
import pickle
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import filter as matching
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from ruamel.yaml import YAML, YAMLError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from manyway.errors import UserError

_WEIGHTS = ("model.safetensors", "model-*.safetensors", "pytorch_model.bin", "pytorch_model-*.bin")
_OTHER_FILES = ("*.json", "*.spm", "*.model", "README.md", "LICEN[CS]E*")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FRONT_MATTER = re.compile(r"\s*---\n(.*?)\n---", re.DOTALL)


@dataclass(frozen=True)
class Checkout:
    name: str
    folder: Path
    files: tuple[str, ...]
    """All that the source has, downloaded or not."""
    revision: str | None = None

    @classmethod
    def open(cls, name: str) -> Self:
        """A local folder, or else a hub name such as facebook/m2m100_418M."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            return cls(name, folder, tuple(file.name for file in folder.iterdir()))
        # A mistyped path is not sent to the hub.
        if not _HUB_NAME.fullmatch(name) or folder.parent.is_dir():
            raise UserError(f"{name}: no such folder")
        import huggingface_hub as hub

        try:
            info = hub.model_info(name)
            files = tuple(file.rfilename for file in info.siblings or () if "/" not in file.rfilename)
            others = [file for pattern in _OTHER_FILES for file in matching(files, pattern)]
            wanted = [*_weight_files(files), *others]
            folder = Path(hub.snapshot_download(name, revision=info.sha, allow_patterns=wanted))
        except Exception as error:  # the client raises its own errors, and those of its HTTP library
            reason = next(filter(None, str(error).splitlines()), type(error).__name__)
            raise UserError(f"{name} is no folder here, and the hub did not supply it: {reason}") from error
        return cls(name, folder, files, info.sha)

    def has(self, file: str) -> bool:
        return file in self.files

    def read(self, file: str) -> bytes:
        if not self.has(file):
            raise UserError(f"{self.name} has no {file}; give a model in transformers' format")
        return (self.folder / file).read_bytes()

    def json(self, file: str, required: bool = True) -> dict[str, Any]:
        if not required and not self.has(file):
            return {}
        content = self.read(file)
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(content), dict):
                return parsed
        raise UserError(f"{file} of {self.name} is damaged")

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.json("config.json")

    @property
    def has_own_tokenizer(self) -> bool:
        return bool(matching(self.files, "tokenization_*.py"))

    @property
    def licence(self) -> str | None:
        return ", ".join(self._card_values("license_name") or self._card_values("license")) or None

    @property
    def card_languages(self) -> list[str]:
        return self._card_values("language")

    def _card_values(self, key: str) -> list[str]:
        text = self.read("README.md").decode("utf-8-sig", "replace") if self.has("README.md") else ""
        card = None
        if match := _FRONT_MATTER.match(text.replace("\r\n", "\n")):
            with suppress(YAMLError, RecursionError):
                card = YAML(typ="safe", pure=True).load(match[1])
        value = card.get(key) if isinstance(card, dict) else None
        return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]

    def tensors(self) -> dict[str, Tensor]:
        """All weights, mapped from their files where the format allows."""
        tensors: dict[str, Tensor] = {}
        for name in _weight_files(self.files):
            tensors |= _load_tensors(self.folder / name)
        if not tensors:
            raise UserError(f"{self.name} has no weights: neither model.safetensors nor pytorch_model.bin")
        return tensors


def _weight_files(files: tuple[str, ...]) -> list[str]:
    return next(filter(None, (sorted(matching(files, pattern)) for pattern in _WEIGHTS)), [])


def _load_tensors(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        content = torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise UserError(f"{file} is damaged, or holds more than tensors") from error
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise UserError(f"{file} holds more than tensors")
    return content
