"""Listing and reviewing learned advice. The list holds every owner's values, so both need the admin right."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from contextloop._advice.inventory import AdviceList, Inventory
from contextloop._events.types import ReviewState
from contextloop._gateway import reports
from contextloop._gateway.access import Right
from contextloop._gateway.backend import Backend, stored_report
from contextloop._gateway.gate import needs
from contextloop._gateway.refusals import Refusal, documented
from contextloop._gateway.services import Limit, json_response, model_in, services, takes
from contextloop._gateway.write_routes import Wait

router = APIRouter(
    prefix="/v1",
    tags=["review"],
    responses=documented(401, 403, 422, 503),
    dependencies=[Depends(needs(Right.ADMIN))],
)


class Decision(BaseModel):
    """A person's decision about a fix, an example or a note."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(description="The advice's id, or `scope` to show approved advice only.")
    state: ReviewState
    who: str = Field(min_length=1)
    why: str = Field(min_length=1)
    scope: str | None = Field(default=None, description="Needed where the id is in several scopes.")


def _inventory(backend: Backend) -> Inventory:
    return Inventory(backend.mirror.all_playbooks(), backend.transport.now())


@router.get("/advice", response_model=AdviceList)
def advice(
    request: Request,
    scope: Annotated[str, Query(description="Only this scope; by default, all.")] = "",
    kind: Literal["", "example", "fix", "note"] = "",
    state: Literal["", "shown", "held back", "approved", "pinned", "retired"] = "",
    text: Annotated[str, Query(description="Only advice that mentions this, in any letter case.")] = "",
    limit: Limit = 1_000,
) -> Response:
    """Examples, fixes and notes, with their ids, evidence and state. Needs the admin right."""
    found = _inventory(services(request).backend).listed(scope or None, kind or None, state or None, text)
    del found.advice[limit:]
    return json_response(found)


@router.post(
    "/advice",
    response_model=reports.Stored,
    responses=documented(400, 404, 413, 415),
    openapi_extra=takes(Decision),
)
async def review(request: Request, wait: Wait = False) -> Response:
    """Approve, pin or retire a piece of advice, or clear such a decision. Needs the admin right."""
    backend, given = services(request).backend, await model_in(request, Decision)
    inventory = await asyncio.to_thread(_inventory, backend)
    try:
        event = inventory.review(given.id, given.scope or None, given.state, given.who, given.why)
    except LookupError as error:
        raise Refusal(404, f"id: {error}", field="id") from None
    events = backend.validate([event], Right.ADMIN)
    report = stored_report(events, await backend.store(events, "/v1/advice"))
    if wait:
        await backend.wait_until_processed()
    return json_response(report)
