"""The routes that read. Those that go through many records run in a thread, as plain functions."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from starlette.convertors import PathConvertor, register_url_convertor

from contextloop._client.reading import BUDGET
from contextloop._errors import InvalidSetting
from contextloop._events import limits
from contextloop._gateway import cursor, fleet_reports, reports, subject_reports
from contextloop._gateway.refusals import Refusal, documented
from contextloop._gateway.services import Budget, Limit, Subject, json_response, model_in, services, takes
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.screen import all_screened
from contextloop._recall import hits


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a newline, which would make a bad subject a missing route."""

    regex = r"[\s\S]*"


register_url_convertor("any", _AnyText())
router = APIRouter(prefix="/v1", tags=["read"], responses=documented(401, 403, 422, 503))

After = Annotated[
    str, Query(pattern=cursor.PATTERN, description="A write's `after`. The read waits up to 10 s to show it.")
]
Scope = Annotated[str, Query(description="Only this scope; by default, all.")]
_BODY_REFUSALS = documented(400, 413, 415)
_FOR_OLD_PAGE = {"x-internal": True, "summary": "Private: for the page of release 0.1.0"}


class Proposal(BaseModel):
    """A call that has not been made yet."""

    model_config = ConfigDict(extra="forbid")

    subject: Subject
    tool: str = Field(min_length=1)
    arguments: Any = Field(default={}, description="Any JSON.")
    dependency: str | None = Field(
        default=None, description="The service behind the call; by default, the one that the tool last named."
    )
    scope: str | None = Field(
        default=None, description="Where the call is made, if the subject has no scope."
    )


def _whole(value: object) -> object:
    """In JSON, 5.0 is an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Search(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    query: str
    limit: Annotated[int, Field(ge=1, le=hits.MAX_HITS), BeforeValidator(_whole)] = hits.HITS
    owner: str | None = Field(default=None, description="Also find this owner's items; `*` for everybody's.")
    scope: str | None = None
    kinds: list[hits.Kind] = Field(default=list(hits.KINDS), min_length=1)


async def _catch_up(request: Request, after: str, subject: str) -> None:
    if after:
        await services(request).backend.catch_up(cursor.Cursor.parse(after), subject)


@router.get(
    "/context/{subject:any}",
    response_model=reports.Context,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def context(
    request: Request,
    subject: Subject,
    budget: Budget = BUDGET,
    after: After = "",
    format: Annotated[Literal["json", "text"], Query(description="`text` gives only the text.")] = "json",
) -> Response:
    """What an agent should be told about a subject. `Accept: text/plain` does what `format=text` does."""
    await _catch_up(request, after, subject)
    found = services(request).backend.client.context(subject, budget=budget)
    if format == "text" or request.headers.get("accept", "").lower().startswith("text/plain"):
        return PlainTextResponse(found.text and f"{found.text}\n")
    return json_response(subject_reports.context_report(found))


@router.get("/stats/{subject:any}", response_model=reports.Stats)
async def stats(request: Request, subject: Subject, after: After = "") -> Response:
    """A subject's statistics by name. One with no event in its window is left out."""
    backend = services(request).backend
    if after:
        await _catch_up(request, after, subject)
        await backend.wait_until_processed()
    word, age = backend.transport.freshness()
    report = reports.Stats(subject, backend.client.stats(subject), word, subject_reports.age_report(age))
    return json_response(report)


@router.post(
    "/check", response_model=reports.Verdict, responses=_BODY_REFUSALS, openapi_extra=takes(Proposal)
)
async def check(request: Request, after: After = "") -> Response:
    """Whether a subject should make a call. Nothing is recorded."""
    call = await model_in(request, Proposal)
    await _catch_up(request, after, call.subject)
    client = services(request).backend.client
    verdict = client._check(call.subject, call.tool, call.arguments, call.dependency, call.scope)
    return json_response(fleet_reports.verdict_report(verdict))


@router.get("/status", response_model=reports.Freshness)
async def status(request: Request) -> Response:
    """How current this gateway's context is."""
    backend = services(request).backend
    word, age = backend.transport.freshness()
    return json_response(reports.Freshness(word, subject_reports.age_report(age), backend.settings.namespace))


@router.get("/tools", response_model=reports.Tools)
def tools(
    request: Request,
    window: fleet_reports.WindowName | None = None,
    scope: Scope = "",
    dependencies: Annotated[bool, Query(description="List the services behind the tools instead.")] = False,
    limit: Limit = 1_000,
) -> Response:
    """Each tool's state now, and its calls in a window: by default 24h, or all if none is that young."""
    transport = services(request).backend.transport
    records = [record for record in transport.semantics() if scope in ("", record.scope)]
    report = fleet_reports.tools_report(records, transport.now(), window, limit, dependencies=dependencies)
    return json_response(report)


@router.get("/playbooks", response_model=reports.Playbooks)
def playbooks(request: Request, scope: Scope = "", limit: Limit = 1_000) -> Response:
    """What was tried for each error and incident, and how often it worked."""
    records = [
        record
        for record in all_screened(services(request).backend.transport.playbooks())
        if scope in ("", record.scope)
    ]
    return json_response(fleet_reports.playbooks_report(records, limit))


@router.get("/incidents", response_model=reports.Incidents, openapi_extra=_FOR_OLD_PAGE)
def incidents(request: Request, limit: Limit = 100) -> Response:
    """Open and lately resolved incidents, and the statistics of each kind."""
    backend = services(request).backend
    semantics = backend.mirror.semantics
    records = filter(
        None, (semantics.get(key) for key in list(semantics.rows) if key.startswith("incident/"))
    )
    kinds = fleet_reports.incident_kinds(records, limit)
    return json_response(subject_reports.incidents_report(backend.index.incidents(), kinds, limit))


@router.get("/subjects", response_model=reports.Subjects, openapi_extra=_FOR_OLD_PAGE)
def subjects(
    request: Request, prefix: Annotated[str, Query(max_length=limits.SUBJECT_CHARS)] = "", limit: Limit = 100
) -> Response:
    """The subjects with a prefix, by name. With no prefix, those with the latest events."""
    return json_response(reports.Subjects(services(request).backend.index.subjects(prefix, limit)))


@router.get("/graph/{subject:any}", response_model=reports.Graph, openapi_extra=_FOR_OLD_PAGE)
def graph(request: Request, subject: Subject) -> Response:
    """What a subject links to."""
    return json_response(subject_reports.graph_report(services(request).backend.transport.view, subject))


@router.get("/timeline/{subject:any}", response_model=reports.Timeline, openapi_extra=_FOR_OLD_PAGE)
def timeline(request: Request, subject: Subject) -> Response:
    """A subject's latest calls and events."""
    snapshot = services(request).backend.transport.snapshot(subject)
    return json_response(subject_reports.timeline_report(snapshot or Snapshot(subject)))


@router.get("/receipts/{subject:any}", response_model=reports.Receipts)
async def receipts(request: Request, subject: Subject, limit: Limit = 100) -> Response:
    """The texts that a run was given. They are read from Kafka, so this is slower than the other reads."""
    found = await services(request).backend.receipts(subject)
    return json_response(reports.Receipts([subject_reports.receipt_report(each) for each in found[-limit:]]))


@router.post(
    "/recall",
    response_model=reports.Hits,
    responses=_BODY_REFUSALS | documented(404),
    openapi_extra=takes(Search),
)
async def recall(request: Request) -> Response:
    """The finished runs, resolved incidents, playbooks and documents that best match a query."""
    search = await model_in(request, Search)
    if not services(request).recall:
        raise Refusal(404, "recall is off; start the gateway without --no-recall")
    try:
        found = await asyncio.to_thread(services(request).backend.client.recall, **search.model_dump())
    except InvalidSetting as error:
        raise Refusal(404, str(error)) from None
    return json_response({"hits": found})
