"""A large file as chunks that any machine can translate, and the output joined from them in order.

A chunk's name holds a digest of its lines, the model and the settings. So a second run keeps each finished
chunk that is still right, and no other.
"""

import hashlib
import json
import shutil
from dataclasses import dataclass
from typing import Any, Self

import xxhash
from pydantic import Field

from manyway import storage
from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.spec.decoding import EngineSpec
from manyway.text.lines import read_lines
from manyway.translate.options import Options
from manyway.translate.stream import batches, open_output, render
from manyway.translate.translator import Translator
from manyway.workflows.load import find_bundle, open_planner

VERSION = 1


class BulkSpec(Spec):
    model: str
    file: str
    out: str
    target: str
    source: str | None = None
    as_json: bool = False
    options: Options = Options()
    engine: EngineSpec = EngineSpec()
    workers: int | None = Field(None, ge=1)
    """Default: one for each GPU of the cluster or, with none, as many as its CPUs hold."""
    chunk_lines: int = Field(5000, ge=1, le=100_000)


@dataclass(frozen=True)
class Chunks:
    """The state of one bulk translation, kept in a folder beside its output."""

    spec: BulkSpec
    """With paths that mean the same on every machine."""
    folder: str

    @classmethod
    def of(cls, spec: BulkSpec) -> Self:
        """Refuses what cannot be done, before any work."""
        open_planner(spec.model).check([spec.target], spec.source, spec.options)
        out = storage.absolute(spec.out)
        fs, inner = storage.filesystem(out)
        if fs.exists(inner) and not fs.isfile(inner):
            raise UserError(f"the output must be a file, and {spec.out} is not one")
        return cls(
            spec.model_copy(update={"model": find_bundle(spec.model), "out": out}), f"{out}.manyway-chunks"
        )

    def cut(self) -> tuple[list[str], list[str]]:
        """Store the input in chunks. Returns the names of all, in order, and of those not yet translated."""
        lines = read_lines(self.spec.file)
        fs, inner = storage.filesystem(self.folder)
        stored = {path.rpartition("/")[2] for path in fs.find(inner)}
        settings, names = self._digest_settings(), []
        for index, batch in enumerate(batches(lines, self.spec.chunk_lines)):
            content = json.dumps(batch, ensure_ascii=False).encode()
            names.append(name := f"{index:07}-{xxhash.xxh3_128_hexdigest(settings + content)}")
            if f"{name}.in" not in stored:
                with open_output(self._path(name, "in")) as file:
                    file.write(content)
        return names, [name for name in names if f"{name}.out" not in stored]

    def translate(self, name: str, translator: Translator) -> int:
        """Translate one chunk. Returns how many of its lines have warnings."""
        spec = self.spec
        fs, inner = storage.filesystem(self._path(name, "in"))
        if not fs.exists(inner):
            raise UserError(f"a worker cannot see {self.folder}; write to storage that every machine shares")
        texts = json.loads(fs.cat_file(inner))
        results = translator.translate(texts, spec.target, spec.source, **dict(spec.options))
        with open_output(self._path(name, "out")) as file:
            file.write(render(results, spec.as_json))
        return sum(bool(result.warnings) for result in results)

    def join(self, names: list[str]) -> None:
        """Write the output, and then delete the chunks."""
        with open_output(self.spec.out) as out:
            for name in names:
                fs, inner = storage.filesystem(self._path(name, "out"))
                fs.invalidate_cache()  # other processes wrote it
                with fs.open(inner, "rb") as chunk:
                    shutil.copyfileobj(chunk, out)
        if storage.exists(self.folder):
            storage.remove(self.folder)

    def _path(self, name: str, suffix: str) -> str:
        return storage.join(self.folder, f"{name}.{suffix}")

    def _digest_settings(self) -> bytes:
        free: dict[str, Any] = dict.fromkeys(["model", "file", "out", "workers"], True)
        free |= {"engine": {"threads"}, "options": {"glossary"}}
        digest = xxhash.xxh3_128(f"{VERSION} {self.spec.model_dump_json(exclude=free)}".encode())
        if glossary := self.spec.options.glossary:
            digest.update(json.dumps(glossary.entries).encode())
        for file in sorted(storage.fetch(self.spec.model).iterdir()):
            if file.is_file():
                with file.open("rb") as stream:
                    digest.update(hashlib.file_digest(stream, xxhash.xxh3_128).digest())
        return digest.digest()
