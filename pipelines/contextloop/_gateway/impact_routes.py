"""The routes that show whether advice helps. They go through many records, and so run in a thread."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from contextloop._advice.guard_log import LIMIT, LogRow
from contextloop._advice.impact import DAYS, Comparison, Grouping
from contextloop._client.impact_reads import read_guard_log, read_impact
from contextloop._gateway.read_routes import Scope
from contextloop._gateway.refusals import documented
from contextloop._gateway.services import Limit, Subject, json_response, services
from contextloop._memory.impact.records import KEPT_DAYS

router = APIRouter(prefix="/v1", tags=["read"], responses=documented(401, 403, 422, 503))


@dataclass
class Impact:
    comparisons: list[Comparison]


@dataclass
class GuardLog:
    entries: list[LogRow]


@router.get("/impact", response_model=Impact)
def impact(
    request: Request,
    scope: Scope = "",
    days: Annotated[int, Query(ge=1, le=KEPT_DAYS, description="By UTC, with today.")] = DAYS,
    by: Grouping = "all",
) -> Response:
    """The runs that got learned advice against those that were held out, with intervals."""
    return json_response(Impact(read_impact(services(request).backend.transport, scope, days, by)))


@router.get("/guard/log", response_model=GuardLog)
def guard_log(
    request: Request,
    subject: Subject | None = None,
    scope: Scope = "",
    owner: Annotated[str, Query(description="Also show this owner's text; `*` for everybody's.")] = "",
    limit: Limit = LIMIT,
) -> Response:
    """The guard's warnings and blocks, newest first, with their rules and what happened next."""
    transport = services(request).backend.transport
    return json_response(GuardLog(read_guard_log(transport, subject, scope, owner or None, limit)))
