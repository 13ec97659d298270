"""Stored glossaries. Each holds a dictionary for one language pair or several."""

import asyncio
import hashlib
import json
import uuid
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from manyway.errors import UserError
from manyway.languages import canonical
from manyway.spec.store import StoreSpec
from manyway.translate.glossary import Glossary
from manyway.web.store.shelf import Missing, Shelf

Pair = tuple[str, str]
Entries = dict[str, str]

CACHED_BYTES = 8 << 20
"""Of stored entries, whose glossaries a process keeps ready for use."""

_ready: OrderedDict[tuple["Dictionary", ...], Glossary] = OrderedDict()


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

    def dictionary(self, pair: Pair) -> Dictionary:
        for each in self.dictionaries:
            if each.pair == pair:
                return each
        raise UserError(f"the glossary has no entries from {pair[0]} to {pair[1]}")


class Glossaries:
    def __init__(self, spec: StoreSpec) -> None:
        self._spec = spec
        self._shelf = Shelf(spec.path, "glossary", Stored)

    async def add(self, owner: str, name: str, dictionaries: Mapping[Pair, Entries]) -> tuple[str, Stored]:
        item, glossary = str(uuid.uuid4()), Stored(name=name, created=datetime.now(UTC))
        files = await asyncio.to_thread(self._put, glossary, dictionaries)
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
            before, changed = glossary.dictionaries, dict(changes)
            for old in before:
                if merge and old.pair in changed:
                    changed[old.pair] = await self._load(owner, item, old) | changed[old.pair]
            glossary.name = name or glossary.name
            await self._shelf.write(
                owner, item, glossary, await asyncio.to_thread(self._put, glossary, changed)
            )
            for file in {each.file for each in before} - {each.file for each in glossary.dictionaries}:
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
        if (glossary := _ready.pop(wanted, None)) is None:
            entries: Entries = {}
            for item, dictionary in zip(items, wanted, strict=True):
                entries |= await self._load(owner, item, dictionary)
            glossary = await asyncio.to_thread(Glossary.of, entries.items())
            while _ready and sum(each.size for held in (*_ready, wanted) for each in held) > CACHED_BYTES:
                _ready.popitem(last=False)
        _ready[wanted] = glossary
        return glossary

    async def _load(self, owner: str, item: str, dictionary: Dictionary) -> Entries:
        return await asyncio.to_thread(json.loads, await self._shelf.read_file(owner, item, dictionary.file))

    def _put(self, glossary: Stored, changes: Mapping[Pair, Entries]) -> dict[str, bytes]:
        """Change `glossary`, and return the files that it needs for that."""
        dictionaries, files = {each.pair: each for each in glossary.dictionaries}, {}
        for pair, entries in changes.items():
            if not entries:
                del dictionaries[glossary.dictionary(pair).pair]
                continue
            content = json.dumps(entries, ensure_ascii=False, separators=(",", ":")).encode()
            file = f"{hashlib.sha256(content).hexdigest()}.json"
            dictionaries[pair] = Dictionary(pair=pair, entries=len(entries), size=len(content), file=file)
            files[file] = content
        if sum(each.size for each in dictionaries.values()) > self._spec.glossary_bytes:
            raise UserError(f"the glossary is over the limit of {self._spec.glossary_bytes} bytes")
        for entries in filter(None, changes.values()):
            Glossary.of(entries.items())  # refuses now what could never be used
        glossary.dictionaries = list(dictionaries.values())
        return files
