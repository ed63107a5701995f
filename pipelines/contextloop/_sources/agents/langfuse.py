"""Langfuse's exports: a trace with its observations, or a table of the observations of many traces."""

import contextlib
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import types as t
from contextloop._events.text import from_json
from contextloop._record import Time
from contextloop._sources import transcripts
from contextloop._sources.foreign import (
    identifier,
    loose_time,
    object_at,
    objects_in,
    shaped,
    stable_id,
    text_at,
)
from contextloop._sources.goals import goal_in
from contextloop._sources.runs import Run
from contextloop._sources.spans import Span, from_spans
from contextloop._sources.tally import NO_RESULT, Tally

NAME = "Langfuse"
SOURCE = "langfuse"

# A table is in order of time, so the rows of traces that ran together are mixed.
OPEN_TRACES = 256
_TYPES = (
    *("SPAN", "GENERATION", "EVENT", "AGENT", "TOOL"),
    *("CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_PROMPT_NAMES = ("input", "query", "question", "prompt", "task", "message", "user_input", "text")


class _Observation(msgspec.Struct, rename="camel"):
    id: str
    type: str
    start_time: Any
    trace_id: str | None = None
    parent_observation_id: str | None = None
    end_time: Any = None
    name: str | None = None
    level: str | None = None
    status_message: str | None = None
    session_id: str | None = None
    user_id: str | None = None
    input: Any = None
    output: Any = None
    metadata: Any = None


def claims(value: dict[str, Any]) -> bool:
    """Whether this is one trace, as the page downloads it or the API returns it."""
    trace = object_at(value, "trace") or value
    is_trace = "id" in trace and "timestamp" in trace and ("projectId" in trace or "project_id" in trace)
    return any(map(_is_observation, objects_in(value.get("observations")))) or (is_trace and "tags" in trace)


def read(value: dict[str, Any], tally: Tally) -> list[t.Event]:
    """One run. Raises `InvalidEvent`."""
    fields = _camel(object_at(value, "trace") or value)
    trace = _Trace(shaped(fields.get("id"), str, "id"), tally)
    trace.session, trace.user = text_at(fields, "sessionId"), text_at(fields, "userId")
    trace.prompt = _decoded(fields.get("input"))
    for index, row in enumerate(objects_in(value.get("observations") or fields.get("observations"))):
        trace.add(shaped(_camel(row), _Observation, f"observations[{index}]"))
    if not trace.times:
        tally.left_out["Langfuse traces that came without their observations"] += 1
    return trace.events()


class Table:
    """Reads rows of observations, and holds the traces that had a row most lately."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._traces: dict[str, _Trace] = {}

    @staticmethod
    def claims(row: dict[str, Any]) -> bool:
        return _is_observation(row)

    def read(self, row: dict[str, Any]) -> list[t.Event]:
        observation = shaped(_camel(row), _Observation)
        name = observation.trace_id or observation.id
        trace = self._traces.pop(name) if name in self._traces else _Trace(name, self._tally)
        self._traces[name] = trace
        trace.add(observation)
        if len(self._traces) > OPEN_TRACES:
            return self._traces.pop(next(iter(self._traces))).events()
        return []

    def close(self) -> list[t.Event]:
        traces, self._traces = sorted(self._traces.values(), key=lambda trace: trace.times), {}
        return [event for trace in traces for event in trace.events()]


class _Trace:
    """What is needed of a trace: its tool spans, its root, and its last request to a model."""

    def __init__(self, name: str, tally: Tally) -> None:
        self.session = self.user = ""
        self.prompt: object = None
        self.times: list[Time] = []
        self._name, self._tally = name, tally
        self._spans: list[Span] = []
        self._ended = t.RunEnded()
        self._last_request: tuple[Time, object] = (Time(0), None)

    def add(self, row: _Observation) -> None:
        if (start := loose_time(row.start_time, assume_utc=True)) is None:
            raise InvalidEvent("expected a time such as 2026-07-01T14:32:00Z", "startTime")
        end = loose_time(row.end_time, assume_utc=True) or start
        self.times = [min(start, *self.times[:1], end), max(end, *self.times[1:], start)]
        self.session, self.user = self.session or row.session_id or "", self.user or row.user_id or ""
        kind, failed = row.type.strip().upper(), (row.level or "").strip().upper() == "ERROR"
        if kind not in _TYPES:
            self._tally.left_out["Langfuse observations of an unknown type"] += 1
        if kind == "GENERATION" and row.input and start >= self._last_request[0]:
            self._last_request = (start, _decoded(row.input))
        # Before Langfuse had the type TOOL, only the attributes that came by OpenTelemetry marked a tool.
        attributes = dict(object_at(_decoded(row.metadata), "attributes"))
        if kind == "TOOL":
            attributes["gen_ai.operation.name"] = "execute_tool"
        parent = row.parent_observation_id or ""
        span = Span(self._name, row.id, parent, row.name or "", start * 1000, end * 1000, attributes)
        if span.role == "tool":
            given = {"gen_ai.tool.call.arguments": row.input, "gen_ai.tool.call.result": row.output}
            attributes.update({name: _decoded(held) for name, held in given.items() if held is not None})
            span.is_error, span.status_message = failed, row.status_message or ""
            if row.end_time or row.output is not None or failed:
                self._spans.append(span)
            else:
                self._tally.left_out[NO_RESULT] += 1
        elif not parent:
            self.prompt = self.prompt or _decoded(row.input)
            if failed:
                self._ended = t.RunEnded(False, row.status_message)

    def events(self) -> list[t.Event]:
        if not self.times:
            return []
        asked_at, request = self._last_request
        # The messages repeat the calls that the tool spans give, so they count only where there are none.
        heard = _conversation(request, Tally() if self._spans else self._tally)
        if self._spans:
            found = [event for event in from_spans(self._spans) if event.type == "tool_call"]
            calls = [(event.payload, event.timestamp, event.id) for event in found]
        else:
            calls = [
                (call, asked_at, stable_id(self._name, n, call)) for n, call in enumerate(_last_turn(heard))
            ]
        started = t.RunStarted(goal=_goal(self.prompt) or _goal(request), tools=heard.started.tools)
        return [
            self._event("run_started", started, self.times[0], stable_id(self._name, started)),
            *(self._event("tool_call", *call) for call in calls),
            self._event("run_ended", self._ended, self.times[1], stable_id(self._name, self._ended)),
        ]

    def _event(self, kind: str, payload: t.Payload, time: Time | None, id_: str | None) -> t.Event:
        subject = identifier(f"run/{self.session or self._name}")
        owner = identifier(f"user/{self.user}") if self.user else None
        return t.Event(kind, subject, payload, id=id_, source=SOURCE, timestamp=time, owner=owner)


def _conversation(value: object, tally: Tally) -> Run:
    """An input is whatever the program logged, so one that is no transcript is no fault."""
    if transcripts.is_transcript(value):
        with contextlib.suppress(InvalidEvent):
            own = Tally(not_understood=tally.not_understood)
            return transcripts.read_transcript(object_at(value) or {"messages": value}, own)
    return Run(SOURCE, tally)


def _last_turn(run: Run) -> list[t.Payload]:
    """The calls since the user last spoke. The earlier ones belong to earlier traces of the session."""
    calls: list[t.Payload] = []
    for kind, payload, _ in run.steps:
        if kind == "user_message_sent":
            calls.clear()
        elif kind == "tool_call":
            calls.append(payload)
    return calls


def _goal(given: object) -> str | None:
    """The user's last message in a conversation, or the text that the traced function was given."""
    steps = reversed(_conversation(given, Tally()).steps)
    said = [payload for kind, payload, _ in steps if kind == "user_message_sent"]
    texts = [from_json(payload.data)["text"] for payload in said if isinstance(payload, t.Signal)]
    fields = object_at(given, "kwargs") or object_at(given)
    positional = object_at(given).get("args")
    texts += [given, *map(fields.get, _PROMPT_NAMES), *(positional if isinstance(positional, list) else ())]
    return next(filter(None, (goal_in(text) for text in texts if isinstance(text, str))), None)


def _is_observation(row: dict[str, Any]) -> bool:
    names = row.keys()
    has_trace = names >= {"traceId", "startTime"} or names >= {"trace_id", "start_time"}
    return has_trace and "id" in row and bool(text_at(row, "type")) and "attributes" not in row


def _camel(row: dict[str, Any]) -> dict[str, Any]:
    """A bucket's export and the Python SDK write names in snake case."""
    split = (name.split("_") for name in row)
    return dict(
        zip((first + "".join(map(str.title, rest)) for first, *rest in split), row.values(), strict=True)
    )


def _decoded(value: object) -> object:
    """Inputs, outputs and metadata come as JSON text in some exports, and as values in others."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with contextlib.suppress(ValueError, RecursionError):
            return from_json(value)
    return value
