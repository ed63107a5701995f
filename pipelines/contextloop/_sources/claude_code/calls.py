"""Claude Code's tool calls: their arguments, their outcome, and whether they ran at all."""

import re
from typing import Any

from contextloop._events.types import PRECHECK_FAILED, ToolCall
from contextloop._sources.outcome import text_of, tool_call

_READ_ONLY = {
    **dict.fromkeys(("Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "ToolSearch", "TodoWrite"), True),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit", "Write"), False),
}
_PRECHECK = "<tool_use_error>"
# Recent logs mark a refusal in a field. Older logs and hooks have only its words.
_NEVER_RAN = re.compile(
    r"""(?:<tool_use_error>|Error:\ )?(?:
        The\ user\ (?:doesn't\ want\ to|rejected) | User\ rejected | \[Request\ interrupted\ by\ user
      | Permission\ (?:to\ use\ \S+|for\ this\ (?:action|tool\ use))
        \ [\s\S]{0,20000}?\b(?:been|was)\ (?:auto-)?denied
      | Claude\ requested\ permissions?\ to\b
      | This\ (?:Bash\ )?command\ [^\n]{0,200}?\brequires?\ (?:manual\ |explicit\ )?approval
      | [^\n]{0,2000}?\ was\ blocked\.\ For\ security,\ Claude\ Code\b
      | PreToolUse:\S+\ hook | Hook\ PreToolUse: | Blocked,\ and\ not\ run:
      | Sibling\ tool\ call\ errored | (?<=<tool_use_error>)Cancelled
    )""",
    re.VERBOSE,
)


def call_of(tool: str, arguments: dict[str, Any], output: object, failed: bool) -> ToolCall:
    """Claude Code knows when its own tools fail, but an MCP tool may return an error as its result."""
    verdict = None if server_of(tool) and not failed else failed
    call = tool_call(tool, arguments_of(tool, arguments), output, verdict)
    call.read_only = _READ_ONLY.get(tool)
    call.dependency = server_of(tool)
    if failed and failed_precheck(text_of(output)):
        call.code = PRECHECK_FAILED
    return call


def never_ran(error: str) -> bool:
    """Whether the call was refused or cancelled, which says nothing of the call."""
    return not error.startswith("Exit code ") and bool(_NEVER_RAN.match(error))


def failed_precheck(result: str) -> bool:
    """Whether Claude Code found fault with the call before any hook saw it, as with an edit that misses."""
    return result.startswith(_PRECHECK) and not never_ran(result)


def server_of(tool: str) -> str | None:
    return tool.split("__")[1] if tool.startswith("mcp__") else None


def arguments_of(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The model words a command's `description` anew each time, which would hide an identical call."""
    if tool.startswith("mcp__") or "command" not in arguments:
        return arguments
    return {name: value for name, value in arguments.items() if name != "description"}
