"""The call that a tool span records, by the GenAI, MCP and OpenInference conventions and their dialects."""

from typing import Any

from contextloop._events import limits
from contextloop._events.text import as_text
from contextloop._events.types import ToolCall
from contextloop._record import MILLISECOND
from contextloop._sources.outcome import arguments_of, structure_of, tool_call
from contextloop._sources.span import Span

_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "gcp.vertex.agent.tool_call_args",
    "gen_ai.tool.args",
    "tool_arguments",
    "traceloop.entity.input",
    "ai.toolCall.args",
    "gen_ai.tool.message",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "output.value",
    "gcp.vertex.agent.tool_response",
    "gen_ai.output",
    "tool_response",
    "traceloop.entity.output",
    "ai.toolCall.result",
    "gen_ai.choice",
)


def call_of(outer: Span, *inner: Span) -> ToolCall:
    """The one call that `outer`, and any spans of the same tool inside it, record."""
    attempts = [_attempt(span) for span in (outer, *sorted(inner, key=lambda span: span.end_ns)[-1:])]
    # A framework may hand an inner failure to the model as an ordinary result.
    call = next((attempt for attempt in attempts if not attempt.ok), attempts[0])
    call.tool = attempts[0].tool
    call.arguments = next((each.arguments for each in attempts if each.arguments != "{}"), "{}")
    call.dependency = next((each.dependency for each in attempts if each.dependency), None)
    if outer.start_ns and 0 <= (nanoseconds := outer.end_ns - outer.start_ns) < limits.SECONDS * 10**9:
        call.duration_ms = nanoseconds // 1000 / MILLISECOND
    return call


def _attempt(span: Span) -> ToolCall:
    exception = span.exception or {}
    error_type = span.first("error.type")
    output, failed = _result(span.first(*_RESULT))
    failed = failed or span.is_error or bool(error_type) or span.first("gen_ai.tool.status") == "error"
    # With a result, a recorded exception may be one that the tool handled.
    failed = failed or bool(exception and output is None)
    call = tool_call(span.tool, _arguments(span.first(*_ARGUMENTS)), output, failed or None)
    if not call.ok:
        said = exception.get("exception.message") or call.error or span.status_message or error_type
        code = call.code or exception.get("exception.type") or error_type
        call.error, call.code = as_text(said) if said else None, as_text(code) if code else None
    call.dependency = span.setting("contextloop.dependency", "peer.service", "server.address")
    return call


def _arguments(recorded: object) -> dict[str, Any]:
    """Some instrumentations record their own callback's arguments, with the tool's inside."""
    arguments = arguments_of(recorded)
    if not isinstance(arguments.get("kwargs"), dict):
        return arguments
    if "input_str" in arguments:
        # The rest holds ids that differ on each call. A tool that takes one string has no `inputs`.
        inputs = arguments.get("inputs")
        return arguments_of(arguments["input_str"] if inputs is None else inputs)
    return arguments_of(arguments["kwargs"]) if arguments.get("args") == [] else arguments


def _result(recorded: object) -> tuple[object, bool]:
    """What the tool returned, and whether the wrapping around it says that it failed."""
    message = structure_of(recorded) if isinstance(recorded, str) else recorded
    if isinstance(message, list) and message and all(_is_bare_text_block(block) for block in message):
        return "\n".join(block["text"] for block in message), False
    if isinstance(message, dict) and message.keys() == {"output", "kwargs"}:
        recorded = message["output"]
    # LangChain's instrumentations record the whole tool message, and its status is the only sign of failure.
    for wrapper in ("output", "data", "kwargs"):
        if isinstance(message, dict) and isinstance(message.get(wrapper), dict):
            message = message[wrapper]
    if isinstance(message, dict) and "tool_call_id" in message and "content" in message:
        return message["content"], message.get("status") == "error"
    return recorded, False


def _is_bare_text_block(block: object) -> bool:
    """Bedrock's content blocks have no `type`."""
    return isinstance(block, dict) and block.keys() == {"text"} and isinstance(block["text"], str)
