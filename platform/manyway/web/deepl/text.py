"""/v2/translate, and what a client asks before it: languages and usage."""

import re
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from manyway.errors import UserError
from manyway.web.deepl.languages import FORMALITY_TAGS
from manyway.web.deepl.shared import Shared, errors
from manyway.web.fields import Fields, Strings
from manyway.web.service import Service
from manyway.web.store.shelf import owner_of
from manyway.web.texts import Markup, translate_texts

MAX_GLOSSARIES = 5
NO_QUOTA = 10**12
"""Clients take a missing limit for an error, and a limit of 0 for a quota that is used up."""

_MAX_ID = 64
_LONE_BREAK = re.compile(r"(?<=\S)[ \t]*\r?\n[ \t]*(?=\S)")

_Names = Annotated[
    Strings, AfterValidator(lambda given: [name for each in given for name in each.replace(",", " ").split()])
]
"""A list, or one string with commas."""


class Wish(Fields):
    """What a text and a document have in common."""

    target_lang: str = Field(max_length=_MAX_ID)
    source_lang: str | None = Field(None, max_length=_MAX_ID)
    """Default: detected."""
    glossary_id: str | None = Field(None, max_length=_MAX_ID)
    glossary_ids: _Names = Field([], max_length=MAX_GLOSSARIES)
    formality: Literal["default", "more", "less", "prefer_more", "prefer_less"] = "default"
    """For a model with the sentence tags `formal` and `informal`. With any other, `prefer_` has no effect."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_cannot_be_honoured(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name in ("style_id", "custom_instructions", "translation_memory_id"):
            if given.get(name):
                raise ValueError(f"{name} is not supported")
        return given

    def tags(self, service: Service) -> tuple[str, ...]:
        tag = FORMALITY_TAGS.get(self.formality.removeprefix("prefer_"))
        if tag and tag in service.tags_for(self.target_lang):
            return (tag,)
        if self.formality in FORMALITY_TAGS:
            hint = f"leave formality out, or send prefer_{self.formality}"
            raise UserError(f"the model for this target_lang has no sentence tag {tag!r}; {hint}")
        return ()

    @property
    def glossaries(self) -> list[str]:
        return [*self.glossary_ids, self.glossary_id] if self.glossary_id else self.glossary_ids

    @property
    def source(self) -> str | None:
        return None if (self.source_lang or "").lower() == "auto" else self.source_lang


class TextWish(Wish):
    text: Strings
    tag_handling: Literal["xml", "html"] | None = None
    ignore_tags: _Names = []
    splitting_tags: _Names = []
    non_splitting_tags: _Names = []
    outline_detection: bool = True
    split_sentences: Annotated[Literal["0", "1", "nonewlines"], BeforeValidator(str)] | None = None
    """Default: nonewlines for HTML, else 1."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.text:
            raise ValueError("text: give at least one")
        return self

    @property
    def keeps_lines(self) -> bool:
        return self.split_sentences == "1" or (self.split_sentences is None and self.tag_handling != "html")

    @property
    def markup(self) -> Markup | None:
        rules = self.ignore_tags, self.splitting_tags, self.non_splitting_tags, self.outline_detection
        return Markup(self.tag_handling, self.keeps_lines, *rules) if self.tag_handling else None


class _LanguagesWish(Fields):
    type: Literal["source", "target"] = "source"


def routes(shared: Shared) -> APIRouter:
    router = APIRouter(prefix="/v2")

    @router.post("/translate", responses=errors(404, 503, 504), openapi_extra=TextWish.as_body())
    async def translate(request: Request) -> Response:
        """Translate texts, which may be HTML or XML, into one language."""
        client, fields = await shared.read(request)
        asked = TextWish.parse(fields)
        is_unwrapped = not asked.keeps_lines and not asked.markup
        (results,) = await translate_texts(
            shared.service,
            client,
            [_LONE_BREAK.sub(" ", text) for text in asked.text] if is_unwrapped else asked.text,
            [asked.target_lang],
            asked.source,
            markup=asked.markup,
            glossaries=asked.glossaries,
            split=asked.split_sentences != "0",
            tags=asked.tags(shared.service),
        )
        shared.usage.add(owner_of(client), sum(map(len, asked.text)))
        shared.service.metrics.count_request(200)
        translations = [
            {
                "text": result.text,
                "detected_source_language": shared.languages.source_code(result.source or result.target),
                "billed_characters": len(text),
                "route": result.route,
                "warnings": result.warnings,
            }
            for text, result in zip(asked.text, results, strict=True)
        ]
        return JSONResponse({"translations": translations})

    @router.post("/languages", include_in_schema=False)
    @router.get("/languages", responses=errors())
    async def languages(request: Request) -> Response:
        """The source languages or, with `type=target`, the targets."""
        _, fields = await shared.read(request)
        wants_targets = _LanguagesWish.parse(fields).type == "target"
        return JSONResponse(shared.languages.targets if wants_targets else shared.languages.sources)

    @router.post("/usage", include_in_schema=False)
    @router.get("/usage", responses=errors(503))
    async def usage(request: Request) -> dict[str, int]:
        """The characters that this key has had translated through /v2 this month."""
        client, _ = await shared.read(request)
        return {"character_count": await shared.usage.total(owner_of(client)), "character_limit": NO_QUOTA}

    return router
