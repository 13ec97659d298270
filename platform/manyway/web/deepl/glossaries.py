"""Glossaries: those of /v2 have one language pair, and those of /v3 have several and can be edited."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from manyway.errors import UserError
from manyway.web.access import is_loopback
from manyway.web.deepl.entries import as_tsv, parse_entries
from manyway.web.deepl.shared import Shared, errors
from manyway.web.fields import Fields
from manyway.web.refusals import Refusal
from manyway.web.store.glossaries import Dictionary, Entries, Pair, Stored, family
from manyway.web.store.shelf import QUOTA_EXCEEDED, owner_of

MAX_DICTIONARIES = 100

_Name = Annotated[str, Field(min_length=1, max_length=1024)]


class _Pair(Fields):
    source_lang: str
    target_lang: str

    @property
    def pair(self) -> Pair:
        return family(self.source_lang), family(self.target_lang)


class _Dictionary(_Pair):
    entries: str
    entries_format: Literal["tsv", "csv"] = "tsv"


class _NewWithOnePair(_Dictionary):
    name: _Name


class _New(Fields):
    name: _Name
    dictionaries: list[_Dictionary] = Field(min_length=1, max_length=MAX_DICTIONARIES)


class _Edit(Fields):
    name: _Name | None = None
    dictionaries: list[_Dictionary] = Field([], max_length=MAX_DICTIONARIES)


def routes(shared: Shared) -> APIRouter:
    router = APIRouter(responses=errors(404, 503, QUOTA_EXCEEDED))
    store, spec = shared.glossaries, shared.service.spec.store

    async def read(request: Request) -> tuple[str, dict[str, Any]]:
        # JSON spells a non-ASCII letter in up to three times its bytes.
        client, fields = await shared.read(request, 3 * spec.glossary_bytes)
        if not client:
            _refuse_other_sites(request)
        return owner_of(client), fields

    async def entries_of(*dictionaries: _Dictionary) -> dict[Pair, Entries]:
        found = {}
        for each in dictionaries:
            if (pair := each.pair) not in shared.languages.glossary_pairs:
                raise UserError(f"this server does not translate {pair[0]} to {pair[1]}")
            if pair in found:
                raise UserError(f"two dictionaries are from {pair[0]} to {pair[1]}")
            found[pair] = await asyncio.to_thread(parse_entries, each.entries, each.entries_format, pair)
        return found

    @router.get("/v2/glossary-language-pairs")
    async def language_pairs(request: Request) -> dict[str, Any]:
        """None if the server has no store, so that clients do without glossaries."""
        await shared.read(request)
        pairs = shared.languages.glossary_pairs if spec.path else []
        return {"supported_languages": [{"source_lang": each[0], "target_lang": each[1]} for each in pairs]}

    @router.post("/v2/glossaries", status_code=201, openapi_extra=_NewWithOnePair.as_body())
    async def create_v2(request: Request) -> dict[str, Any]:
        owner, fields = await read(request)
        asked = _NewWithOnePair.parse(fields)
        return _v2(*await store.add(owner, asked.name, await entries_of(asked)))

    @router.post("/v3/glossaries", status_code=201, openapi_extra=_New.as_body())
    async def create_v3(request: Request) -> dict[str, Any]:
        owner, fields = await read(request)
        asked = _New.parse(fields)
        return _v3(*await store.add(owner, asked.name, await entries_of(*asked.dictionaries)))

    @router.get("/v2/glossaries")
    async def list_v2(request: Request) -> dict[str, Any]:
        """Those with one language pair."""
        owner, _ = await read(request)
        return {
            "glossaries": [
                _v2(item, each) for item, each in await store.all(owner) if len(each.dictionaries) == 1
            ]
        }

    @router.get("/v3/glossaries")
    async def list_v3(request: Request) -> dict[str, Any]:
        owner, _ = await read(request)
        return {"glossaries": [_v3(item, each) for item, each in await store.all(owner)]}

    @router.get("/v2/glossaries/{glossary_id}")
    async def get_v2(request: Request, glossary_id: str) -> dict[str, Any]:
        owner, _ = await read(request)
        return _v2(glossary_id, await store.get(owner, glossary_id))

    @router.get("/v3/glossaries/{glossary_id}")
    async def get_v3(request: Request, glossary_id: str) -> dict[str, Any]:
        owner, _ = await read(request)
        return _v3(glossary_id, await store.get(owner, glossary_id))

    @router.get("/v2/glossaries/{glossary_id}/entries", response_class=Response)
    async def entries_v2(request: Request, glossary_id: str) -> Response:
        owner, _ = await read(request)
        entries = await store.entries(owner, glossary_id, _only(await store.get(owner, glossary_id)).pair)
        return Response(as_tsv(entries), media_type="text/tab-separated-values")

    @router.get("/v3/glossaries/{glossary_id}/entries")
    async def entries_v3(request: Request, glossary_id: str) -> dict[str, Any]:
        """Of the dictionary that `source_lang` and `target_lang` name."""
        owner, fields = await read(request)
        source, target = _Pair.parse(fields).pair
        entries = as_tsv(await store.entries(owner, glossary_id, (source, target)))
        dictionary = {
            "source_lang": source,
            "target_lang": target,
            "entries": entries,
            "entries_format": "tsv",
        }
        return {"dictionaries": [dictionary]}

    @router.patch("/v3/glossaries/{glossary_id}", openapi_extra=_Edit.as_body())
    async def edit(request: Request, glossary_id: str) -> dict[str, Any]:
        """Rename a glossary, or merge entries into it."""
        owner, fields = await read(request)
        asked = _Edit.parse(fields)
        changes = await entries_of(*asked.dictionaries)
        return _v3(glossary_id, await store.edit(owner, glossary_id, changes, name=asked.name, merge=True))

    @router.put("/v3/glossaries/{glossary_id}/dictionaries", openapi_extra=_Dictionary.as_body())
    async def replace_dictionary(request: Request, glossary_id: str) -> dict[str, Any]:
        owner, fields = await read(request)
        asked = _Dictionary.parse(fields)
        edited = await store.edit(owner, glossary_id, await entries_of(asked))
        return _about(edited.dictionary(asked.pair))

    @router.delete("/v3/glossaries/{glossary_id}/dictionaries", status_code=204)
    async def delete_dictionary(request: Request, glossary_id: str) -> None:
        """The one that `source_lang` and `target_lang` name."""
        owner, fields = await read(request)
        await store.edit(owner, glossary_id, {_Pair.parse(fields).pair: {}})

    @router.delete("/v2/glossaries/{glossary_id}", status_code=204)
    @router.delete("/v3/glossaries/{glossary_id}", status_code=204)
    async def delete(request: Request, glossary_id: str) -> None:
        owner, _ = await read(request)
        await store.delete(owner, glossary_id)

    return router


def _refuse_other_sites(request: Request) -> None:
    """With no key to ask for, keep out the sites that are open in a browser on this machine."""
    is_foreign = request.headers.get("sec-fetch-site") == "cross-site"
    if is_foreign or not is_loopback(request.url.hostname or ""):
        raise Refusal(
            403, "a server without API keys shares its glossaries only with this machine, as localhost"
        )


def _only(glossary: Stored) -> Dictionary:
    if len(glossary.dictionaries) != 1:
        raise UserError(f"this glossary has {len(glossary.dictionaries)} language pairs; use /v3/glossaries")
    return glossary.dictionaries[0]


def _about(dictionary: Dictionary) -> dict[str, Any]:
    return {
        "source_lang": dictionary.pair[0],
        "target_lang": dictionary.pair[1],
        "entry_count": dictionary.entries,
    }


def _head(item: str, glossary: Stored) -> dict[str, Any]:
    # The official client needs both the fraction and the zone.
    return {
        "glossary_id": item,
        "name": glossary.name,
        "creation_time": f"{glossary.created:%Y-%m-%dT%H:%M:%S.%f}Z",
    }


def _v2(item: str, glossary: Stored) -> dict[str, Any]:
    return _head(item, glossary) | _about(_only(glossary)) | {"ready": True}


def _v3(item: str, glossary: Stored) -> dict[str, Any]:
    return _head(item, glossary) | {"dictionaries": [_about(each) for each in glossary.dictionaries]}
