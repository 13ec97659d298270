"""The LibreTranslate API: /translate, /detect and /languages."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from manyway.spec.serving import MAX_BEAM
from manyway.text.detect import probabilities
from manyway.translate.result import Translation
from manyway.web.access import Access
from manyway.web.deepl.languages import name_of
from manyway.web.fields import Fields, Reader, Strings
from manyway.web.service import Service
from manyway.web.texts import Markup, translate_texts
from manyway.web.v1 import errors

PATHS = ("/translate", "/detect", "/languages")

_CODES = {"pt-BR": "pb", "zh-Hans": "zh", "zh-Hant": "zt"}
_CANDIDATES = 3


class _Translate(Fields):
    q: Strings
    target: str
    source: str = "auto"
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0)
    """At most 7 are given."""


class _Detect(Fields):
    q: str = Field(min_length=1)


def routes(service: Service, access: Access) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"])
    read = Reader(access, service.spec.limits, "api_key")
    known = service.router
    listing = [
        {"code": _code(tag), "name": name_of(tag), "targets": list(map(_code, known.targets_of(tag)))}
        for tag in known.languages
    ]

    @router.post(
        "/translate", responses=errors(400, 403, 408, 429, 503, 504), openapi_extra=_Translate.as_body()
    )
    async def translate(request: Request) -> Response:
        """Each field of the answer is a list if `q` is."""
        client, fields = await read(request)
        asked = _Translate.parse(fields)
        source = None if asked.source.lower() == "auto" else asked.source
        (results,) = await translate_texts(
            service,
            client,
            asked.q,
            [asked.target],
            source,
            markup=Markup("html") if asked.format == "html" else None,
            n_best=min(asked.alternatives + 1, MAX_BEAM),
        )
        answer: dict[str, list[Any]] = {"translatedText": [result.text for result in results]}
        if source is None:
            answer["detectedLanguage"] = [_detected(r.source or r.target, r.confidence or 0) for r in results]
        if asked.alternatives:
            answer["alternatives"] = [_alternatives(result) for result in results]
        service.metrics.count_request(200)
        is_list = isinstance(fields["q"], list)
        return JSONResponse(answer if is_list else {name: values[0] for name, values in answer.items()})

    @router.post("/detect", responses=errors(400, 403, 408, 429), openapi_extra=_Detect.as_body())
    async def detect(request: Request) -> Response:
        """The likeliest of the model's languages, best first."""
        _, fields = await read(request)
        chances = probabilities(service.detector.evidence(_Detect.parse(fields).q))
        ranked = (-chances).argsort(kind="stable")[:_CANDIDATES]
        best, *others = (_detected(service.detector.languages[index], chances[index]) for index in ranked)
        return JSONResponse([best, *(other for other in others if other["confidence"])])

    @router.get("/languages", openapi_extra={"security": []})
    async def languages() -> Response:
        """Needs no key: Weblate sends none for this."""
        return JSONResponse(listing)

    return router


def _code(tag: str) -> str:
    return _CODES.get(tag, tag)


def _detected(tag: str, probability: float) -> dict[str, Any]:
    return {"language": _code(tag), "confidence": float(round(100 * probability))}


def _alternatives(result: Translation) -> list[str]:
    return list(dict.fromkeys(other.text for other in result.alternatives if other.text != result.text))
