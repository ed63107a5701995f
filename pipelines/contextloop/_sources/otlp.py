"""OTLP trace requests, in JSON or protobuf, as events."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event
from contextloop._sources.foreign import decode, shaped
from contextloop._sources.spans import Span, from_spans

_SERVER = 2
_ERROR = 2
_HEX_ID = re.compile(r"(?:[0-9a-fA-F]{16}){0,2}")


class _Json(msgspec.Struct, rename="camel"):
    pass


class _Value(_Json):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [item.plain() for item in self.array_value.values]
        if self.kvlist_value:
            return _json_attributes(self.kvlist_value.values)
        scalars = (self.string_value, self.bool_value, self.int_value, self.double_value)
        return next((scalar for scalar in scalars if scalar is not None), None)


class _Pair(_Json):
    key: str = ""
    value: _Value | None = None


class _Array(_Json):
    values: list[_Value] = []


class _Pairs(_Json):
    values: list[_Pair] = []


class _Attributed(_Json):
    name: str = ""
    attributes: list[_Pair] | None = None


class _Status(_Json):
    code: int | str = 0
    message: str = ""


class _Span(_Attributed, kw_only=True):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    kind: int | str = 0
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    events: list[_Attributed] | None = None
    status: _Status | None = None


class _ScopeSpans(_Json):
    spans: list[_Span] = []


class _ResourceSpans(_Json):
    resource: _Attributed | None = None
    scope_spans: list[_ScopeSpans] = []
    instrumentation_library_spans: list[_ScopeSpans] = []


def is_otlp(value: dict[str, Any]) -> bool:
    return "resourceSpans" in value or "batches" in value


def from_otlp(body: bytes, *, protobuf: bool) -> list[Event]:
    """The events in an export request. Spans that are neither tools nor agents give none."""
    return from_spans(list(_protobuf_spans(body))) if protobuf else from_otlp_json(decode(body))


def from_otlp_json(request: object) -> list[Event]:
    """As `from_otlp`, for decoded JSON. Also reads Tempo's export, which calls the list `batches`."""
    fields = shaped(request, dict[str, Any])
    if fields and not is_otlp(fields):
        raise InvalidEvent("is required; only traces are read, not logs or metrics", "resourceSpans")
    name = "batches" if "batches" in fields else "resourceSpans"
    try:
        return from_spans(list(_json_spans(shaped(fields.get(name) or [], list[_ResourceSpans], name))))
    except RecursionError:
        raise InvalidEvent("an attribute is nested too deeply to read", name) from None


def _json_spans(resources: list[_ResourceSpans]) -> Iterator[Span]:
    for group in resources:
        resource = _json_attributes(group.resource.attributes if group.resource else None)
        for scope in (*group.scope_spans, *group.instrumentation_library_spans):
            for span in scope.spans:
                status = span.status or _Status()
                read = Span(
                    _hex(span.trace_id, "traceId"),
                    _hex(span.span_id, "spanId"),
                    _hex(span.parent_span_id or "", "parentSpanId"),
                    span.name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    _json_attributes(span.attributes),
                    resource,
                    is_server=span.kind in (_SERVER, "SPAN_KIND_SERVER"),
                    is_error=status.code in (_ERROR, "STATUS_CODE_ERROR"),
                    status_message=status.message,
                )
                for event in span.events or ():
                    read.add_event(event.name, _json_attributes(event.attributes))
                yield read


def _json_attributes(pairs: list[_Pair] | None) -> dict[str, Any]:
    return {pair.key: pair.value.plain() for pair in pairs or () if pair.value}


def _hex(text: str, field: str) -> str:
    """OTLP asks for hex, and protobuf's own JSON printer writes base64."""
    if _HEX_ID.fullmatch(text):
        return text.lower()
    try:
        return base64.b64decode(text, validate=True).hex()
    except ValueError:
        raise InvalidEvent(f"expected hex or base64, found {text[:40]!r}", field) from None


def _protobuf_spans(body: bytes) -> Iterator[Span]:
    try:
        from google.protobuf.message import DecodeError
        from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
    except ImportError:
        raise InvalidEvent("reading OTLP protobuf needs contextloop's `gateway` or `bridge` extra") from None
    try:
        request = TracesData.FromString(body)
    except DecodeError:
        raise InvalidEvent("not an OTLP trace request in protobuf") from None
    for group in request.resource_spans:
        resource = _protobuf_attributes(group.resource.attributes)
        for scope in group.scope_spans:
            for span in scope.spans:
                read = Span(
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    span.name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    _protobuf_attributes(span.attributes),
                    resource,
                    is_server=span.kind == _SERVER,
                    is_error=span.status.code == _ERROR,
                    status_message=span.status.message,
                )
                for event in span.events:
                    read.add_event(event.name, _protobuf_attributes(event.attributes))
                yield read


def _protobuf_attributes(pairs: Iterable[Any]) -> dict[str, Any]:
    return {pair.key: _protobuf_value(pair.value) for pair in pairs}


def _protobuf_value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_protobuf_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _protobuf_attributes(value.kvlist_value.values)
        case "string_value" | "bool_value" | "int_value" | "double_value" as kind:
            return getattr(value, kind)
    return None
