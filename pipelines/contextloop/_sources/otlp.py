"""OTLP trace requests, in JSON or protobuf, as events."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.text import well_formed
from contextloop._events.types import Event
from contextloop._sources.foreign import shaped
from contextloop._sources.spans import OddSpans, Span, from_spans

_Read = TypeVar("_Read")

_SERVER = 2
_ERROR = 2
_HEX_ID = re.compile(r"(?:[0-9a-fA-F]{16}){0,2}")


class _Json(msgspec.Struct, rename="camel"):
    """Protobuf's JSON form allows null for any field, and means by it that the field is absent."""


class _Value(_Json):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [item and item.plain() for item in self.array_value.values or ()]
        if self.kvlist_value:
            return _attributes(self.kvlist_value.values)
        if self.string_value is not None:
            return well_formed(self.string_value)
        scalars = (self.bool_value, self.int_value, self.double_value)
        return next((scalar for scalar in scalars if scalar is not None), None)


class _Pair(_Json):
    key: str | None = None
    value: _Value | None = None


class _Array(_Json):
    values: list[_Value | None] | None = None


class _Pairs(_Json):
    values: list[_Pair] | None = None


class _Attributed(_Json):
    name: str | None = None
    attributes: list[_Pair] | None = None


class _Status(_Json):
    code: int | str | None = None
    message: str | None = None


class _Span(_Attributed, kw_only=True):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    events: list[_Attributed] | None = None
    status: _Status | None = None


class _ScopeSpans(_Json):
    spans: list[Any] | None = None


class _ResourceSpans(_Json):
    resource: Any = None
    scope_spans: list[_ScopeSpans] | None = None
    instrumentation_library_spans: list[_ScopeSpans] | None = None


def is_otlp(value: dict[str, Any]) -> bool:
    return "resourceSpans" in value or "batches" in value


def from_otlp(body: bytes, *, protobuf: bool) -> list[Event]:
    """The events in an export request. Spans that are neither tools nor agents give none.

    Raises `InvalidEvent`. If only some spans are at fault it is an `OddSpans`, with the others' events.
    """
    if not protobuf:
        return from_otlp_json(_decode(body))
    try:
        from contextloop._sources.otlp_protobuf import protobuf_spans
    except ImportError:
        raise InvalidEvent("reading OTLP protobuf needs contextloop's `gateway` or `bridge` extra") from None
    return from_spans(list(protobuf_spans(body)))


def from_otlp_json(request: object) -> list[Event]:
    """As `from_otlp`, for decoded JSON. Also reads Tempo's export, which calls the list `batches`."""
    fields = shaped(request, dict[str, Any])
    if fields and not is_otlp(fields):
        raise InvalidEvent("is required; only traces are read, not logs or metrics", "resourceSpans")
    name = "batches" if "batches" in fields else "resourceSpans"
    spans, first_fault, faults = [], None, 0
    for span in _json_spans(shaped(fields.get(name) or [], list[_ResourceSpans], name), name):
        if isinstance(span, Span):
            spans.append(span)
        else:
            first_fault, faults = first_fault or span, faults + 1
    if first_fault:
        raise OddSpans(first_fault, faults, from_spans(spans)) if spans else first_fault
    return from_spans(spans)


def validated(
    read: Callable[[], list[Event]], validate: Callable[[Event], Event]
) -> tuple[list[Event], OddSpans | None]:
    """Those events of a batch that can be stored, and what was wrong with the rest.

    An exporter never sends a refused batch again, so one odd span must not cost the others.
    """
    try:
        events, odd = read(), None
    except OddSpans as error:
        events, odd = error.events, error
    kept: list[Event] = []
    for event in events:
        try:
            kept.append(validate(event))
        except InvalidEvent as fault:
            odd = OddSpans(odd or fault, odd.count + 1 if odd else 1, kept)
    return kept, odd


def _decode(body: bytes) -> Any:
    """Unlike msgspec, the standard decoder takes the half of an emoji that a length limit leaves."""
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise InvalidEvent(f"not JSON: {error}") from None
    except RecursionError:
        raise InvalidEvent("the JSON is nested too deeply to read") from None


def _json_spans(groups: list[_ResourceSpans], name: str) -> Iterator[Span | InvalidEvent]:
    """Each span, or why it cannot be read. A resource that cannot be read costs its own spans."""
    for group_index, group in enumerate(groups):
        path = f"{name}[{group_index}]"
        resource = _attempt(f"{path}.resource", _resource, group.resource)
        lists = {
            "scopeSpans": group.scope_spans,
            "instrumentationLibrarySpans": group.instrumentation_library_spans,
        }
        for field, scopes in lists.items():
            for scope_index, scope in enumerate(scopes or ()):
                for index, span in enumerate(scope.spans or ()):
                    place = f"{path}.{field}[{scope_index}].spans[{index}]"
                    yield _attempt(place, _span, span, resource) if isinstance(resource, dict) else resource


def _attempt(place: str, read: Callable[..., _Read], *arguments: object) -> _Read | InvalidEvent:
    try:
        return read(place, *arguments)
    except InvalidEvent as fault:
        return fault
    except RecursionError:
        return InvalidEvent("an attribute is nested too deeply to read", place)


def _resource(place: str, value: object) -> dict[str, Any]:
    return _attributes(shaped(value or {}, _Attributed, place).attributes)


def _span(place: str, value: object, resource: dict[str, Any]) -> Span:
    span = shaped(value, _Span, place)
    status = span.status or _Status()
    read = Span(
        _hex(span.trace_id, f"{place}.traceId"),
        _hex(span.span_id, f"{place}.spanId"),
        _hex(span.parent_span_id or "", f"{place}.parentSpanId"),
        well_formed(span.name or ""),
        span.start_time_unix_nano or 0,
        span.end_time_unix_nano or 0,
        _attributes(span.attributes),
        resource,
        is_server=span.kind in (_SERVER, "SPAN_KIND_SERVER"),
        is_error=status.code in (_ERROR, "STATUS_CODE_ERROR"),
        status_message=well_formed(status.message or ""),
    )
    for event in span.events or ():
        read.add_event(event.name or "", _attributes(event.attributes))
    return read


def _attributes(pairs: list[_Pair] | None) -> dict[str, Any]:
    return {pair.key or "": pair.value.plain() for pair in pairs or () if pair.value}


def _hex(text: str, field: str) -> str:
    """OTLP asks for hex, and protobuf's own JSON printer writes base64."""
    if _HEX_ID.fullmatch(text):
        return text.lower()
    try:
        return base64.b64decode(text, validate=True).hex()
    except ValueError:
        raise InvalidEvent(f"expected hex or base64, found {text[:40]!r}", field) from None
