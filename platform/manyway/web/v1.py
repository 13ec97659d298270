"""manyway's own HTTP API, under /v1."""

import asyncio
import codecs
from functools import cache
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, ValidationError

from manyway.errors import UserError, in_one_line
from manyway.spec.serving import MAX_BEAM
from manyway.translate.options import MAX_TAGS, RoutePolicy
from manyway.translate.result import RouteName
from manyway.web.access import Access, Client
from manyway.web.refusals import Refusal
from manyway.web.service import Service
from manyway.web.texts import Markup, translate_texts

MAX_TARGETS = 256
_BODY_SECONDS = 30

_Strings = Annotated[
    list[str],
    Field(fail_fast=True),
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=list[str] | str
    ),
]
_Text = Annotated[
    Annotated[str, Tag("string")] | Annotated[dict[str, str], Tag("sources"), Field(fail_fast=True)],
    Discriminator(lambda value: "sources" if isinstance(value, dict) else "string"),
]
_Texts = Annotated[
    list[_Text],
    Field(fail_fast=True),
    BeforeValidator(
        lambda value: [value] if isinstance(value, str | dict) else value,
        json_schema_input_type=list[str | dict[str, str]] | str | dict[str, str],
    ),
]


class TranslateRequest(BaseModel):
    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_extra={"examples": [{"text": ["A dog runs."], "target": "de"}]},
    )

    text: _Texts
    """One text or several. An object holds one text in several languages, each under its tag."""
    target: _Strings
    """One language or several."""
    source: str | None = None
    """Default: detected for each sentence. Of a text in several languages, it names the one that leads."""
    beam: int | None = Field(None, ge=1, le=MAX_BEAM)
    route: RoutePolicy | None = None
    via: str | None = None
    """The pivot language."""
    alternatives: int = Field(0, ge=0, lt=MAX_BEAM)
    """How many further translations to give of each text, at most."""
    tags: _Strings = Field([], max_length=MAX_TAGS)
    """Sentence tags that the model was trained with. /v1/languages lists them."""
    align: bool = False
    """Give the links between words, and warn of source words that were left out."""
    markup: Literal["html", "xml"] | None = None
    """The texts are fragments in this markup, and so are their translations."""
    glossary_id: str | None = None
    """Of a glossary stored through /v2/glossaries."""
    timeout: float | None = Field(None, gt=0)
    """Seconds after which the answer is 504 and the work is dropped."""


class Alternative(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    text: str
    score: float


class Link(BaseModel):
    """A word of the text, and one that came from it. Spans count code points, and exclude their end."""

    model_config = ConfigDict(from_attributes=True)

    source: str
    target: str
    source_span: tuple[int, int]
    target_span: tuple[int, int]


class Translated(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)

    text: str
    source: str | None
    """Null if it was not given and the text has no letters."""
    target: str
    route: RouteName
    """`kept`: nothing in the text needed translating."""
    via: str | None
    warnings: list[str]
    score: float
    confidence: float | None
    """Of the detected source language; null if it was given."""
    alternatives: list[Alternative]
    alignment: list[Link] | None
    """Null without `align`."""


class Translations(BaseModel):
    translations: list[Translated] = Field(description="Every text in the first target, then in the next")


class MeasuredRoute(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    route: RouteName
    """What `route: auto` takes."""
    via: str
    direct: float
    pivot: float
    """The dev set's chrF in one hop, and through `via`."""


class Languages(BaseModel):
    directions: dict[str, list[str]] = Field(description="The targets of each source")
    tags: dict[str, list[str]] = Field(description="The sentence tags of each target that has any")
    routes: dict[str, MeasuredRoute] = Field(description="Untrained directions that the models measured")


class Error(BaseModel):
    error: str


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error} for status in statuses}


def admit(access: Access, request: Request) -> Client | None:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return access.admit(key.strip() if scheme.lower() == "bearer" else None)


def routes(service: Service, access: Access) -> APIRouter:
    router = APIRouter(prefix="/v1")
    schema = TranslateRequest.model_json_schema()
    body = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}

    # The body is read here and not by FastAPI: only after the key is checked, and only up to the limit.
    @router.post(
        "/translate",
        response_model=Translations,
        responses=errors(400, 401, 404, 408, 429, 503, 504),
        openapi_extra=body,
    )
    async def translate(request: Request) -> Response:
        """Translate texts, which may hold many sentences and lines, into one language or several."""
        return await answer(service, access, request)

    offer = cache(lambda: _offer(service).model_dump_json())

    @router.get("/languages", response_model=Languages, responses=errors(401, 429))
    async def languages(request: Request) -> Response:
        """The directions and the tags that can be asked for."""
        admit(access, request)
        return Response(offer(), media_type="application/json")

    return router


def _offer(service: Service) -> Languages:
    router, measured = service.router, {}
    directions = {source: list(router.targets_of(source)) for source in router.sources}
    for source, targets in directions.items():
        for target in targets:
            model, name = router.model_for(source, target), f"{source}:{target}"
            if found := model and model.routes.get(name):
                via = service.spec.via and router.resolve(service.spec.via)
                route = (router.find(source, target, "auto", via) or router.route(source, target)).name
                measured[name] = MeasuredRoute(
                    route=route, via=found.via, direct=found.direct, pivot=found.pivot
                )
    tags = {target: known for target in router.languages if (known := service.tags_for(target))}
    return Languages(directions=directions, tags=tags, routes=measured)


async def answer(service: Service, access: Access, request: Request) -> Response:
    client = admit(access, request)
    asked = _parse(await read_body(request, service.spec.limits.body_bytes))
    results = await translate_texts(
        service,
        client,
        asked.text,
        asked.target,
        asked.source,
        asked.timeout,
        markup=Markup(asked.markup) if asked.markup else None,
        glossaries=[asked.glossary_id] if asked.glossary_id else [],
        n_best=asked.alternatives + 1,
        tags=tuple(asked.tags),
        align=asked.align,
        **asked.model_dump(include={"beam", "route", "via"}, exclude_none=True),
    )
    translations = Translations.model_validate({"translations": [each for row in results for each in row]})
    service.metrics.count_request(200)
    return Response(translations.model_dump_json(), media_type="application/json")


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise UserError(f"the request is over the limit of {limit} bytes")
    except TimeoutError:
        raise Refusal(408, f"the request did not arrive within {_BODY_SECONDS} s") from None
    return bytes(body)


def _parse(body: bytes) -> TranslateRequest:
    try:
        asked = TranslateRequest.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise UserError(in_one_line(error, whole="body")) from None
    if not 1 <= len(asked.target) <= MAX_TARGETS:
        raise UserError(f"target: give 1 to {MAX_TARGETS} languages")
    return asked
