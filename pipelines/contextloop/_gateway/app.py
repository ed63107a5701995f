"""Everything that the gateway serves, as one ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from contextloop._events.types import Event
from contextloop._gateway import (
    advice_routes,
    client_routes,
    hook_routes,
    impact_routes,
    read_routes,
    streams,
    write_routes,
)
from contextloop._gateway.access import Right
from contextloop._gateway.console import list_routes
from contextloop._gateway.console import routes as console_routes
from contextloop._gateway.event_schema import event_schemas
from contextloop._gateway.gate import Gate, right_of
from contextloop._gateway.mcp_server import Call, mcp_server
from contextloop._gateway.refusals import Refusal, invalid
from contextloop._gateway.services import Services, services

# Threads mostly wait, for Kafka or for recall's index, so the default of four more than the cores is too few.
_THREADS = 32
_STATIC = Path(__file__).with_name("static")
_PAGE = (_STATIC / "index.html").read_bytes()

_basics = APIRouter(include_in_schema=False)


@_basics.get("/")
async def page(request: Request) -> Response:
    """The console holds no data. With no token it asks for one, which it then sends to the other routes."""
    if right_of(request) == Right.NONE:
        return HTMLResponse(_PAGE, 401, {"WWW-Authenticate": "Bearer"})
    return HTMLResponse(_PAGE)


@_basics.get("/healthz")
async def healthz() -> Response:
    """The event loop turns. Whether Kafka answers is not asked: a restart would not repair that."""
    return PlainTextResponse("ok\n")


@_basics.get("/readyz")
async def readyz(request: Request) -> Response:
    """Stale context is still served, so a replica stays ready through an outage."""
    if services(request).subscriptions.closed or not services(request).backend.mirror.loaded:
        raise Refusal(503, "the gateway is loading or stopping")
    return PlainTextResponse("ok\n")


@_basics.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class _Gateway(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """It asks only for the credentials that this gateway checks."""
        document, access = super().openapi(), self.state.services.access
        document["components"]["schemas"] |= event_schemas()
        document["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"},
            "signature": {"type": "apiKey", "in": "header", "name": "X-Hub-Signature-256"},
        }
        if access.has_tokens:
            document["security"] = [{"token": []}]
        if access.github_secret:
            document["paths"]["/v1/github"]["post"]["security"] = [{"signature": []}]
        return document


def create_app(given: Services) -> FastAPI:
    backend = given.backend

    async def store(event: Event, call: Call) -> None:
        right = right_of(cast(Request, call.request_context.request))
        right.require(Right.WRITE)
        await backend.store(backend.validate([event], right), "/mcp")

    mcp = mcp_server(backend.client, store, with_recall=given.recall)
    # With no sessions, any replica can take any request. The gate has checked the Host and the Origin.
    mcp_app = mcp.streamable_http_app(
        json_response=True,
        stateless_http=True,
        max_request_body_size=given.max_body,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        async with mcp.session_manager.run():
            pushing = asyncio.create_task(given.subscriptions.run())
            yield
            pushing.cancel()

    app = _Gateway(
        title="contextloop",
        version=version("contextloop"),
        summary="Live context for AI agents.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            HTTPException: _no_route,
            RequestValidationError: _bad_parameter,
            WebSocketRequestValidationError: _bad_parameter,
        },
    )
    app.state.services = given
    for routes in (
        read_routes,
        impact_routes,
        client_routes,
        write_routes,
        advice_routes,
        hook_routes,
        streams,
        console_routes,
        list_routes,
    ):
        app.include_router(routes.router)
    app.include_router(_basics)
    app.add_route("/mcp", mcp_app, ["POST"], include_in_schema=False)  # type: ignore[arg-type]
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(Gate, given.access)
    if given.access.origins:
        app.add_middleware(CORSMiddleware, given.access.origins, ["GET", "POST"], ["*"])
    return app


async def _no_route(request: Request, error: HTTPException) -> Response:
    reason = (
        f"{request.method} {request.scope['path'][:100]!r}: {error.detail}; /openapi.json lists the routes"
    )
    response = Refusal(error.status_code, reason).response()
    response.headers.update(error.headers or {})
    return response


async def _bad_parameter(_: Request, error: RequestValidationError) -> Response:
    raise invalid(error.errors()[0])
