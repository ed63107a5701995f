"""Every answer that is not a success: its status, and one JSON shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from pydantic import Field
from starlette.responses import Response

from contextloop._errors import ContextLoopError, InvalidEvent, Unavailable

RETRY_AFTER_SECONDS = 1

_MEANINGS = {
    400: "The request is malformed.",
    401: "The token is missing or unknown.",
    403: "The token lacks the right, or the Host or Origin is not allowed.",
    404: "The gateway was started without this feature.",
    413: "The body is past the limit, as sent or once decompressed.",
    415: "The body's encoding is not gzip.",
    422: "A parameter or an event is invalid. Nothing was stored.",
    503: "Kafka is absent or the gateway is full. Try again after `Retry-After` seconds.",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_AFTER_SECONDS)}}


@dataclass
class Problem:
    """Why a request was refused."""

    error: Annotated[str, Field(description="What was found, what was expected and what to do next.")]
    event: Annotated[int | None, Field(description="The event at fault, counted from 1.")] = None
    field: Annotated[str | None, Field(description="The field or parameter at fault.")] = None


class Refusal(ContextLoopError):
    def __init__(
        self, status: int, error: str, *, event: int | None = None, field: str | None = None
    ) -> None:
        # An error may quote its input, and UTF-8 cannot hold a lone surrogate.
        super().__init__(error.encode(errors="replace").decode())
        self.status = status
        self.problem = Problem(str(self), event, field and field.encode(errors="replace").decode())

    @property
    def headers(self) -> dict[str, str] | None:
        return _HEADERS.get(self.status)

    def response(self) -> Response:
        body = msgspec.json.encode(self.problem)
        return Response(body, self.status, self.headers, "application/json")


def refusal_of(error: ContextLoopError) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Unavailable):
        return Refusal(503, str(error))
    return Refusal(422, str(error), field=error.field or None if isinstance(error, InvalidEvent) else None)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """These refusals, as a route's OpenAPI responses."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def invalid(detail: Mapping[str, Any]) -> Refusal:
    """The refusal for one of pydantic's error details."""
    field = ".".join(str(part)[:64] for part in detail["loc"] if part not in ("query", "path"))
    if detail["type"] == "json_invalid":
        return Refusal(400, detail["msg"])
    return Refusal(422, f"{field or 'the body'}: {detail['msg']}", field=field or None)
