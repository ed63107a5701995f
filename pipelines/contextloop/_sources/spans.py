"""Spans as events, by the GenAI, MCP and OpenInference conventions. Span names vary, so attributes decide."""

from collections.abc import Iterator
from typing import Any

import msgspec

from contextloop._events import limits
from contextloop._events import types as t
from contextloop._events.text import as_text
from contextloop._events.times import LATEST
from contextloop._record import MILLISECOND, Time
from contextloop._sources.foreign import identifier, stable_id
from contextloop._sources.outcome import arguments_of, structure_of, tool_call

_RUN = ("gen_ai.conversation.id", "session.id")
_TOOL = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_CALL_ID = ("gen_ai.tool.call.id", "tool.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "gcp.vertex.agent.tool_call_args",
    "gen_ai.tool.args",
    "tool_arguments",
    "traceloop.entity.input",
    "ai.toolCall.args",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "output.value",
    "gcp.vertex.agent.tool_response",
    "gen_ai.output",
    "tool_response",
    "traceloop.entity.output",
    "ai.toolCall.result",
)
# Some models number their calls from `call_0` in every turn; only a longer id can be taken as unique.
_UNIQUE_CALL_ID = 16
_DEEPEST = 64


class Span(msgspec.Struct):
    """A span, whichever encoding it came in. Ids are hex; `parent` is "" for a root."""

    trace: str
    id: str
    parent: str
    name: str
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    resource: dict[str, Any] = {}
    is_server: bool = False
    is_error: bool = False
    status_message: str = ""
    exception: dict[str, Any] | None = None

    def first(self, *names: str) -> Any:
        return next((self.attributes[name] for name in names if self.attributes.get(name) is not None), None)

    def setting(self, *names: str) -> str | None:
        """The first of these attributes, on the span or else on its resource."""
        values = (place.get(name) for name in names for place in (self.attributes, self.resource))
        return next((as_text(value) for value in values if value not in (None, "")), None)

    @property
    def role(self) -> str:
        kind = self.first("openinference.span.kind", "traceloop.span.kind")
        operation = self.first("gen_ai.operation.name")
        if operation == "execute_tool" or self.first("mcp.method.name") == "tools/call":
            return "tool"
        if self.first("ai.toolCall.name"):
            return "tool"
        return "agent" if operation in ("invoke_agent", "invoke_workflow") else str(kind).lower()

    @property
    def tool(self) -> str:
        name = self.first(*_TOOL, "ai.toolCall.name")
        return as_text(name) if name else self.name.rpartition(" ")[2]


def from_spans(spans: list[Span]) -> list[t.Event]:
    """A call for each tool span and a run for each outermost agent span, in order of time."""
    by_id = {(span.trace, span.id): span for span in spans}
    calls: dict[tuple[str, str], list[Span]] = {}
    events = []
    for span in by_id.values():
        role = span.role
        if role == "tool":
            outer = _outermost_of_call(span, by_id)
            if not _is_reported_elsewhere(outer, alone=len(spans) == 1):
                calls.setdefault((outer.trace, outer.id), [outer]).extend([] if span is outer else [span])
        elif role == "agent" and _is_outermost_agent(span, by_id):
            events += _run(span)
    events += [_call(*same) for same in calls.values()]
    order = {"run_started": 0, "tool_call": 1, "run_ended": 2}
    return sorted(events, key=lambda event: (event.timestamp or 0, order[event.type]))


def _ancestors(span: Span, by_id: dict[tuple[str, str], Span]) -> Iterator[Span]:
    for _ in range(_DEEPEST):
        if (parent := by_id.get((span.trace, span.parent))) is None:
            return
        yield (span := parent)


def _outermost_of_call(span: Span, by_id: dict[tuple[str, str], Span]) -> Span:
    """A framework, a second instrumentation and an MCP client may each wrap one call in a span."""
    outer = span
    for ancestor in _ancestors(span, by_id):
        role = ancestor.role
        # A framework may put the server's name before an MCP tool's.
        if role == "tool" and (ancestor.tool == span.tool or ancestor.tool.endswith(f"_{span.tool}")):
            outer = ancestor
        elif role in ("tool", "agent"):
            break
    return outer


def _is_reported_elsewhere(span: Span, *, alone: bool) -> bool:
    """Whether a span around this one will bring the same call in another request.

    The caller of a server reports from its own process. And an exporter that sends spans one by one parts
    an MCP client's span from the framework's.
    """
    return bool(span.parent) and (span.is_server or (alone and "mcp.method.name" in span.attributes))


def _is_outermost_agent(span: Span, by_id: dict[tuple[str, str], Span]) -> bool:
    """Only when the way to the root is in sight: a sub-agent's span must not end the run."""
    ancestors = list(_ancestors(span, by_id))
    top = ancestors[-1] if ancestors else span
    return (not top.parent or top.is_server) and all(ancestor.role != "agent" for ancestor in ancestors)


def _call(outer: Span, *inner: Span) -> t.Event:
    attempts = [_attempt(span) for span in (outer, *sorted(inner, key=lambda span: span.end_ns)[-1:])]
    # A framework may hand an inner failure to the model as an ordinary result.
    call = next((attempt for attempt in attempts if not attempt.ok), attempts[0])
    call.tool = attempts[0].tool
    call.arguments = next((each.arguments for each in attempts if each.arguments != "{}"), "{}")
    call.dependency = next((each.dependency for each in attempts if each.dependency), None)
    if outer.start_ns and 0 <= (nanoseconds := outer.end_ns - outer.start_ns) < limits.SECONDS * 10**9:
        call.duration_ms = nanoseconds // 1000 / MILLISECOND
    call_id = as_text(outer.first(*_CALL_ID) or "")
    return _event(
        outer, "tool_call", call, outer.end_ns, call_id if len(call_id) >= _UNIQUE_CALL_ID else outer.id
    )


def _attempt(span: Span) -> t.ToolCall:
    arguments = arguments_of(span.first(*_ARGUMENTS))
    if arguments.get("args") == [] and isinstance(arguments.get("kwargs"), dict):
        arguments = arguments["kwargs"]
    exception = span.exception or {}
    error_type = span.first("error.type")
    output, failed = _unwrapped(span.first(*_RESULT))
    failed = failed or span.is_error or bool(error_type) or span.first("gen_ai.tool.status") == "error"
    # With a result, a recorded exception may be one that the tool handled.
    failed = failed or bool(exception and output is None)
    call = tool_call(span.tool, arguments, output, failed or None)
    if not call.ok:
        said = exception.get("exception.message") or call.error or span.status_message or error_type
        code = call.code or exception.get("exception.type") or error_type
        call.error, call.code = as_text(said) if said else None, as_text(code) if code else None
    call.dependency = span.setting("contextloop.dependency", "peer.service", "server.address")
    return call


def _unwrapped(output: object) -> tuple[object, bool]:
    """LangChain's instrumentations record the whole tool message, and its status is the only sign."""
    message = structure_of(output) if isinstance(output, str) else output
    for wrapper in ("output", "data", "kwargs"):
        if isinstance(message, dict) and isinstance(message.get(wrapper), dict):
            message = message[wrapper]
    if isinstance(message, dict) and "tool_call_id" in message and "content" in message:
        return message["content"], message.get("status") == "error"
    return output, False


def _run(span: Span) -> list[t.Event]:
    intent = span.setting("contextloop.intent", "gen_ai.agent.name", "gen_ai.workflow.name", "agent.name")
    # A span that ends without an error does not say that the agent reached its goal.
    ended = t.RunEnded(False, span.status_message or None) if span.is_error else t.RunEnded()
    return [
        _event(span, "run_started", t.RunStarted(intent), span.start_ns, span.id),
        _event(span, "run_ended", ended, span.end_ns, span.id),
    ]


def _event(span: Span, kind: str, payload: t.Payload, nanoseconds: int, identity: str) -> t.Event:
    subject = span.setting("contextloop.subject") or f"run/{span.setting(*_RUN) or span.trace}"
    about = [name for name in (span.setting("contextloop.about") or "").split(",") if name.strip()]
    if isinstance(listed := span.first("contextloop.about"), list):
        about = [as_text(name) for name in listed]
    scope, user = span.setting("contextloop.scope"), span.setting("user.id", "enduser.id")
    return t.Event(
        kind,
        identifier(subject),
        payload,
        id=stable_id(span.trace, identity, kind),
        about=[identifier(name) for name in about[: limits.ABOUT]],
        source=span.setting("service.name") or "otlp",
        timestamp=Time(nanoseconds // 1000) if 0 < nanoseconds // 1000 <= LATEST else None,
        scope=scope and identifier(scope),
        owner=user and identifier(f"user/{user}"),
    )
