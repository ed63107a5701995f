"""The Claude Agent SDK. Claude Code itself takes the command `contextloop hook`.

options = ClaudeAgentOptions(hooks=hooks(client))
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from contextloop._client.reading import BUDGET
from contextloop._client.run import GuardMode
from contextloop._client.unwrap import AnyClient, unwrap_client
from contextloop._events.text import to_json
from contextloop._events.types import Share
from contextloop._sources.claude_code import parse_hook
from contextloop.integrations._hook_replies import HookOptions, answer

__all__ = ["hooks"]

_EVENTS = (
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "Stop",
    "SubagentStart",
    "SubagentStop",
)


def hooks(
    client: AnyClient,
    *,
    guard: GuardMode = "warn",
    budget: int = BUDGET,
    share: Share | None = None,
    scope: str | None = None,
    about: Sequence[str] = (),
    goal: str | None = None,
) -> dict[Any, list[Any]]:
    """The `hooks` for the SDK's `ClaudeAgentOptions`. The scope is by default the repository's name.

    `goal` is recorded in place of the user's prompts. With `""`, nothing is.
    """
    from claude_agent_sdk import HookMatcher

    options = HookOptions(
        guard, budget, share, scope, [about] if isinstance(about, str) else about, is_local=True, goal=goal
    )
    plain_client = unwrap_client(client)

    async def callback(payload: Any, _tool_use_id: str | None, _context: object) -> Any:
        hook = parse_hook(to_json(payload).encode())
        return await asyncio.to_thread(answer, plain_client, hook, options)

    return {event: [HookMatcher(hooks=[callback])] for event in _EVENTS}
