"""Stored glossaries. Each holds a dictionary for one language pair or several."""

import asyncio
import hashlib
import uuid
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Literal

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from manyway.errors import UserError
from manyway.languages import canonical
from manyway.spec.store import StoreSpec
from manyway.translate.glossary import Glossary
from manyway.web.store.shelf import Missing, Shelf

Pair = tuple[str, str]
Entries = dict[str, str]

CACHED_BYTES = 8 << 20
"""Of stored entries, whose glossaries a gateway keeps ready for use."""


def family(tag: str) -> str:
    """A language without script or region: DeepL's clients drop both from a glossary's languages."""
    language = canonical(tag).partition("-")[0]
    return "nb" if language == "no" else language


class Dictionary(BaseModel, frozen=True):
    pair: Pair
    entries: int
    size: int
    file: str
    """Named after its content, so an edit never changes a file that another gateway has cached."""


class Stored(BaseModel):
    format: Literal["manyway glossary"] = "manyway glossary"
    version: int = 1
    name: str
    created: datetime
    dictionaries: list[Dictionary] = []
    retired: set[str] = set()
    """Files that the last edit replaced. They stay until the next, for readers of the older manifest."""

    @property
    def files(self) -> set[str]:
        return {each.file for each in self.dictionaries}

    def dictionary(self, pair: Pair) -> Dictionary:
        for each in self.dictionaries:
            if each.pair == pair:
                return each
        raise UserError(f"the glossary has no entries from {pair[0]} to {pair[1]}")


class Glossaries:
    def __init__(self, spec: StoreSpec) -> None:
        self._spec = spec
        self._shelf = Shelf(spec.path, "glossary", Stored)
        self._ready: OrderedDict[tuple[Dictionary, ...], Glossary] = OrderedDict()
        self._building = asyncio.Lock()

    async def add(self, owner: str, name: str, dictionaries: Mapping[Pair, Entries]) -> tuple[str, Stored]:
        item, glossary = str(uuid.uuid4()), Stored(name=name, created=datetime.now(UTC))
        files = await self._put(glossary, dictionaries)
        await self._shelf.add(owner, item, glossary, files, self._spec.glossaries)
        return item, glossary

    async def edit(
        self,
        owner: str,
        item: str,
        changes: Mapping[Pair, Entries],
        name: str | None = None,
        merge: bool = False,
    ) -> Stored:
        """Replace dictionaries, or merge into them. One that is left empty is deleted."""
        async with self._shelf.locks[owner]:
            glossary = await self.get(owner, item)
            used, retired, changed = glossary.files, glossary.retired, dict(changes)
            for old in glossary.dictionaries:
                if merge and old.pair in changed:
                    changed[old.pair] = await self._load(owner, item, old) | changed[old.pair]
            files = await self._put(glossary, changed)
            glossary.name, glossary.retired = name or glossary.name, used - glossary.files
            await self._shelf.write(owner, item, glossary, files)
            for file in retired - glossary.files:
                await self._shelf.remove(owner, item, file)
        return glossary

    async def get(self, owner: str, item: str) -> Stored:
        return await self._shelf.read(owner, item)

    async def all(self, owner: str) -> list[tuple[str, Stored]]:
        """Oldest first."""
        return sorted((await self._shelf.read_all(owner)).items(), key=lambda found: found[1].created)

    async def entries(self, owner: str, item: str, pair: Pair) -> Entries:
        return await self._load(owner, item, (await self.get(owner, item)).dictionary(pair))

    async def delete(self, owner: str, item: str) -> None:
        async with self._shelf.locks[owner]:
            if item not in await self._shelf.names(owner):
                raise Missing("glossary")
            await self._shelf.remove(owner, item)

    async def for_use(self, owner: str, items: Sequence[str], source: str | None, target: str) -> Glossary:
        """The glossaries as one, in which the last wins.

        Their manifests are read each time, so that an edit or a deletion on any gateway holds at once.
        """
        if source is None:
            raise UserError("a glossary needs the source language")
        pair = family(source), family(target)
        wanted = tuple([(await self.get(owner, item)).dictionary(pair) for item in items])
        if wanted not in self._ready:
            async with self._building:  # once, however many requests wait for it
                if wanted not in self._ready:
                    entries: Entries = {}
                    for item, dictionary in zip(items, wanted, strict=True):
                        entries |= await self._load(owner, item, dictionary)
                    await self._build(wanted, entries)
        self._ready.move_to_end(wanted)
        return self._ready[wanted]

    async def _build(self, dictionaries: tuple[Dictionary, ...], entries: Entries) -> None:
        glossary = await asyncio.to_thread(Glossary.of, entries.items())
        while self._ready and _size(chain(dictionaries, *self._ready)) > CACHED_BYTES:
            self._ready.popitem(last=False)
        self._ready[dictionaries] = glossary

    async def _load(self, owner: str, item: str, dictionary: Dictionary) -> Entries:
        return from_json(await self._shelf.read_file(owner, item, dictionary.file))

    async def _put(self, glossary: Stored, changes: Mapping[Pair, Entries]) -> dict[str, bytes]:
        """Change `glossary`, and return the files that it needs for that."""
        dictionaries, files = {each.pair: each for each in glossary.dictionaries}, {}
        for pair, entries in changes.items():
            if entries:
                content = to_json(entries)
                file = f"{hashlib.sha256(content).hexdigest()}.json"
                dictionaries[pair] = Dictionary(pair=pair, entries=len(entries), size=len(content), file=file)
                files[file] = content
            else:
                del dictionaries[glossary.dictionary(pair).pair]
        if _size(dictionaries.values()) > self._spec.glossary_bytes:
            raise UserError(f"the glossary is over the limit of {self._spec.glossary_bytes} bytes")
        for pair in changes.keys() & dictionaries.keys():
            await self._build((dictionaries[pair],), changes[pair])  # refuses terms that could never be used
        glossary.dictionaries = list(dictionaries.values())
        return files


def _size(dictionaries: Iterable[Dictionary]) -> int:
    return sum(each.size for each in dictionaries)
