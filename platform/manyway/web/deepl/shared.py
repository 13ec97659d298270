"""What the DeepL routes have in common."""

from typing import Any

from pydantic import BaseModel

from manyway.web.access import Access
from manyway.web.deepl.languages import Languages
from manyway.web.fields import Reader
from manyway.web.service import Service
from manyway.web.store.documents import Documents
from manyway.web.store.usage import Usage
from manyway.web.texts import glossaries_of


class Shared:
    def __init__(self, service: Service, access: Access) -> None:
        self.service = service
        self.read = Reader(access, service.spec.limits, "auth_key")
        self.languages = Languages(service)
        self.glossaries = glossaries_of(service)
        self.documents = Documents(service.spec.store)
        self.usage = Usage(service.spec.store.path)


class DeeplError(BaseModel):
    message: str


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Besides those of every route."""
    return {status: {"model": DeeplError} for status in (400, 403, 408, 429, *statuses)}
