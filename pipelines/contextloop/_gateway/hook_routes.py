"""The route that answers Claude Code's HTTP hooks."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from contextloop._client.reading import BUDGET
from contextloop._client.run import GuardMode
from contextloop._events.types import Share
from contextloop._gateway import source_schemas as formats
from contextloop._gateway.access import Right
from contextloop._gateway.gate import needs
from contextloop._gateway.refusals import documented
from contextloop._gateway.services import Budget, body_of, json_response, services, takes
from contextloop._sources.claude_code import parse_hook
from contextloop.integrations._hook_replies import HookOptions, answer

router = APIRouter(prefix="/v1", tags=["write"], responses=documented(400, 401, 403, 413, 415, 422, 503))


@router.post(
    "/claude-code",
    response_model=dict[str, Any],
    dependencies=[Depends(needs(Right.WRITE))],
    openapi_extra=takes(formats.CLAUDE_CODE),
)
async def claude_code(
    request: Request,
    guard: GuardMode = "warn",
    budget: Budget = BUDGET,
    share: Share | None = None,
    scope: str | None = None,
    about: Annotated[list[str] | None, Query()] = None,
    holdout: Annotated[float, Query(ge=0, le=1)] = 0.0,
) -> Response:
    """Claude Code's HTTP hooks. The answer hands it context, or with `guard=enforce` denies a call.

    `share`, `scope` and `about` are those of the session's run. `holdout` is the share of sessions that get
    no learned advice.
    """
    options = HookOptions(guard, budget, share, scope, about or (), holdout=holdout)
    backend, hook = services(request).backend, parse_hook(await body_of(request))
    reply, _ = await backend.storing(lambda: answer(backend.client, hook, options), "/v1/claude-code")
    return json_response(reply)
