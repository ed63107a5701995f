"""What a route is given, and the parameters that routes share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Query
from pydantic import AfterValidator, BaseModel, ValidationError, WithJsonSchema
from pydantic_core import PydanticCustomError
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from contextloop._errors import InvalidEvent
from contextloop._events.validation import check_subject
from contextloop._gateway.access import Access
from contextloop._gateway.backend import Backend
from contextloop._gateway.bodies import read_body
from contextloop._gateway.event_schema import SUBJECT
from contextloop._gateway.refusals import invalid
from contextloop._gateway.subscriptions import Subscriptions

Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result")

_INLINE_EVENTS = 200

MAX_BUDGET = 100_000
Budget = Annotated[int, Query(ge=1, le=MAX_BUDGET, description="The most tokens of text.")]
Limit = Annotated[int, Query(ge=1, le=1_000, description="The most items to list.")]


def _valid_subject(subject: str) -> str:
    try:
        check_subject(subject)
    except InvalidEvent as error:
        raise PydanticCustomError("subject", "{reason}", {"reason": error.reason}) from None
    return subject


Subject = Annotated[str, AfterValidator(_valid_subject), WithJsonSchema(SUBJECT)]


@dataclass(frozen=True)
class Services:
    backend: Backend
    subscriptions: Subscriptions
    access: Access
    max_body: int
    recall: bool
    max_traces: int | None = None


def services(connection: HTTPConnection) -> Services:
    found: Services = connection.app.state.services
    return found


async def body_of(request: Request) -> bytes:
    return await read_body(request, services(request).max_body)


async def model_in(request: Request, model: type[Model]) -> Model:
    """The JSON body, whatever its declared type: `curl -d` calls it a form."""
    try:
        return model.model_validate_json((await body_of(request)).removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise invalid(error.errors()[0]) from None


def takes(schemas: type[BaseModel] | dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI request body of a route that reads its own: a model, or schemas by media type."""
    if not isinstance(schemas, dict):
        schemas = {"application/json": schemas.model_json_schema()}
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


async def off_loop(work: Callable[[], Result], events: int) -> Result:
    """Do work that is about the size of so many events, in a thread if other requests would notice it."""
    return work() if events <= _INLINE_EVENTS else await asyncio.to_thread(work)


def json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
