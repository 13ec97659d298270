"""The HTTP application: the APIs, health, metrics, and errors as JSON."""

from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from manyway.errors import UserError
from manyway.web import compatible, v1
from manyway.web.access import Access
from manyway.web.refusals import Refusal
from manyway.web.service import Service

_EXPECTED = (Refusal, HTTPException, UserError, ClientDisconnect)


class _App(FastAPI):
    """`POST /v1/translate` goes past FastAPI's routers and middleware, a fifth of a gateway's work."""

    translate: Callable[[Request], Awaitable[Response]]
    refuse: Callable[[Request, Exception], Awaitable[Response]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("POST", "/v1/translate"):
            return await super().__call__(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await self.translate(request)
        except Exception as error:
            await (await self.refuse(request, error))(scope, receive, send)
            if not isinstance(error, _EXPECTED):
                raise  # for the server's log
        else:
            await response(scope, receive, send)


def create_app(service: Service, access: Access) -> FastAPI:
    # FastAPI's documentation pages load scripts from other sites, so only /openapi.json is served.
    app = _App(title="manyway", version="1", docs_url=None, redoc_url=None)
    app.include_router(v1.routes(service, access))
    app.include_router(compatible.routes(service, access))

    @app.get("/healthz", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """200 while the gateway runs."""
        return {"status": "ok"}

    @app.get("/readyz", responses=v1.errors(503), openapi_extra={"security": []})
    async def readiness() -> dict[str, str]:
        """200 when every pool that may not scale to zero has a live replica."""
        await service.check_ready()
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response, responses=v1.errors(401, 429))
    async def metrics(request: Request) -> Response:
        """The metrics of all gateways and pools, in Prometheus's text format."""
        v1.admit(access, request)
        return Response(await service.metrics_page(), media_type=CONTENT_TYPE_LATEST)

    async def refuse(request: Request, error: Exception) -> Response:
        match error:
            case Refusal():
                status, message, headers = error.status, str(error), error.headers
            case HTTPException():
                status, message, headers = error.status_code, error.detail, dict(error.headers or {})
            case UserError():
                status, message, headers = 400, str(error), {}
            case ClientDisconnect():
                status, message, headers = 499, "the client hung up", {}
            case _:
                status, message, headers = 500, "internal error; see the service's log", {}
        status, body = compatible.error(request.scope["path"], status, message)
        if request.method == "POST":
            service.metrics.count_request(status)
        return JSONResponse(body, status, headers)

    app.translate, app.refuse = partial(v1.answer, service, access), refuse
    for kind in (*_EXPECTED, Exception):
        app.add_exception_handler(kind, refuse)

    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}] if access.has_keys else []
    return app
