"""The routes that answer Claude Code's hooks: its HTTP hooks, and those that `contextloop hook` relays."""

import asyncio
import contextlib
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from contextloop._client.reading import BUDGET
from contextloop._client.run import GuardMode
from contextloop._errors import Unavailable
from contextloop._events.types import Share
from contextloop._gateway import source_schemas as formats
from contextloop._gateway.access import Right
from contextloop._gateway.client_routes import decoded
from contextloop._gateway.gate import needs
from contextloop._gateway.refusals import Refusal, documented
from contextloop._gateway.services import MAX_BUDGET, Budget, body_of, json_response, services, takes
from contextloop._sources.claude_code import parse_hook
from contextloop._sources.claude_code.steps import scope_named
from contextloop._wire.settings import Settings
from contextloop.integrations._hook_replies import HookOptions, answer, is_idle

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
    goal: str | None = None,
) -> Response:
    """Claude Code's HTTP hooks. The answer hands it context, or with `guard=enforce` denies a call.

    `share`, `scope` and `about` are those of the session's run. `holdout` is the share of sessions that get
    no learned advice. `goal` is recorded in place of the prompts, and an empty one records nothing.
    """
    options = HookOptions(guard, budget, share, scope, about or (), holdout=holdout, goal=goal)
    backend, hook = services(request).backend, parse_hook(await body_of(request))
    reply, _ = await backend.storing(lambda: answer(backend.client, hook, options), "/v1/claude-code")
    return json_response(reply)


class _Relayed(msgspec.Struct, forbid_unknown_fields=True):
    """A hook with the command's flags. `seconds` is how long the command can wait for Kafka."""

    hook: msgspec.Raw
    id: str
    namespace: str
    repository: str
    seconds: Annotated[float, msgspec.Meta(gt=0)]
    share: Share
    about: list[str]
    guard: GuardMode = "warn"
    budget: Annotated[int, msgspec.Meta(le=MAX_BUDGET)] = BUDGET
    scope: str | None = None
    holdout: float = 0.0

    def options(self) -> HookOptions:
        """As a client does, it leaves the default `share` out of events."""
        share, scope = (
            None if self.share == "common" else self.share,
            self.scope or scope_named(self.repository),
        )
        return HookOptions(
            self.guard, self.budget, share, scope, self.about, holdout=self.holdout, id=self.id
        )


@router.post("/client/hook", dependencies=[Depends(needs(Right.WRITE))], include_in_schema=False)
async def relayed_hook(request: Request) -> Response:
    """After any refusal, the command answers the hook by itself.

    The reply goes out even if Kafka does not store the events, since it may deny a call.
    """
    backend, relayed = services(request).backend, await decoded(request, _Relayed, strict=False)
    hook, options = parse_hook(bytes(relayed.hook)), relayed.options()
    is_ours = relayed.namespace in (Settings.namespace, backend.settings.namespace)
    if hook.needs_disk or not is_ours or not backend.mirror.loaded:
        raise Refusal(409, "this hook is for the command to answer")
    if is_idle(hook, options.guard):
        return json_response({"reply": {}, "problem": None})
    replies: list[dict[str, Any]] = []

    async def store() -> str | None:
        try:
            await backend.storing(
                lambda: replies.append(answer(backend.client, hook, options)), "/v1/client/hook"
            )
        except Unavailable as error:
            return str(error)
        return None

    problem: str | None = "Kafka has not confirmed the events; this step may not be recorded"
    with contextlib.suppress(TimeoutError):
        problem = await asyncio.wait_for(asyncio.shield(store()), relayed.seconds)
    if not replies:
        raise Unavailable(problem)
    return json_response({"reply": replies[0], "problem": problem})
