"""/v2/document: upload a file, ask how far it is, and download its translation once."""

from pathlib import PurePath
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from pydantic import Field, InstanceOf, WithJsonSchema
from starlette.background import BackgroundTask

from manyway.errors import UserError
from manyway.translate.documents import SUFFIXES, is_document
from manyway.web.deepl.shared import Shared, errors
from manyway.web.deepl.text import Wish
from manyway.web.deepl.worker import Worker
from manyway.web.fields import Fields, File
from manyway.web.refusals import Refusal
from manyway.web.service import Service
from manyway.web.store.documents import RESULT, Order
from manyway.web.store.shelf import QUOTA_EXCEEDED, owner_of

PATIENCE_SECONDS = 2
"""An upload is answered when its translation is done, or after this long: the official client sleeps for 5 s
whenever it finds a document unfinished."""
MAX_NAME = 255


class _FileWish(Wish):
    file: Annotated[InstanceOf[File], WithJsonSchema({"type": "string", "format": "binary"})]
    filename: str | None = None
    """Its suffix tells the format. Default: the file's own name."""
    output_format: str | None = None
    """Only the file's own."""
    encoding: str | None = Field(None, max_length=40)
    """Of a text file that is not Unicode and does not say."""

    def order(self, service: Service) -> Order:
        name = PurePath((self.filename or self.file.name).replace("\\", "/")).name[-MAX_NAME:]
        if not is_document(name):
            raise UserError(f"the file's name must end in one of {', '.join(sorted(SUFFIXES))}")
        if self.output_format and not name.lower().endswith(f".{self.output_format.lower()}"):
            raise UserError("output_format: a file comes back in its own format")
        return Order(
            name=name,
            source=self.source,
            target=self.target_lang,
            glossaries=self.glossaries,
            encoding=self.encoding,
            tags=self.tags(service),
        )


class _Key(Fields):
    document_key: str


def routes(shared: Shared, worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/v2/document", responses=errors(404, 503, QUOTA_EXCEEDED))
    store = shared.documents

    @router.post("", openapi_extra=_FileWish.as_body("multipart/form-data"))
    async def upload(request: Request) -> dict[str, str]:
        """Start to translate a file."""
        client, fields = await shared.read(request, store.spec.document_bytes)
        asked, owner = _FileWish.parse(fields), owner_of(client)
        if len(asked.file.content) > store.spec.document_bytes:
            raise UserError(f"the file is over the limit of {store.spec.document_bytes} bytes")
        item, key, state = await store.add(owner, asked.order(shared.service), asked.file.content)
        await worker.start(client, item, state, wait=PATIENCE_SECONDS)
        if state.error:
            await store.shelf.remove(owner, item)
            raise UserError(state.error)
        shared.service.metrics.count_request(200)
        return {"document_id": item, "document_key": key}

    @router.post("/{document_id}", openapi_extra=_Key.as_body())
    async def status(request: Request, document_id: str) -> dict[str, Any]:
        """If the gateway that worked on the document is gone, the one that is asked takes over."""
        client, fields = await shared.read(request)
        state = await store.get(owner_of(client), document_id, _Key.parse(fields).document_key)
        await worker.adopt_if_abandoned(client, document_id, state)
        answer = {"document_id": document_id, "status": state.status, "progress": state.progress}
        if state.error:
            return answer | {"error_message": state.error}
        if state.outcome:
            about = state.outcome.model_dump(include={"source", "route", "via", "warnings"})
            return answer | about | {"billed_characters": state.outcome.characters}
        return answer

    @router.post("/{document_id}/result", response_class=Response, openapi_extra=_Key.as_body())
    async def download(request: Request, document_id: str) -> Response:
        """The translated file, which is then deleted."""
        client, fields = await shared.read(request)
        owner = owner_of(client)
        state = await store.get(owner, document_id, _Key.parse(fields).document_key)
        await worker.adopt_if_abandoned(client, document_id, state)
        if state.error:
            raise UserError(state.error)
        if not state.outcome:
            raise Refusal(503, "the document is not translated yet", retry_after=1)
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(state.order.name, safe='')}",
            "Content-Security-Policy": "sandbox",
        }
        return Response(
            await store.shelf.read_file(owner, document_id, RESULT),
            headers=headers,
            media_type=state.outcome.media_type,
            background=BackgroundTask(store.shelf.remove, owner, document_id),
        )

    return router
