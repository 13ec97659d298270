"""The web page at `/`: static files that call the service's own APIs."""

from importlib import resources
from pathlib import PurePath
from string import Template

from fastapi import APIRouter, Response

from manyway.translate.documents import SUFFIXES
from manyway.web.refusals import Refusal

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # No inline script runs, and nothing is loaded from another site or sent to one.
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def routes() -> APIRouter:
    """These need no key: the page asks for one."""
    router = APIRouter(include_in_schema=False)
    folder = resources.files(__name__) / "static"
    files = {file.name: file.read_text("utf-8") for file in folder.iterdir()}
    files["index.html"] = Template(files["index.html"]).substitute(suffixes=", ".join(sorted(SUFFIXES)))

    @router.get("/page/{name}")
    async def asset(name: str) -> Response:
        if name not in files:
            raise Refusal(404, "Not Found")
        return Response(files[name], headers=_HEADERS, media_type=_MEDIA_TYPES[PurePath(name).suffix])

    @router.get("/")
    async def index() -> Response:
        return await asset("index.html")

    return router
