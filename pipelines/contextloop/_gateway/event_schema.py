"""The JSON form of an event as OpenAPI schemas, made from the records so that the two cannot drift apart."""

import types
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from contextloop._events import limits
from contextloop._events import types as t
from contextloop._record import Record, Time

Schema = dict[str, Any]

EVENT: Schema = {"$ref": "#/components/schemas/Event"}

_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number"}
_BARRED = r"\u0000-\u001f\u007f-\u009f\u2028\u2029"
_SPACES = r" \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"
SUBJECT = {
    "type": "string",
    "minLength": 1,
    "maxLength": limits.SUBJECT_CHARS,
    "pattern": f"^[^_{_BARRED}{_SPACES}]([^{_BARRED}]*[^{_BARRED}{_SPACES}])?$",
    "examples": ["doc/pricing"],
}
_ANY_JSON = ("arguments", "state", "value", "result", "error")
_SPECIAL: dict[str, Schema] = {
    **{name: {} for name in _ANY_JSON},
    "subject": SUBJECT,
    "target": SUBJECT,
    "about": {"type": "array", "items": SUBJECT, "maxItems": limits.ABOUT},
    "reads": {"type": "array", "items": SUBJECT, "maxItems": limits.READS},
    "code": {"type": ["string", "number", "null"]},
}
_SIGNAL_PAYLOAD = (
    f'Any JSON. `{t.NOTE}` takes `{{"text": ...}}`: what a run learned, for later runs like it. '
    f"`{t.USER_TURN}` takes nothing, and lifts the guard's blocks."
)
_EXAMPLES = [
    {"type": "fact", "subject": "doc/pricing", "payload": {"name": "pro plan", "value": "$49"}},
    {
        "type": "run_started",
        "subject": "run/4711",
        "payload": {"goal": "Invoice c-410 for 1200 cents", "tools": ["create_invoice"]},
        "share": "values",
    },
    {
        "type": t.NOTE,
        "subject": "run/4711",
        "payload": {"text": "Due dates are DD.MM.YYYY."},
        "share": "values",
    },
]


def event_schemas() -> dict[str, Schema]:
    """`Event`, and one schema for each of its types."""
    kinds = {
        f"{payload.__name__}Event": _event({"const": name}, _object(payload))
        for name, payload in t.PAYLOADS.items()
    }
    other = {
        "type": "string",
        "minLength": 1,
        "maxLength": limits.NAME_CHARS,
        "not": {"enum": [*t.PAYLOADS]},
        "examples": [t.NOTE, t.USER_TURN],
    }
    kinds["SignalEvent"] = _event(other, {"description": _SIGNAL_PAYLOAD})
    choices = [{"$ref": f"#/components/schemas/{name}"} for name in kinds]
    return {"Event": {"description": t.Event.__doc__, "oneOf": choices, "examples": _EXAMPLES}, **kinds}


def _event(name: Schema, payload: Schema) -> Schema:
    event = _object(t.Event, type=name, payload=payload)
    if not payload.get("required"):
        event["required"].remove("payload")
    return event


def _object(record: type[Record], **given: Schema) -> Schema:
    properties = {}
    for name, hint in get_type_hints(record, include_extras=True).items():
        kind, doc = get_args(hint)
        schema = given.get(name, _SPECIAL.get(name))
        description = doc.replace("as JSON text", "as any JSON")
        spelled = "if" if name == "condition" else name
        properties[spelled] = {"description": description, **(_schema(kind) if schema is None else schema)}
    required = [field.name for field in msgspec.structs.fields(record) if field.required]
    return {"type": "object", "description": record.__doc__, "properties": properties, "required": required}


def _schema(kind: Any) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return {"anyOf": [_schema(arguments[0]), {"type": "null"}]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1])}
    if kind is Time:
        return {"type": ["string", "number"], "format": "date-time"}
    return {"type": _SCALARS[kind]} if kind in _SCALARS else _object(kind)
