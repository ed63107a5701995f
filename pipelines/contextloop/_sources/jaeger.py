"""Traces as Jaeger's page and query API export them."""

from typing import Any

import msgspec

from contextloop._events.types import Event
from contextloop._sources.foreign import shaped
from contextloop._sources.spans import Span, from_spans

_NAMES = {
    "trace": "traceID",
    "span": "spanID",
    "process": "processID",
    "operation": "operationName",
    "start_us": "startTime",
    "service": "serviceName",
}


class _Json(msgspec.Struct, rename=_NAMES):
    pass


class _Tag(_Json):
    key: str
    value: Any = None


class _Log(_Json):
    fields: list[_Tag] = []


class _Reference(_Json):
    span: str


class _Span(_Json):
    trace: str
    span: str
    operation: str = ""
    process: str = ""
    start_us: int = 0
    duration: int = 0
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None


class _Process(_Json):
    service: str = ""
    tags: list[_Tag] | None = None


class _Trace(_Json):
    spans: list[_Span]
    processes: dict[str, _Process] = {}


def is_jaeger(value: dict[str, Any]) -> bool:
    traces = value.get("data")
    return isinstance(traces, list) and any(isinstance(each, dict) and "traceID" in each for each in traces)


def from_jaeger(export: dict[str, Any]) -> list[Event]:
    """Raises `InvalidEvent`."""
    traces = shaped(export["data"], list[_Trace], "data")
    return from_spans([_span(span, trace) for trace in traces for span in trace.spans], whole=True)


def _span(span: _Span, trace: _Trace) -> Span:
    tags, process = _values(span.tags), trace.processes.get(span.process, _Process())
    read = Span(
        span.trace,
        span.span,
        span.references[0].span if span.references else "",
        span.operation,
        span.start_us * 1000,
        (span.start_us + span.duration) * 1000,
        tags,
        {**_values(process.tags), "service.name": process.service},
        is_server=tags.get("span.kind") == "server",
        is_error=tags.get("otel.status_code") == "ERROR" or tags.get("error") is True,
        status_message=str(tags.get("otel.status_description", "")),
    )
    for log in span.logs or ():
        fields = _values(log.fields)
        read.add_event(str(fields.get("event")), fields)
    return read


def _values(tags: list[_Tag] | None) -> dict[str, Any]:
    return {tag.key: tag.value for tag in tags or ()}
