"""CloudEvents 1.0 over HTTP and Kafka, in binary, structured and batch mode."""

import base64
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events.json_form import parse_event
from contextloop._events.text import as_text
from contextloop._events.types import Event
from contextloop._sources import cdevents
from contextloop._sources.foreign import decode, identifier, shaped, stable_id, time_at

_Extension = str | int | bool | None
_ESCAPE = re.compile(r"\\(.)")


class _CloudEvent(msgspec.Struct):
    specversion: str
    id: str
    source: str
    type: str
    subject: str | None = None
    time: str | None = None
    datacontenttype: str | None = None
    data: Any = None
    data_base64: str | None = None
    about: _Extension = None
    scope: _Extension = None
    owner: _Extension = None


def from_cloudevents(headers: Mapping[str, str], body: bytes) -> list[Event]:
    """The events in an HTTP request or a Kafka record. Header names are in lower case."""
    content_type = headers.get("content-type", "").strip().lower()
    # Only the HTTP binding quotes and percent-encodes its headers.
    attributes = {
        name[3:]: _header_value(value) if name[2] == "-" else value
        for name, value in headers.items()
        if name.startswith(("ce-", "ce_"))
    }
    if attributes and not content_type.startswith("application/cloudevents"):
        return [from_structured({**attributes, "data": _data(body, content_type, "data")})]
    value = decode(body)
    if isinstance(value, list):
        return [from_structured(item, f"[{index}]") for index, item in enumerate(value)]
    return [from_structured(value)]


def from_structured(value: object, field: str = "") -> Event:
    """One event in the JSON format, or a CDEvent with no envelope. Raises `InvalidEvent`."""
    if isinstance(value, dict) and cdevents.is_cdevent(value):
        return cdevents.from_cdevent(value, field)
    event = shaped(value, _CloudEvent, field)
    below = f"{field}." if field else ""
    for name in ("id", "source", "type"):
        if not getattr(event, name).strip():
            raise InvalidEvent("is empty", below + name)
    data = event.data
    if event.data_base64 is not None:
        try:
            raw = base64.b64decode(event.data_base64, validate=True)
        except ValueError:
            raise InvalidEvent("is not base64", f"{below}data_base64") from None
        data = _data(raw, (event.datacontenttype or "").lower(), f"{below}data_base64")
    if event.type.startswith(cdevents.PREFIX):
        return cdevents.from_cdevent(data, f"{below}data")
    time = time_at(event.time, f"{below}time")
    fields = {
        "type": identifier(event.type.removeprefix("contextloop."), limits.NAME_CHARS),
        "subject": identifier(event.subject or event.source),
        "id": stable_id(event.source, event.id),
        "source": event.source,
        "about": [name.strip() for name in _text(event.about).split(",") if name.strip()],
        "scope": _text(event.scope) or None,
        "owner": _text(event.owner) or None,
        "payload": data,
    }
    try:
        return msgspec.structs.replace(parse_event(fields), timestamp=time)
    except InvalidEvent as error:
        raise InvalidEvent(error.reason, below + error.field.replace("payload", "data", 1)) from None


def _header_value(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] == '"'
    return unquote(_ESCAPE.sub(r"\1", value[1:-1]) if is_quoted else value)


def _text(extension: _Extension) -> str:
    """An extension as it would be written in a header."""
    return "" if extension is None else as_text(extension)


def _data(body: bytes, content_type: str, field: str) -> Any:
    if not body:
        return None
    if content_type.partition(";")[0].strip().endswith("json"):
        return decode(body, field)
    try:
        return body.decode(errors="replace") if content_type else decode(body)
    except InvalidEvent:
        return body.decode(errors="replace")
