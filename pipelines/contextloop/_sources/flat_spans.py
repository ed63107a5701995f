"""Spans in a flat list, with attributes as an object, as SDKs, ADOT and Phoenix write them."""

import re
from typing import Any

from contextloop._errors import InvalidEvent
from contextloop._events.text import as_text
from contextloop._events.types import Event
from contextloop._sources.foreign import time_at
from contextloop._sources.span import Span
from contextloop._sources.spans import from_spans

HELD_BYTES = 32 << 20
"""Past about this many bytes of spans, the traces that were added to longest ago are taken as whole."""

_TRACE = ("trace_id", "traceId", "context.trace_id")
_ID = ("span_id", "spanId", "context.span_id", "id")
_PARENT = (
    "parent_span_id",
    "parentSpanId",
    "parent_id",
    "parentId",
    "parent.span_id",
    "parentSpanContext.spanId",
)
_START = ("start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime", "timestamp")
_END = ("end_time", "endTimeUnixNano", "end_time_unix_nano", "endTime")
_STATUS = ("status.code", "status.status_code", "status_code", "status")
_MESSAGE = ("status.message", "status.description", "status_message")
_COLUMN = "attributes."
_NO_ZONE = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]{5,18}")
_LONGEST_NAME = 100
_ATTRIBUTE_BYTES = 150


class FlatSpans:
    """Reads the JSON values of one file in turn. A trace's spans may lie among them in any order."""

    def __init__(self) -> None:
        self._traces: dict[str, _Trace] = {}
        self._held = 0

    @staticmethod
    def claims(value: object) -> bool:
        """Whether this is one span, ADOT's log record for one, or an object with a list of them."""
        return _is_record(value) or any(map(_is_record, _listed(value)[1]))

    def read(self, value: object) -> list[Event]:
        """Take in a value that it claims, and return the events of any traces that must make room.

        Raises `InvalidEvent` for the first span that cannot be read, once the others have been taken in.
        """
        name, records = ("", [value]) if _is_record(value) else _listed(value)
        session = _field(value, "session_id", "sessionId") if name else None
        faults = []
        for index, record in enumerate(records):
            try:
                self._hold(record, session)
            except InvalidEvent as error:
                place = f"{name}[{index}].{error.field}" if name else error.field
                faults.append(InvalidEvent(error.reason, place.rstrip(".")))
        if faults:
            raise faults[0]
        oldest = []
        while self._held > HELD_BYTES and len(self._traces) > 1:
            oldest.append(self._traces.pop(next(iter(self._traces))))
            self._held -= oldest[-1].size
        return _events(oldest)

    def finish(self) -> list[Event]:
        """The events of all that is still held. Call it at the end of the file."""
        traces, self._traces, self._held = list(self._traces.values()), {}, 0
        return _events(traces)

    def _hold(self, record: Any, session: object) -> None:
        if not (isinstance(record, dict) and _field(record, *_TRACE) and _field(record, *_ID)):
            raise InvalidEvent("expected a span, with a trace id and a span id")
        span = _span(record)
        if session:
            span.resource.setdefault("session.id", session)
        trace = self._traces.pop(span.trace, None) or _Trace()
        self._traces[span.trace] = trace
        if "body" in record and _field(record, *_START) is None:
            trace.logged.setdefault(span.id, {}).update(span.attributes)
        else:
            trace.spans.append(span)
        values = (*span.attributes.values(), *span.resource.values(), span.name, span.exception)
        size = sum(_ATTRIBUTE_BYTES + len(as_text(value)) for value in values)
        trace.size += size
        self._held += size


class _Trace:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        # These are the attributes that ADOT moved out of each span, by the span's id.
        self.logged: dict[str, dict[str, Any]] = {}
        self.size = 0


def _events(traces: list[_Trace]) -> list[Event]:
    for trace in traces:
        for span in trace.spans:
            span.attributes = trace.logged.get(span.id, {}) | span.attributes
    return from_spans([span for trace in traces for span in trace.spans], whole=True)


def _is_record(value: object) -> bool:
    if not (isinstance(value, dict) and _field(value, *_TRACE) and _field(value, *_ID)):
        return False
    has_attributes = "attributes" in value or any(name.startswith(_COLUMN) for name in value)
    return has_attributes or "span_kind" in value or isinstance(value.get("body"), dict)


def _listed(value: object) -> tuple[str, list[Any]]:
    """The list of spans in an object, with its name. Phoenix's API calls it `data`."""
    lists = ((name, _field(value, name)) for name in ("spans", "data"))
    return next(((name, items) for name, items in lists if isinstance(items, list)), ("", []))


def _field(record: object, *names: str) -> Any:
    """The first of these that has a value. A name with a dot is a column's, or a path of two steps."""
    if not isinstance(record, dict):
        return None
    for name in names:
        outer, _, inner = name.partition(".")
        value = record.get(name)
        if value is None and inner:
            value = _field(record.get(outer), inner)
        if value not in (None, ""):
            return value
    return None


def _span(record: dict[str, Any]) -> Span:
    columns = {
        name.removeprefix(_COLUMN): value for name, value in record.items() if name.startswith(_COLUMN)
    }
    attributes = _flattened(columns) | _flattened(_object(record, "attributes"))
    # Phoenix moves OpenInference's kind out of the attributes.
    if record.get("span_kind"):
        attributes.setdefault("openinference.span.kind", record["span_kind"])
    start, end = _nanoseconds(record, _START), _nanoseconds(record, _END)
    # The JavaScript SDK gives a duration, in microseconds.
    if (
        not end
        and start
        and isinstance(duration := record.get("duration"), int | float)
        and 0 <= duration < 1e15
    ):
        end = start + round(duration * 1000)
    span = Span(
        _hex(_field(record, *_TRACE), 32),
        _hex(_field(record, *_ID), 16),
        _hex(_field(record, *_PARENT) or "", 16),
        as_text(record.get("name") or ""),
        start,
        end or start,
        attributes,
        _flattened(_object(record, "resource.attributes") or _object(record, "resource")),
        is_server=as_text(record.get("kind")).upper().endswith("SERVER"),
        is_error=as_text(_field(record, *_STATUS)).upper()
        in ("2", "ERROR", "STATUS_CODE_ERROR", "STATUSCODE.ERROR"),
        status_message=as_text(_field(record, *_MESSAGE) or ""),
    )
    events = _field(record, "events", "span_events")
    for event in events if isinstance(events, list) else ():
        span.add_event(as_text(_field(event, "name", "event_name")), _flattened(_object(event, "attributes")))
        _put_back(span, _field(event, "body"))
    _put_back(span, record.get("body"))
    return span


def _put_back(span: Span, body: object) -> None:
    """ADOT moves a span's input and output into the body of a log record, as lists of messages."""
    for side, role, field in (("input", "user", "content"), ("output", "assistant", "message")):
        messages = _field(body, f"{side}.messages")
        for message in messages if isinstance(messages, list) else ():
            if _field(message, "role") in (role, "tool") and (content := _field(message, "content")):
                # What had been an event of the span comes as that event's attributes.
                span.attributes[f"{side}.value"] = _field(content, field) or content


def _object(record: object, name: str) -> dict[str, Any]:
    value = _field(record, name) or {}
    if not isinstance(value, dict):
        raise InvalidEvent("expected an object of names and values", name)
    return value


def _flattened(attributes: dict[str, Any]) -> dict[str, Any]:
    """Phoenix nests `tool.name` as an object in an object. Each level is kept, as any may be the value."""
    flat, unseen = {}, list(attributes.items())
    while unseen:
        name, value = unseen.pop()
        if value is not None:
            flat[name] = value
        if isinstance(value, dict | list) and len(name) < _LONGEST_NAME:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            unseen += [(f"{name}.{key}", item) for key, item in items]
    return flat


def _hex(value: object, digits: int) -> str:
    """An id as OTLP spells it, so that a span counts once whichever way it comes."""
    return f"{value:0{digits}x}" if isinstance(value, int) else as_text(value).lower().removeprefix("0x")


def _nanoseconds(record: dict[str, Any], names: tuple[str, ...]) -> int:
    name = next((name for name in names if record.get(name) is not None), names[0])
    value = record.get(name)
    # A span's times are in UTC, even where a table's export has dropped the zone.
    if isinstance(value, str) and _NO_ZONE.fullmatch(value):
        value += "Z"
    return (time_at(value, name) or 0) * 1000
