"""Much text as chunks that any machine can translate.

A chunk's name holds a digest of its text, the models and the settings. So a second run keeps each finished
chunk that is still right, and no other.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import xxhash
from pydantic import Field

from manyway import storage
from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.translate.options import Options
from manyway.translate.result import Translation
from manyway.translate.translator import Translator
from manyway.workflows.load import load, locate

VERSION = 1


class Work(Spec):
    """How chunks are translated."""

    profile: Profile
    options: Options = Options()
    engine: EngineSpec = EngineSpec()
    workers: int | None = Field(None, ge=1)
    """Default: one for each GPU of the cluster or, with none, as many as its CPUs hold."""
    chunk_lines: int = Field(5000, ge=1, le=100_000)

    def open(self, threads: int | None) -> Translator:
        engine = self.engine
        return load(self.profile, engine.precision, threads, engine.shortlist, device=engine.device)


class Part(NamedTuple):
    """Those of a chunk's texts that go one way."""

    source: str | None
    target: str
    texts: list[str]
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Chunks(ABC):
    """The state of one large translation, kept in a folder. Each kind says what it keeps of a result."""

    work: Work
    folder: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "work", self.work.model_copy(update={"profile": locate(self.work.profile)}))

    @abstractmethod
    def render(
        self, parts: list[Part], results: list[list[Translation]], translator: Translator
    ) -> bytes: ...

    def cut(self, chunks: Iterable[Sequence[Part]]) -> tuple[list[str], list[str]]:
        """Store the chunks. Returns the names of all, in order, and of those not yet translated."""
        fs, inner = storage.filesystem(self.folder)
        stored = {
            path.rpartition("/")[2] for path in fs.find(inner, maxdepth=1)
        }  # killed writers' drafts aside
        settings, names = self._digest_settings(), []
        for index, parts in enumerate(chunks):
            content = json.dumps(parts, ensure_ascii=False).encode()
            names.append(name := f"{index:07}-{xxhash.xxh3_128_hexdigest(settings + content)}")
            if f"{name}.in" not in stored:
                storage.write(self._path(name, "in"), content)
        return names, [name for name in names if f"{name}.out" not in stored]

    def translate(self, name: str, translator: Translator) -> int:
        """Translate one chunk. Returns how many of its texts have warnings."""
        if not storage.exists(self._path(name, "in")):
            raise UserError(f"a worker cannot see {self.folder}; write to storage that every machine shares")
        parts = [Part(*part) for part in json.loads(storage.read(self._path(name, "in")))]
        options: dict[str, Any] = {name: getattr(self.work.options, name) for name in Options.model_fields}
        results = []
        for source, target, texts, tags in parts:
            options["tags"] = tuple(tags) or self.work.options.tags
            results.append(translator.translate(texts, target, source, **options))
        storage.write(self._path(name, "out"), self.render(parts, results, translator))
        return sum(bool(result.warnings) for each in results for result in each)

    def finish(self, missing: list[str], spread: "Spread") -> int:
        """Translate those chunks. Returns how many of their texts have warnings."""
        return sum(spread(self, missing)) if missing else 0

    def outputs(self, names: Iterable[str]) -> Iterator[bytes]:
        return (storage.read(self._path(name, "out")) for name in names)

    def discard(self) -> None:
        storage.remove(self.folder)

    def _path(self, name: str, suffix: str) -> str:
        return storage.join(self.folder, f"{name}.{suffix}")

    def _digest_settings(self) -> bytes:
        work, profile = self.work, self.work.profile
        free = {
            "workers": True,
            "engine": {"threads"},
            "options": {"glossary"},
            "profile": {"model", "ensemble", "rerank", "lm"},
        }
        own = {name: value for name, value in vars(self).items() if name not in ("work", "folder")}
        digest = xxhash.xxh3_128(f"{VERSION} {own} {work.model_dump_json(exclude=free)}".encode())  # type: ignore[arg-type]
        if glossary := work.options.glossary:
            digest.update(json.dumps(glossary.entries).encode())
        for role in [profile.model], profile.ensemble, profile.rerank, [profile.lm] if profile.lm else []:
            digest.update(b"role")
            for file in (file for bundle in role for file in sorted(storage.fetch(bundle).iterdir())):
                if file.is_file():
                    with file.open("rb") as stream:
                        digest.update(hashlib.file_digest(stream, xxhash.xxh3_128).digest())
        return digest.digest()


Spread = Callable[[Chunks, list[str]], Iterable[int]]
"""Translates the named chunks, giving each one's count of warnings as it is done."""


def in_turn(chunks: Chunks, names: list[str]) -> Iterator[int]:
    """The `Spread` of one process."""
    translator = chunks.work.open(chunks.work.engine.threads)
    return (chunks.translate(name, translator) for name in names)
