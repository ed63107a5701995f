"""A record class's annotations, read once into the shapes from which its schema and its codec are made."""

import functools
import inspect
import types
import typing
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from contextloop._record import Record, Time

Kind = Literal[
    "null", "boolean", "long", "time", "double", "string", "bytes", "array", "map", "union", "record"
]

_SCALARS: dict[object, Kind] = {
    types.NoneType: "null",
    bool: "boolean",
    int: "long",
    Time: "time",
    float: "double",
    str: "string",
    bytes: "bytes",
}

REQUIRED = msgspec.NODEFAULT


class Shape(NamedTuple):
    kind: Kind
    parts: tuple["Shape", ...] = ()
    """An array's item, a map's value, or a union's branches."""
    record: type[Record] = Record


class Field(NamedTuple):
    name: str
    shape: Shape
    doc: str
    default: object
    """`REQUIRED` if there is none."""


@functools.cache
def fields_of(cls: type[Record]) -> tuple[Field, ...]:
    """The fields in their stored order. Raises `TypeError` for one that Avro cannot hold."""
    hints = typing.get_type_hints(cls, include_extras=True)
    fields = []
    for info in msgspec.structs.fields(cls):
        default = info.default if info.default_factory is REQUIRED else info.default_factory()
        doc = next((note for note in getattr(hints[info.name], "__metadata__", ()) if type(note) is str), "")
        try:
            shape = _default_first(_shape(hints[info.name]), default)
        except TypeError as error:
            raise TypeError(f"{cls.__name__}.{info.name}: {error}") from None
        fields.append(Field(info.name, shape, inspect.cleandoc(doc), default))
    return tuple(fields)


def _shape(hint: Any) -> Shape:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _shape(arguments[0])
    if origin is Literal and all(isinstance(value, str) for value in arguments):
        return Shape("string")
    if origin is list:
        item = _shape(arguments[0])
        # The decoder is bounded by its input only because each item takes at least one byte.
        if _is_empty(item):
            raise TypeError("a list's items must hold something")
        return Shape("array", (item,))
    if origin is dict and _shape(arguments[0]).kind == "string":
        return Shape("map", (_shape(arguments[1]),))
    if origin in (typing.Union, types.UnionType):
        return _union([_shape(argument) for argument in arguments])
    if hint in _SCALARS:
        return Shape(_SCALARS[hint])
    if isinstance(hint, type) and issubclass(hint, Record):
        return Shape("record", record=hint)
    raise TypeError(f"{hint!r} has no Avro form")


def _union(shapes: list[Shape]) -> Shape:
    branches = sorted(dict.fromkeys(shapes), key=lambda branch: branch.kind != "null")
    values = [branch for branch in branches if branch.kind != "null"]
    if len(values) > 1 and any(branch.kind != "record" for branch in values):
        raise TypeError("a union is one type or None, or several records")
    if len(branches) > 64:
        raise TypeError("a union has at most 64 branches, so that its index is one byte")
    return Shape("union", tuple(branches)) if len(branches) > 1 else branches[0]


def _default_first(shape: Shape, default: object) -> Shape:
    """Avro reads a union's default as a value of its first branch."""
    if shape.kind != "union" or default is REQUIRED or default is None:
        return shape
    branches = sorted(shape.parts, key=lambda part: (part.record is not type(default), part.kind == "null"))
    return Shape("union", tuple(branches))


def _is_empty(shape: Shape) -> bool:
    if shape.kind == "record":
        return all(_is_empty(field.shape) for field in fields_of(shape.record))
    return shape.kind == "null"
