"""The characters that each key has had translated this month. Each gateway stores a count of its own."""

import secrets
from collections import Counter
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from manyway.web.store.shelf import Shelf


class _Count(BaseModel):
    format: Literal["manyway usage"] = "manyway usage"
    version: int = 1
    characters: int


class Usage:
    def __init__(self, store: str | None) -> None:
        self._shelf = Shelf(store, "usage", _Count) if store else None
        self._gateway = secrets.token_hex(8)
        self._counts: Counter[tuple[str, str]] = Counter()
        self._saved: Counter[tuple[str, str]] = Counter()

    def add(self, owner: str, characters: int) -> None:
        self._counts[owner, self._own_item()] += characters

    async def total(self, owner: str) -> int:
        """This gateway's count as it is, and the others' as they were last saved."""
        own = self._own_item()
        stored = await self._shelf.read_all(owner) if self._shelf else {}
        others = (count for item, count in stored.items() if item != own and item.startswith(_month()))
        return self._counts[owner, own] + sum(count.characters for count in others)

    async def save(self) -> None:
        """Store the counts that have changed, and delete those of past months."""
        if not self._shelf:
            return
        for owner, item in self._counts - self._saved:
            characters = self._counts[owner, item]
            await self._shelf.write(owner, item, _Count(characters=characters))
            if not self._saved[owner, item]:
                for other in await self._shelf.names(owner):
                    if other < _month():
                        await self._shelf.remove(owner, other)
            self._saved[owner, item] = characters

    def _own_item(self) -> str:
        return f"{_month()}-{self._gateway}"


def _month() -> str:
    return f"{datetime.now(UTC):%Y-%m}"
