"""The replies to Claude Code's hooks, whether they come by the SDK, the command or the gateway.

Claude Code keeps whatever a hook adds in its transcript. So a reply holds only what the session cannot know
by itself, and most replies are empty.
"""

from itertools import takewhile
from typing import Any

from contextloop._advice.lines import escape
from contextloop._advice.tokens import estimate
from contextloop._client.client import Client
from contextloop._client.run import Blocked, GuardMode
from contextloop._events.text import to_json
from contextloop._events.types import Event, ToolCall
from contextloop._memory.receipts import Receipt
from contextloop._sources.claude_code import Hook, from_hook
from contextloop.integrations._session import PREAMBLE, refusal

_OWN_HISTORY = ("CALL ", "BLOCKED ", "MESSAGE ", "EVENT ", "FAILED ", "FIX ", "(")
_TROUBLE = ("DOWN ", "DEGRADED ")
_REMEDIES = ("FIX ", "RULE ")


def reads_context(hook: Hook) -> bool:
    return hook.hook_event_name in ("UserPromptSubmit", "PreToolUse", "PostToolUseFailure")


def answer(client: Client, hook: Hook, guard: GuardMode, budget: int) -> dict[str, Any]:
    """Record what the hook reports, and return its output.

    It never says `allow`, which would grant a permission on the user's behalf.
    """
    for event in from_hook(hook):
        client._send_or_drop(event)
    output: dict[str, str] = {}
    match hook.hook_event_name:
        case "PreToolUse" if guard != "off":
            output = _judge(client, hook, guard)
        case "UserPromptSubmit":
            lines = _lines(client, hook, budget)
            output = _told(client, hook, [line for line in lines if not line.startswith(_OWN_HISTORY)])
        case "PostToolUseFailure" if not hook.is_interrupt:
            output = _told(client, hook, _about_last_failure(_lines(client, hook, budget)))
    return {"hookSpecificOutput": {"hookEventName": hook.hook_event_name, **output}} if output else {}


def _judge(client: Client, hook: Hook, guard: GuardMode) -> dict[str, str]:
    tool = hook.tool_name or ""
    verdict = client.check(hook.subject, tool, hook.arguments, dependency=hook.dependency)
    if verdict.action == "block" and guard == "enforce":
        call = ToolCall(tool, False, to_json(hook.arguments), error=verdict.reason, blocked=True)
        call.dependency = hook.dependency
        client._send_or_drop(Event("tool_call", hook.subject, call, scope=hook.scope))
        return {"permissionDecision": "deny", "permissionDecisionReason": refusal(Blocked(verdict))}
    warnings = [] if verdict.action == "allow" else [f"WARNING {escape(verdict.reason or '')}"]
    return _told(client, hook, warnings)


def _lines(client: Client, hook: Hook, budget: int) -> list[str]:
    """The context without its heading; nothing if it is out of date, as the transcript would keep it."""
    context = client.context(hook.subject, budget=budget)
    return context.text.split("\n")[1:] if context.status == "fresh" else []


def _about_last_failure(lines: list[str]) -> list[str]:
    """What has fixed the error, and which tools are in trouble. The session has the error itself."""
    last = max((index for index, line in enumerate(lines) if line.startswith("FAILED ")), default=len(lines))
    remedies = list(takewhile(lambda line: line.startswith(_REMEDIES), lines[last + 1 :]))
    return [*remedies, *(line for line in lines if line.startswith(_TROUBLE))]


def _told(client: Client, hook: Hook, lines: list[str]) -> dict[str, str]:
    if not lines:
        return {}
    text = "\n".join([PREAMBLE, *lines])
    if client._receipts:
        receipt = Receipt(client._new_id(), hook.subject, client._tick(), text, estimate(text), "fresh", {})
        client._transport.send_receipt(receipt)
    return {"additionalContext": text}
