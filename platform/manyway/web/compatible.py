"""What the service offers besides /v1: other services' APIs, and the web page."""

from fastapi import APIRouter

from manyway.web import libretranslate, page
from manyway.web.access import Access
from manyway.web.deepl import api as deepl
from manyway.web.service import Service


def routes(service: Service, access: Access) -> APIRouter:
    router = APIRouter()
    for part in deepl.routes(service, access), libretranslate.routes(service, access), page.routes():
        router.include_router(part)
    return router


def error(path: str, status: int, message: str) -> tuple[int, dict[str, str]]:
    """The status and body of a refusal, as the clients of `path` expect them."""
    is_deepl = path.startswith(deepl.PREFIXES)
    if status == 401 and (is_deepl or path in libretranslate.PATHS):
        status = 403
    return status, {"message" if is_deepl else "error": message}
