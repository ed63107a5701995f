"""The routes that take events in. Each answers only once Kafka has stored them."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, WithJsonSchema

from contextloop._events import limits
from contextloop._events.types import Event, Forget
from contextloop._gateway import otlp_replies, reports
from contextloop._gateway import source_schemas as formats
from contextloop._gateway.access import Right
from contextloop._gateway.backend import stored_report
from contextloop._gateway.bodies import check_count, events_in, read_body
from contextloop._gateway.event_schema import EVENT, SUBJECT
from contextloop._gateway.gate import needs, right_of
from contextloop._gateway.otlp_size import check_size
from contextloop._gateway.refusals import Refusal, documented
from contextloop._gateway.services import (
    Subject,
    body_of,
    json_response,
    model_in,
    off_loop,
    services,
    takes,
)
from contextloop._sources import otlp
from contextloop._sources.alertmanager import from_alertmanager
from contextloop._sources.cloudevents import from_cloudevents
from contextloop._sources.github import from_github, signature_matches

router = APIRouter(prefix="/v1", tags=["write"], responses=documented(400, 401, 403, 413, 415, 422, 503))

Wait = Annotated[bool, Query(description="Answer only once the events are in all three memories.")]
Labels = Annotated[
    str, Query(description="The labels that name an alert's subject and then what it is about, with commas.")
]

_EVENT_BYTES = 100
_WRITE = [Depends(needs(Right.WRITE))]


class Forgetting(BaseModel):
    subject: Annotated[Subject, WithJsonSchema(SUBJECT | {"not": {"pattern": r"\*$"}})]


async def ingest(request: Request, read: Callable[[bytes], list[Event]], right: Right) -> reports.Stored:
    """Store the events that `read` finds in the body."""
    backend, body = services(request).backend, await body_of(request)
    events = await off_loop(lambda: backend.validate(read(body), right), len(body) // _EVENT_BYTES)
    return stored_report(events, await backend.store(events, request.scope["route"].path_format))


async def _stored(request: Request, report: reports.Stored, wait: bool) -> Response:
    if wait:
        await services(request).backend.wait_until_processed()
    return json_response(report)


@router.post(
    "/events",
    response_model=reports.Stored,
    dependencies=_WRITE,
    openapi_extra=takes(
        {
            "application/json": {"oneOf": [EVENT, {"type": "array", "items": EVENT}]},
            "application/x-ndjson": {"type": "string", "description": "One event on each line."},
        }
    ),
)
async def emit(request: Request, wait: Wait = False) -> Response:
    """Store one event, an array of events, or JSON Lines. If one is invalid, none is stored."""
    return await _stored(request, await ingest(request, events_in, right_of(request)), wait)


@router.post(
    "/forget",
    response_model=reports.Stored,
    dependencies=[Depends(needs(Right.ADMIN))],
    openapi_extra=takes(Forgetting),
)
async def forget(request: Request, wait: Wait = False) -> Response:
    """Erase a subject, the subjects that it owns, and its entries elsewhere. Needs the admin right."""
    backend, subject = services(request).backend, (await model_in(request, Forgetting)).subject
    if subject.endswith("*"):
        raise Refusal(422, "subject: takes one subject, not a pattern", field="subject")
    events = backend.validate([Event("forget", subject, Forget())], Right.ADMIN)
    return await _stored(request, stored_report(events, await backend.store(events, "/v1/forget")), wait)


@router.post(
    "/traces",
    dependencies=_WRITE,
    responses=otlp_replies.RESPONSES,
    openapi_extra=takes(formats.TRACES),
)
async def traces(request: Request) -> Response:
    """OTLP/HTTP. Tool and agent spans become events; a span that cannot be read costs only itself."""
    backend, protobuf = services(request).backend, otlp_replies.is_protobuf(request.headers)
    limit = services(request).max_traces or services(request).max_body
    body = await read_body(request, limit, is_json=not protobuf)
    if protobuf:
        await off_loop(partial(check_size, body), len(body) // _EVENT_BYTES)
    read = partial(otlp.from_otlp, body, protobuf=protobuf)
    validate = partial(otlp.validated, read, backend.client._validator.validate)
    events, odd = await off_loop(validate, len(body) // _EVENT_BYTES)
    check_count(len(events))
    await backend.store(events, otlp_replies.PATH)
    return otlp_replies.accepted(request.headers, odd)


@router.post(
    "/alertmanager",
    response_model=reports.Stored,
    dependencies=_WRITE,
    openapi_extra=takes(formats.ALERTMANAGER),
)
async def alertmanager(request: Request, labels: Labels = "") -> Response:
    """Alertmanager's webhook. Each alert opens or resolves an incident."""
    chosen = [name.strip() for name in labels.split(",")][: limits.ABOUT]
    read = partial(from_alertmanager, chosen=chosen, snapshots=services(request).backend.transport.snapshot)
    return json_response(await ingest(request, read, Right.WRITE))


@router.post(
    "/cloudevents",
    response_model=reports.Stored,
    dependencies=_WRITE,
    openapi_extra=takes(formats.CLOUDEVENTS),
)
async def cloudevents(request: Request) -> Response:
    """CloudEvents in binary, structured or batch mode. A CDEvents deploy becomes a change."""
    return json_response(await ingest(request, partial(from_cloudevents, request.headers), right_of(request)))


@router.options("/cloudevents", include_in_schema=False)
async def cloudevents_handshake() -> Response:
    """Consent to deliveries, as a CloudEvents sender asks before its first. Those still need a token."""
    return Response(headers={"Allow": "POST", "WebHook-Allowed-Origin": "*", "WebHook-Allowed-Rate": "*"})


@router.post(
    "/github",
    response_model=reports.Stored,
    openapi_extra=takes(formats.GITHUB) | {"parameters": [formats.GITHUB_EVENT]},
)
async def github(request: Request) -> Response:
    """GitHub's deployment, push and release webhooks. With a secret set, the signature stands for a token."""
    secret = services(request).access.github_secret
    if not secret:
        right_of(request).require(Right.WRITE)

    def read(body: bytes) -> list[Event]:
        if secret and not signature_matches(secret, body, request.headers.get("x-hub-signature-256")):
            raise Refusal(401, "X-Hub-Signature-256 does not sign this body with CONTEXTLOOP_GITHUB_SECRET")
        return from_github(request.headers, body)

    return json_response(await ingest(request, read, Right.WRITE))
