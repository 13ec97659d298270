"""Items of one kind, as `STORE/KIND/OWNER/ID/`. An item exists once its manifest does."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from manyway import storage
from manyway.errors import UserError
from manyway.web.access import Client
from manyway.web.refusals import Refusal

QUOTA_EXCEEDED = 456
"""DeepL's status."""

_NAME = re.compile(r"[0-9A-Za-z-]{1,64}")
_Manifest = TypeVar("_Manifest", bound=BaseModel)
_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


class Missing(Refusal):
    """The same answer whether the item never was, is gone, or is another key's."""

    def __init__(self, kind: str) -> None:
        super().__init__(404, f"no such {kind}")


def owner_of(client: Client | None) -> str:
    """On a server without keys, all callers are one."""
    return client.owner if client else "local"


class Shelf(Generic[_Manifest]):
    def __init__(self, store: str | None, kind: str, schema: type[_Manifest]) -> None:
        self._store = store
        self._kind = kind
        self._schema = schema
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """For each owner: held by this gateway from a look at the shelf to the write that rests on it."""

    async def names(self, *owner: str) -> list[str]:
        """The owners, or one owner's items."""

        def names() -> list[str]:
            fs, inner = storage.filesystem(self._folder(*owner))
            with suppress(FileNotFoundError):
                found = (path.rstrip("/").rpartition("/")[2] for path in fs.ls(inner, detail=False))
                return sorted(filter(_NAME.fullmatch, found))
            return []

        return await self._off_loop(names)

    async def read(self, owner: str, item: str) -> _Manifest:
        def read() -> _Manifest:
            folder = self._folder(owner, item)
            try:
                return storage.read_manifest(folder, self._schema)
            except UserError as error:
                if not storage.is_published(folder):
                    raise Missing(self._kind) from None
                raise OSError(str(error)) from None

        return await self._off_loop(read)

    async def read_all(self, owner: str) -> dict[str, _Manifest]:
        """Without those that are being written or deleted just now."""

        async def read(item: str) -> _Manifest | None:
            with suppress(Missing):
                return await self.read(owner, item)
            return None

        items = await self.names(owner)
        found = await asyncio.gather(*map(read, items))
        return {item: manifest for item, manifest in zip(items, found, strict=True) if manifest}

    async def read_file(self, owner: str, item: str, name: str) -> bytes:
        return await self._off_loop(storage.read, storage.join(self._folder(owner, item), name))

    async def add(
        self, owner: str, item: str, manifest: _Manifest, files: Mapping[str, bytes], limit: int
    ) -> None:
        async with self.locks[owner]:
            if len(await self.names(owner)) >= limit:
                raise Refusal(
                    QUOTA_EXCEEDED, f"this key is at its limit of {limit} for each stored {self._kind}"
                )
            await self.write(owner, item, manifest, files)

    async def write(
        self, owner: str, item: str, manifest: _Manifest, files: Mapping[str, bytes] = {}
    ) -> None:
        """Each file appears whole, and the manifest last."""
        folder = self._folder(owner, item)

        def write() -> None:
            if self._store and not storage.is_remote(self._store):
                Path(storage.absolute(self._folder())).mkdir(0o700, parents=True, exist_ok=True)
            for name, content in files.items():
                storage.write(storage.join(folder, name), content)
            storage.write_manifest(folder, manifest)

        await self._off_loop(write)

    async def remove(self, owner: str, item: str, *file: str) -> None:
        """An item, or one file of it. Another gateway may have been first."""
        with suppress(Missing):
            await self._off_loop(storage.remove, storage.join(self._folder(owner, item), *file))

    def _folder(self, *names: str) -> str:
        if not self._store:
            raise UserError(f"this server cannot keep a {self._kind}: its settings have no store.path")
        if not all(map(_NAME.fullmatch, names)):
            raise Missing(self._kind)
        return storage.join(self._store, self._kind, *names)

    async def _off_loop(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        try:
            return await asyncio.to_thread(work, *arguments)
        except FileNotFoundError:
            raise Missing(self._kind) from None
        except OSError as error:
            _log.error("the store failed: %s", error)
            raise Refusal(503, "the store cannot be used; see the service's log", retry_after=5) from None
