"""Requests as other services' clients send them: JSON, a form or a query, with the key in any of them."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.types import Message

from manyway.errors import UserError, in_one_line
from manyway.spec.serving import Limits
from manyway.web.access import Access, Client
from manyway.web.v1 import read_body

_OTHER_FIELDS = 100
"""In a form, besides its texts."""

Strings = Annotated[
    list[str],
    Field(fail_fast=True),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


class Fields(BaseModel):
    """Clients send fields that mean nothing here, and blanks for those that they do not set."""

    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            name: given[name]
            for name, field in cls.model_fields.items()
            if name in given and (field.is_required() or given[name] not in ("", None))
        }

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UserError(in_one_line(error)) from None

    @classmethod
    def as_body(cls, media_type: str = "application/json") -> dict[str, Any]:
        """For a route's `openapi_extra`."""
        schema = cls.model_json_schema()
        definitions = schema.pop("$defs", {})
        for field in schema["properties"].values():
            if reference := field.get("items", {}).get("$ref"):
                field["items"] = definitions[reference.rpartition("/")[2]]
        return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


@dataclass(frozen=True)
class Reader:
    access: Access
    limits: Limits
    key_field: str
    """Where the key is, if not in the Authorization header."""

    async def __call__(self, request: Request, file_bytes: int = 0) -> tuple[Client | None, dict[str, Any]]:
        """Who asks, and the fields. Only a request with a valid key in its header gets room for a file."""
        key = request.headers.get("authorization", "").partition(" ")[2].strip()
        if key or not self.access.has_keys:
            return self.access.admit(key), await self._read(request, file_bytes)
        fields = await self._read(request, 0)
        return self.access.admit(str(fields.get(self.key_field, ""))), fields

    async def _read(self, request: Request, file_bytes: int) -> dict[str, Any]:
        body = await read_body(request, self.limits.body_bytes + file_bytes)
        query = self._form(request.scope["query_string"])
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            return query | await self._multipart(request, body)
        body = body.removeprefix(codecs.BOM_UTF8)
        # `curl -d` labels JSON as a form, so the label is not asked.
        if not body.lstrip().startswith(b"{"):
            return query | self._form(body)
        try:
            return query | from_json(body)
        except ValueError as error:
            raise UserError(f"the body is not valid JSON: {error}") from None

    def _form(self, encoded: bytes) -> dict[str, Any]:
        most = self.limits.texts + _OTHER_FIELDS
        try:
            pairs = parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=most)
        except UnicodeDecodeError:
            raise UserError("the form is not encoded as UTF-8") from None
        except ValueError:
            raise UserError(f"the form is over the limit of {self.limits.texts} texts") from None
        return _grouped(pairs)

    async def _multipart(self, request: Request, body: bytes) -> dict[str, Any]:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        most = self.limits.texts + _OTHER_FIELDS
        parsing = Request(request.scope, replay).form(max_files=1, max_fields=most, max_part_size=len(body))
        async with parsing as form:
            pairs = [
                (name, File(part.filename or "", await part.read()) if isinstance(part, UploadFile) else part)
                for name, part in form.multi_items()
            ]
        return _grouped(pairs)


def _grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that is repeated holds a list."""
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: found if found[1:] else found[0] for name, found in values.items()}
