"""The Claude Agent SDK. Claude Code itself takes the command `contextloop hook`.

options = ClaudeAgentOptions(hooks=hooks(client))
"""

import asyncio
from typing import Any

from contextloop._client.client import BUDGET, check_budget
from contextloop._client.plain import AnyClient, plain
from contextloop._client.run import GuardMode, check_guard
from contextloop._events.text import to_json
from contextloop._sources.claude_code import parse_hook
from contextloop.integrations._hook_replies import answer

__all__ = ["hooks"]

_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")


def hooks(client: AnyClient, *, guard: GuardMode = "warn", budget: int = BUDGET) -> dict[Any, list[Any]]:
    """The `hooks` for the SDK's `ClaudeAgentOptions`."""
    from claude_agent_sdk import HookMatcher

    check_guard(guard)
    check_budget(budget)
    plain_client = plain(client)

    async def callback(payload: Any, _tool_use_id: str | None, _context: object) -> Any:
        hook = parse_hook(to_json(payload).encode())
        return await asyncio.to_thread(answer, plain_client, hook, guard, budget)

    return {event: [HookMatcher(hooks=[callback])] for event in _EVENTS}
