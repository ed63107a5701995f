"""Spans as events: which of them are calls, which open and close a run, and whose they are."""

from collections.abc import Iterator
from typing import NamedTuple

from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events import types as t
from contextloop._events.text import as_text
from contextloop._events.times import LATEST
from contextloop._record import Time
from contextloop._sources.foreign import identifier, stable_id
from contextloop._sources.span import Span
from contextloop._sources.span_calls import call_of
from contextloop._sources.span_goals import goal_in

__all__ = ["OddSpans", "Span", "from_spans"]

_TRACELOOP, _AI_SDK = "traceloop.association.properties", "ai.telemetry.metadata"
_RUN = (
    "gen_ai.conversation.id",
    "session.id",
    f"{_TRACELOOP}.session_id",
    f"{_TRACELOOP}.thread_id",
    f"{_AI_SDK}.sessionId",
)
_USER = ("user.id", "enduser.id", f"{_TRACELOOP}.user_id", f"{_AI_SDK}.userId")
_INHERITED = ("contextloop.subject", *_RUN, *_USER, "contextloop.scope", "contextloop.about")
_INTENT = ("contextloop.intent", "gen_ai.agent.name", "gen_ai.workflow.name", "agent.name")
_WORKFLOW = ("ai.telemetry.functionId", "traceloop.workflow.name")
_CALL_ID = ("gen_ai.tool.call.id", "tool.id")
# Some models number their calls from `call_0` in every turn; only a longer id can be taken as unique.
_UNIQUE_CALL_ID = 16
_DEEPEST = 64


class OddSpans(InvalidEvent):
    """`count` spans of a batch could not be read, the first for this reason. The others gave `events`."""

    def __init__(self, first: InvalidEvent, count: int, events: list[t.Event]) -> None:
        super().__init__(first.reason, first.field)
        self.count, self.events = count, events


class _Node:
    """A span among the others that came with it."""

    def __init__(self, span: Span) -> None:
        self.span, self.role = span, span.role
        self.parent: _Node | None = None
        self.own = {
            name: span.attributes[name] for name in _INHERITED if span.attributes.get(name) not in (None, "")
        }
        self.settings: dict[str, object] = {}
        self.subject = ""

    def ancestors(self) -> Iterator["_Node"]:
        node = self
        for _ in range(_DEEPEST):
            if node.parent is None:
                return
            yield (node := node.parent)

    @property
    def top(self) -> Span:
        return [self, *self.ancestors()][-1].span

    def setting(self, *names: str) -> str | None:
        return next((as_text(self.settings[name]) for name in names if name in self.settings), None)


class _Run(NamedTuple):
    outer: _Node
    inner: list[_Node]


def from_spans(spans: list[Span], *, whole: bool = False) -> list[t.Event]:
    """A call for each tool span and a run for each outermost agent span, in order of time.

    `whole` says that no more of these traces will come, so that an absent parent is not waited for.
    """
    nodes = _linked(spans)
    if whole:
        _adopt_orphans(nodes)
    _inherit(nodes)
    calls: dict[_Node, list[Span]] = {}
    for node in nodes:
        if node.role == "tool":
            outer = _outermost_of_call(node)
            if not _is_reported_elsewhere(outer.span, alone=len(spans) == 1 and not whole):
                calls.setdefault(outer, []).extend([] if node is outer else [node.span])
    events = [event for run in _runs(nodes, whole) for event in _run_events(run)]
    events += [_call_event(outer, inner) for outer, inner in calls.items()]
    order = {"run_started": 0, "tool_call": 1, "run_ended": 2}
    return sorted(events, key=lambda event: (event.timestamp or 0, order[event.type]))


def _linked(spans: list[Span]) -> list[_Node]:
    by_id = {(span.trace, span.id): _Node(span) for span in spans}
    for node in by_id.values():
        node.parent = by_id.get((node.span.trace, node.span.parent)) if node.span.parent else None
    return list(by_id.values())


def _adopt_orphans(nodes: list[_Node]) -> None:
    """An export may leave out the spans between an agent's and its tools'. Their times still nest."""
    latest: dict[str, _Node] = {}
    tops = [node for node in nodes if node.parent is None]
    for node in sorted(tops, key=lambda node: (node.span.start_ns, -node.span.end_ns)):
        around = latest.get(node.span.trace)
        if (
            around
            and node.span.parent not in ("", around.span.parent)
            and node.span.end_ns <= around.span.end_ns
        ):
            node.parent = around
        elif node.role != "tool":
            latest[node.span.trace] = node


def _inherit(nodes: list[_Node]) -> None:
    """Give each span the envelope's attributes, which instrumentations set on only some spans of a run.

    Each comes from the span, its nearest ancestor, or its resource. Failing those, it comes from the span's
    other relatives if they are one run and all agree, as when only the requests to the model name the
    conversation.
    """
    families: dict[tuple[str, str], list[_Node]] = {}
    for node in nodes:
        top = node.top
        families.setdefault((top.trace, top.parent or top.id), []).append(node)
    for family in families.values():
        agreed = {}
        for name in _INHERITED:
            values = [node.own[name] for node in family if name in node.own]
            if values and all(value == values[0] for value in values):
                agreed[name] = values[0]
        is_one_run = all(name in agreed for node in family for name in node.own if name in _RUN)
        for node in family:
            resource = node.span.resource
            node.settings = {
                name: resource[name] for name in _INHERITED if resource.get(name) not in (None, "")
            }
            for each in reversed([node, *node.ancestors()]):
                node.settings |= each.own
            for names in (_RUN, _USER, ("contextloop.scope",)):
                if not node.setting(*names) and is_one_run:
                    node.settings |= {name: agreed[name] for name in names if name in agreed}
            node.subject = (
                node.setting("contextloop.subject") or f"run/{node.setting(*_RUN) or node.span.trace}"
            )


def _outermost_of_call(node: _Node) -> _Node:
    """A framework, a second instrumentation and an MCP client may each wrap one call in a span."""
    outer, tool = node, node.span.tool
    for ancestor in node.ancestors():
        # A framework may put the server's name before an MCP tool's.
        if ancestor.role == "tool" and f"_{ancestor.span.tool}".endswith(f"_{tool}"):
            outer = ancestor
        elif ancestor.role in ("tool", "agent"):
            break
    return outer


def _is_reported_elsewhere(span: Span, *, alone: bool) -> bool:
    """Whether a span around this one will bring the same call in another request.

    The caller of a server reports from its own process. And an exporter that sends spans one by one parts
    an MCP client's span from the framework's.
    """
    return bool(span.parent) and (span.is_server or (alone and "mcp.method.name" in span.attributes))


def _runs(nodes: list[_Node], whole: bool) -> list[_Run]:
    """The outermost agent or workflow of each subject, with that subject's spans inside it by their start."""
    runs: dict[_Node, _Run] = {}
    for node in sorted(nodes, key=lambda node: node.span.start_ns):
        # Only with the way to the root in sight, because a sub-agent's span must not end the run.
        if not (whole or not (top := node.top).parent or top.is_server):
            continue
        line = [each for each in (node, *node.ancestors()) if each.subject == node.subject]
        if around := [each for each in line if each.role in ("agent", "workflow")]:
            run = runs.setdefault(around[-1], _Run(around[-1], []))
            run.inner.extend([] if node is run.outer else [node])
    return [
        run
        for run in runs.values()
        if any(node.role in ("agent", "tool") or node.span.offers_tools for node in (run.outer, *run.inner))
    ]


def _run_events(run: _Run) -> list[t.Event]:
    outer, span = run.outer, run.outer.span
    # What happens inside a tool, such as a sub-agent's task and its end, is not the run's own.
    inner = [node for node in run.inner if not _is_in_tool(node, outer)]
    spans = [span, *(node.span for node in inner if node.role != "workflow")]
    agents = [node.span for node in inner if node.role == "agent"]
    names = (each.setting(*_INTENT) for each in (span, *agents))
    intent = next(filter(None, names), None) or span.setting(*_WORKFLOW)
    goal = span.setting("contextloop.goal") or next(filter(None, map(goal_in, spans)), None)
    ended = _outcome(span)
    if ended.ok is None and outer.role == "workflow" and agents:
        ended = _outcome(max(agents, key=lambda agent: agent.end_ns))
    return [
        _event(outer, "run_started", t.RunStarted(intent, goal=goal), span.start_ns, span.id),
        _event(outer, "run_ended", ended, span.end_ns, span.id),
    ]


def _is_in_tool(node: _Node, outer: _Node) -> bool:
    return (
        next((each for each in (node, *node.ancestors()) if each is outer or each.role == "tool"), outer)
        is not outer
    )


def _outcome(span: Span) -> t.RunEnded:
    """A span that ends without an error does not say that the agent reached its goal."""
    stated = {"true": True, "false": False}.get(str(span.first("contextloop.ok")).lower())
    failed = span.is_error or span.first("error.type") or span.first("gen_ai.task.status") == "failure"
    ok = False if stated is None and failed else stated
    return t.RunEnded(ok, span.status_message or None if ok is False else None)


def _call_event(outer: _Node, inner: list[Span]) -> t.Event:
    span = outer.span
    call_id = as_text(span.first(*_CALL_ID) or "")
    identity = call_id if len(call_id) >= _UNIQUE_CALL_ID else span.id
    return _event(outer, "tool_call", call_of(span, *inner), span.end_ns, identity)


def _event(node: _Node, kind: str, payload: t.Payload, nanoseconds: int, identity: str) -> t.Event:
    about = node.settings.get("contextloop.about", [])
    names = [as_text(name) for name in about] if isinstance(about, list) else as_text(about).split(",")
    scope, user = node.setting("contextloop.scope"), node.setting(*_USER)
    return t.Event(
        kind,
        identifier(node.subject),
        payload,
        id=stable_id(node.span.trace, identity, kind),
        about=[identifier(name) for name in [name for name in names if name.strip()][: limits.ABOUT]],
        source=node.span.setting("service.name") or "otlp",
        timestamp=Time(nanoseconds // 1000) if 0 < nanoseconds // 1000 <= LATEST else None,
        scope=scope and identifier(scope),
        owner=user and identifier(f"user/{user}"),
    )
