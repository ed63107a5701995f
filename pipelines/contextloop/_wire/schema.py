"""The Avro schema of a record class, and the fingerprint of any schema."""

import functools
import inspect
import json
import re
from typing import Any, NamedTuple

from contextloop._record import Record
from contextloop._wire.shapes import REQUIRED, Field, Shape, fields_of

AVRO_NAMESPACE = "contextloop"

_OTHER_TIME_UNIT = re.compile(r'"logicalType"\s*:\s*"(?:local-)?timestamp-(?:millis|nanos)"')


class Schema(NamedTuple):
    text: str
    canonical: str
    """Avro's Parsing Canonical Form: only what decides the bytes."""
    fingerprint: bytes
    """CRC-64-AVRO of the canonical form, little-endian, as single-object encoding has it."""

    @property
    def has_other_time_unit(self) -> bool:
        """Whether some time is not in microseconds, which the canonical form does not show."""
        return bool(_OTHER_TIME_UNIT.search(self.text))


def parse(text: str) -> Schema:
    """Raises `ValueError` unless `text` is an Avro schema."""
    from fastavro.schema import fingerprint, to_parsing_canonical_form

    try:
        canonical = to_parsing_canonical_form(json.loads(text))
    except Exception as error:  # fastavro raises whatever a malformed schema happens to trip
        raise ValueError(f"not an Avro schema: {error!r:.200}") from None
    return Schema(text, canonical, bytes.fromhex(fingerprint(canonical, "CRC-64-AVRO")))


@functools.cache
def schema_of(cls: type[Record]) -> Schema:
    return parse(json.dumps(definition(cls), separators=(",", ":")))


def full_name(cls: type[Record]) -> str:
    return f"{AVRO_NAMESPACE}.{cls.__name__}"


def definition(cls: type[Record], *, logical_types: bool = True) -> dict[str, Any]:
    """The schema as JSON data. Without `logical_types`, a time is a plain long."""
    return _Definer(logical_types).record(cls)


class _Definer:
    """Defines each record where it first appears, and names it after that."""

    def __init__(self, logical_types: bool) -> None:
        self._time = {"type": "long", "logicalType": "timestamp-micros"} if logical_types else "long"
        self._defined: dict[str, type[Record]] = {}

    def record(self, cls: type[Record]) -> dict[str, Any]:
        self._defined[cls.__name__] = cls
        return {
            "type": "record",
            "name": cls.__name__,
            "namespace": AVRO_NAMESPACE,
            "doc": " ".join(inspect.cleandoc(cls.__doc__ or "").split()),
            "fields": [self._field(field) for field in fields_of(cls)],
        }

    def _field(self, field: Field) -> dict[str, Any]:
        default = {} if field.default is REQUIRED else {"default": _json_default(field.default)}
        return {"name": field.name, "doc": field.doc, "type": self._type(field.shape), **default}

    def _type(self, shape: Shape) -> Any:
        match shape.kind:
            case "time":
                return self._time
            case "array":
                return {"type": "array", "items": self._type(shape.parts[0])}
            case "map":
                return {"type": "map", "values": self._type(shape.parts[0])}
            case "union":
                return [self._type(branch) for branch in shape.parts]
            case "record":
                known = self._defined.get(shape.record.__name__)
                if known not in (None, shape.record):
                    raise TypeError(f"{known} and {shape.record} would have the same name in Avro")
                return full_name(known) if known else self.record(shape.record)
            case primitive:
                return primitive


def _json_default(value: object) -> object:
    match value:
        case Record():
            return {field.name: _json_default(getattr(value, field.name)) for field in fields_of(type(value))}
        case list():
            return [_json_default(item) for item in value]
        case dict():
            return {key: _json_default(item) for key, item in value.items()}
        case "{}":
            # The same JSON. Apicurio turns the default "{}" into an object, and then refuses the schema.
            return "{ }"
        case bytes():
            return value.decode("latin-1")
        case _:
            return value
