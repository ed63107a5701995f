"""Reads a record that was written with another schema than its class's own, through fastavro."""

import functools
import io
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import fastavro

from contextloop._record import Record
from contextloop._wire.codec import BadRecord, R
from contextloop._wire.schema import Schema, definition
from contextloop._wire.shapes import Shape, fields_of

_MAX_DEPTH = 40
_MAX_VALUES = 20_000
_MAX_VALUES_PER_BYTE = 16
_NANOSECONDS = {"timestamp-millis": 10**6, "timestamp-nanos": 1}


class _Written(NamedTuple):
    """What the writer's schema says of a field, and fastavro's value does not."""

    record: str = ""
    """The name of its record, which fastavro gives only for the branch of a union."""
    nanoseconds: int = 1000
    """Its unit, if it is a time."""


_Fields = dict[tuple[str, str], _Written]
_USUAL = _Written()


def resolver(cls: type[R], writer: Schema) -> Callable[[bytes, int], R]:
    """`resolve(data, start)` reads by Avro's rules of resolution. Both steps may raise `BadRecord`."""
    # The canonical form has no logical types, so times stay numbers.
    written = json.loads(writer.canonical)
    _Cost().measure(written, depth=0)
    theirs = fastavro.parse_schema(written)
    ours = fastavro.parse_schema(definition(cls, logical_types=False))
    shape, fields = Shape("record", record=cls), _written_fields(json.loads(writer.text))

    def resolve(data: bytes, start: int) -> R:
        stream = io.BytesIO(data)
        stream.seek(start)
        try:
            record: R = _build(shape, fastavro.schemaless_reader(stream, theirs, ours, True), fields)
        except Exception as error:  # fastavro raises whatever malformed data happens to trip
            raise BadRecord(
                f"cannot read a record of schema {writer.fingerprint.hex()} as {cls.__name__}: "
                f"{type(error).__name__}: {error!s:.300}"
            ) from None
        if stream.tell() < len(data):
            raise BadRecord(
                f"not a valid Avro {cls.__name__}: {len(data) - stream.tell()} bytes are left over"
            )
        return record

    return resolve


def _written_fields(schema: Any) -> _Fields:
    """Each field of each record in the schema, by their names."""
    found: _Fields = {}
    types: list[tuple[tuple[str, str], Any]] = [(("", ""), schema)]
    for place, each in types:
        known = found.get(place, _USUAL)
        if isinstance(each, list):
            types += [(place, branch) for branch in each]
        elif not isinstance(each, dict):
            continue
        elif each["type"] == "record":
            found[place] = known._replace(record=each["name"])
            name = each["name"].rpartition(".")[2]
            types += [((name, field["name"]), field["type"]) for field in each.get("fields", ())]
        elif each["type"] in ("array", "map"):
            types.append((place, each["items" if each["type"] == "array" else "values"]))
        elif unit := _NANOSECONDS.get(str(each.get("logicalType")).removeprefix("local-")):
            found[place] = known._replace(nanoseconds=unit)
    return found


def _build(shape: Shape, value: Any, fields: _Fields, written: _Written = _USUAL) -> Any:
    """fastavro's dictionaries as records. It gives a record in a writer's union as (name, fields)."""
    name, value = value if isinstance(value, tuple) else (written.record, value)
    match shape.kind:
        case "record":
            values = {}
            for field in fields_of(shape.record):
                theirs = fields.get((shape.record.__name__, field.name), _USUAL)
                values[field.name] = _build(field.shape, value[field.name], fields, theirs)
            return shape.record(**values)
        case "union" if value is not None:
            return _build(_branch(shape, name.rpartition(".")[2]), value, fields, written)
        case "array":
            return [_build(shape.parts[0], item, fields, written) for item in value]
        case "map":
            return {key: _build(shape.parts[0], item, fields, written) for key, item in value.items()}
        case "time":
            return value * written.nanoseconds // 1000
        case "bytes" if isinstance(value, str):
            return value.encode("latin-1")
        case _:
            return value


@functools.lru_cache(maxsize=1024)
def _branch(union: Shape, name: str) -> Shape:
    """With no name it is the first branch that holds a value: the only one, or that of a default."""
    branches = [branch for branch in union.parts if branch.kind != "null"]
    named = (branch for branch in branches if branch.record is not Record and branch.record.__name__ == name)
    return next(named, branches[0])


class _Cost:
    """Refuses a schema under which a few bytes could take unbounded time, memory or stack to read.

    That takes recursion, or many values that use up no input, such as an array of nulls.
    """

    def __init__(self) -> None:
        self._named: dict[str, Any] = {}
        self._visited = 0

    def measure(self, schema: Any, depth: int) -> tuple[int, int]:
        """The fewest bytes that this type takes, and how many values are read from those bytes."""
        self._visited += 1
        if depth > _MAX_DEPTH or self._visited > _MAX_VALUES:
            raise BadRecord("the writer's schema is recursive, or too deep or too large")
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        elif isinstance(schema, list):
            for branch in schema:
                self._check(self.measure(branch, depth + 1), extra_bytes=1)
            return 1, 1
        elif "name" in schema:
            self._named[schema["name"]] = schema
        match schema["type"]:
            case "record":
                fields = [self.measure(field["type"], depth + 1) for field in schema["fields"]]
                return sum(size for size, _ in fields), 1 + sum(values for _, values in fields)
            case "array":
                self._check(self.measure(schema["items"], depth + 1), extra_bytes=0)
            case "map":
                self._check(self.measure(schema["values"], depth + 1), extra_bytes=1)
            case "null":
                return 0, 1
            case "fixed":
                return max(0, min(1, int(schema["size"]))), 1
        return 1, 1

    @staticmethod
    def _check(cost: tuple[int, int], extra_bytes: int) -> None:
        size, values = cost
        if values > _MAX_VALUES_PER_BYTE * (size + extra_bytes):
            raise BadRecord("the writer's schema repeats values that take up no bytes")
