"""The JSON form of an event, to and from its record. Limits and redaction come after, in `validation`."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events import types as t
from contextloop._events.text import as_text, from_json, to_json
from contextloop._events.times import format_time, parse_time
from contextloop._record import Record

_Reader = Callable[[Any], Any]


class _Envelope(t.Event):
    """An event whose payload has been read already: msgspec cannot choose among untagged records."""

    payload: Any


def decode_event(data: bytes | str) -> t.Event:
    """Read an event from JSON text. Raises `InvalidEvent`."""
    if len(data) > limits.EVENT_BYTES:
        raise InvalidEvent(f"the event is {len(data):,} bytes; the limit is {limits.EVENT_BYTES:,}")
    try:
        value = from_json(data.removeprefix(b"\xef\xbb\xbf") if isinstance(data, bytes) else data)
    except ValueError as error:
        raise InvalidEvent(f"not JSON: {error}") from None
    except RecursionError:
        raise InvalidEvent("the JSON is nested too deeply to read") from None
    return parse_event(value)


def parse_event(value: object) -> t.Event:
    """Read an event from a decoded JSON object. Raises `InvalidEvent`, naming the field."""
    fields = _read_fields(value, t.Event, "")
    name = fields.get("type")
    if not isinstance(name, str):
        raise InvalidEvent("is required, as text such as `tool_call`", "type")
    known = name.strip().lower()
    if known in t.PAYLOADS:
        fields["type"] = known
        given = fields.get("payload", {})
        fields["payload"] = _read(given, t.PAYLOADS[known], "payload.")
        if known == "playbook" and fields["payload"].action:
            _check_when(given)
    else:
        fields["payload"] = t.Signal(to_json(fields.get("payload")))
    return t.Event(*msgspec.structs.astuple(_convert(fields, _Envelope, "")))


def format_event(event: t.Event) -> dict[str, Any]:
    """The JSON form, which `parse_event` reads back to the same event."""
    fields = _write(event)
    if isinstance(event.payload, t.Signal):
        fields["payload"] = from_json(event.payload.data)
    return fields


def _read(value: object, record: type[Record], path: str) -> Any:
    return _convert(_read_fields(value, record, path), record, path)


def _read_fields(value: object, record: type[Record], path: str) -> dict[str, Any]:
    """The record's fields that are present, each through its reader. Null counts as absent."""
    if type(value) is not dict and not isinstance(value, Mapping):
        raise InvalidEvent(f"expected an object, found {to_json(value)[:40]}", path.rstrip("."))
    names, readers = _NAMES[record], _READERS.get(record, {})
    fields = {}
    for key, item in value.items():
        name = key if key in names else _respell(str(key)[:64], record, path)
        if name is None or (item is None and name != "value"):
            continue
        try:
            fields[name] = readers[name](item) if name in readers else item
        except InvalidEvent:
            raise
        except ValueError as error:
            raise InvalidEvent(str(error), path + name) from None
    return fields


@functools.lru_cache(maxsize=1024)
def _respell(key: str, record: type[Record], path: str) -> str | None:
    """The field that `key` spells another way, or None for a stranger. A near miss is refused."""
    names = {name.replace("_", ""): name for name in record.__struct_fields__}
    plain = re.sub(r"[\s_-]", "", key.lower())
    if plain in names:
        return names[plain]
    import difflib

    near = difflib.get_close_matches(plain, names, n=1, cutoff=0.8)
    near += [name for name in names if plain in ("time", "ttl", "duration") and name.startswith(plain)]
    if near and len(plain) <= len(near[0]) + 1:
        raise InvalidEvent(f"is not a field; did you mean `{names[near[0]]}`?", path + key)
    return None


def _convert(fields: dict[str, Any], record: type[Any], path: str) -> Any:
    try:
        return msgspec.convert(fields, record, strict=False)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at ")
        if missing := re.fullmatch(r"Object missing required field `(\w+)`", reason):
            raise InvalidEvent("is required", path + missing[1]) from None
        field = re.search(r"\$\.(\w+)", place)
        raise InvalidEvent(reason[:200], path + (field[1] if field else "")) from None
    except UnicodeError:
        raise InvalidEvent("holds a lone surrogate, which is not Unicode text", path.rstrip(".")) from None


def _scalar(value: Any) -> Any:
    """A number where text is expected, such as an id or an exit code."""
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _labels(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {key: as_text(item) for key, item in value.items() if item is not None}


def _when(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = {"condition" if _keyword(key) == "if" else key: item for key, item in value.items()}
    return _read(value, t.When, "payload.when.")


def _check_when(payload: Mapping[str, Any]) -> None:
    """A misspelt or empty `if` must not be passed over, or the rule would act on every call."""
    if any(_keyword(key) == "if" for key in payload):
        raise InvalidEvent("belongs inside `when`", "payload.if")
    when: Any = next((item for key, item in payload.items() if _keyword(key) == "when"), {})
    for key, item in when.items():
        if _keyword(key) == "if" and item is None:
            raise InvalidEvent("is empty; leave it out to act on every call", "payload.when.if")
        if _keyword(key) not in ("if", *_NAMES[t.When]):
            raise InvalidEvent("is not a field; expected `tool` and `if`", f"payload.when.{str(key)[:64]}")


def _steps(value: Any) -> list[t.WrittenStep]:
    steps = _one_or_many(value)
    if not isinstance(steps, list | tuple):
        raise ValueError("expected a list, each step text or an object with `tool` and `arguments`")
    return [
        t.WrittenStep(step) if isinstance(step, str) else _read(step, t.WrittenStep, "payload.steps.")
        for step in steps
    ]


_NAMES: dict[type[Record], frozenset[str]] = {
    record: frozenset(record.__struct_fields__)
    for record in (t.Event, t.When, t.WrittenStep, *t.PAYLOADS.values())
}
_READERS: dict[type[Record], dict[str, _Reader]] = {
    t.Event: {
        "id": _scalar,
        "about": _one_or_many,
        "timestamp": parse_time,
        "labels": _labels,
        "share": _keyword,
    },
    t.RunStarted: {"reads": _one_or_many, "tools": _one_or_many, "goal": as_text},
    t.RunEnded: {"summary": as_text},
    t.RunCheckpoint: {"state": to_json},
    t.ToolCall: {
        "arguments": to_json,
        "error": as_text,
        "result": as_text,
        "code": _scalar,
        "error_kind": _keyword,
    },
    t.Fact: {"value": lambda value: None if value is None else to_json(value)},
    t.Task: {"due": parse_time},
    t.Change: {"version": _scalar, "previous": _scalar},
    t.Incident: {"id": _scalar, "status": _keyword},
    t.WrittenPlaybook: {"when": _when, "steps": _steps, "action": _keyword},
    t.WrittenStep: {"arguments": to_json},
}
_WRITERS: dict[str, _Reader] = {
    "timestamp": format_time,
    "due": format_time,
    "arguments": from_json,
    "state": from_json,
    "value": from_json,
    "steps": lambda steps: [_write(step) for step in steps],
}


def _write(record: Record) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in msgspec.structs.asdict(record).items():
        if isinstance(value, Record):
            fields[name] = _write(value)
        elif name == "condition" and value is not None:
            fields["if"] = value
        elif value not in (None, [], {}):
            fields[name] = _WRITERS[name](value) if name in _WRITERS else value
        elif name == "value":
            fields[name] = None
    return fields
