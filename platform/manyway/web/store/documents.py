"""Uploaded documents, their state and their translations, until they are downloaded or expire."""

import hashlib
import hmac
import re
import secrets
import time
from typing import Literal

from pydantic import BaseModel

from manyway.spec.store import StoreSpec
from manyway.translate.result import RouteName
from manyway.web.store.shelf import Missing, Shelf

SOURCE, RESULT = "source", "result"

_ID = re.compile("([0-9A-F]{10})[0-9A-F]{22}")
"""An id starts with the time of its expiry, so that a listing tells what to delete."""


class Order(BaseModel):
    name: str
    source: str | None
    target: str
    glossaries: list[str]
    encoding: str | None
    tags: tuple[str, ...] = ()


class Outcome(BaseModel):
    characters: int
    media_type: str
    source: str | None
    route: RouteName
    via: str | None
    warnings: list[str]


class Upload(BaseModel):
    format: Literal["manyway upload"] = "manyway upload"
    version: int = 1
    order: Order
    key_digest: str
    status: Literal["queued", "translating", "done", "error"] = "queued"
    attempts: int = 1
    heartbeat: float
    """When a gateway last said that it is working on this."""
    progress: float = 0
    outcome: Outcome | None = None
    error: str | None = None


class Documents:
    def __init__(self, spec: StoreSpec) -> None:
        self.spec = spec
        self.shelf = Shelf(spec.path, "document", Upload)

    async def add(self, owner: str, order: Order, content: bytes) -> tuple[str, str, Upload]:
        """The new document's id, the secret that opens it, and its state."""
        expiry = int(time.time() + 3600 * self.spec.document_hours)
        item, key = f"{expiry:010X}{secrets.token_hex(11).upper()}", secrets.token_hex(32).upper()
        upload = Upload(order=order, key_digest=_digest(key), heartbeat=time.time())
        await self.shelf.add(owner, item, upload, {SOURCE: content}, self.spec.documents)
        return item, key, upload

    async def get(self, owner: str, item: str, key: str) -> Upload:
        upload = await self.shelf.read(owner, item)
        if has_expired(item) or not hmac.compare_digest(upload.key_digest, _digest(key)):
            raise Missing("document")
        return upload

    async def delete_expired(self) -> None:
        for owner in await self.shelf.names() if self.spec.path else ():
            for item in filter(has_expired, await self.shelf.names(owner)):
                await self.shelf.remove(owner, item)


def has_expired(item: str) -> bool:
    parts = _ID.fullmatch(item)
    return parts is not None and int(parts[1], 16) < time.time()


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
