"""Generates readers for records that an older or a newer release wrote.

During an upgrade every record has another schema than the reader's class, and fastavro takes ten times as
long to resolve one as our own readers take to read it. These readers cover what our releases do to a schema:
fields and branches are added, removed or reordered. Anything else is left to `resolution`.

The writer's schema decides only the structure of the generated source. No text of it goes into that source.
"""

import json
from collections.abc import Sequence
from typing import Any

from contextloop._record import Record
from contextloop._wire.compiler import Read, ReadCode, reader_of
from contextloop._wire.schema import Schema, full_name
from contextloop._wire.shapes import REQUIRED, Shape, fields_of

_PRIMITIVES = ("null", "boolean", "long", "double", "string", "bytes")
_MAX_BRANCHES = 64
_REFUSE = "raise ValueError('a branch that this release lacks')"


class _Unsupported(Exception):
    """The schemas differ in a way that these readers do not cover."""


def reader_from(cls: type[Record], writer: Schema, leading: Sequence[str] = ()) -> Read | None:
    """Like `reader_of`, or with `leading` like `leading_reader_of`. None if `resolution` has to do it.

    `resolution` must have accepted the schema, which bounds its size and the cost of reading with it.
    """
    if writer.has_other_time_unit:
        return None
    try:
        schema = json.loads(writer.canonical)
        return _Generator(schema).reader(schema, cls, leading)
    except (_Unsupported, SyntaxError):  # Python limits how deeply blocks can nest.
        return None


class _Generator:
    """Each method takes a type of the writer's, and our own for it. Ours is None for a value to pass over."""

    def __init__(self, schema: Any) -> None:
        self._named: dict[str, Any] = {}
        self._readers: dict[tuple[str, type[Record] | None], Read] = {}
        types = [schema]
        for each in types:
            if isinstance(each, list):
                types += each
            elif isinstance(each, dict):
                self._named[each.get("name", "")] = each
                types += [field["type"] for field in each.get("fields", ())]
                types += [each[part] for part in ("items", "values") if part in each]

    def reader(self, theirs: Any, cls: type[Record] | None, leading: Sequence[str] = ()) -> Read:
        if _kind(theirs) != "record" or (cls and theirs["name"] != full_name(cls)):
            raise _Unsupported
        ours = {field.name: field for field in fields_of(cls)} if cls else {}
        written = {field["name"]: field["type"] for field in theirs["fields"]}
        wanted = set(leading or ours)
        if len(written) < len(theirs["fields"]) or any(
            leading or ours[name].default is REQUIRED for name in wanted - written.keys()
        ):
            raise _Unsupported
        code, values = ReadCode("read(data, at)"), dict[str, str]()
        for name, kind in written.items():
            if leading and wanted <= values.keys():
                break
            target = code.variable("value")
            self._read(code, kind, ours[name].shape if name in ours else None, target)
            if name in ours:
                values[name] = target
        if leading:
            code.add(f"return ({', '.join(values[name] for name in leading)},), at")
        else:
            arguments = ", ".join(f"{name}={values[name]}" for name in ours if name in values)
            code.add(f"return {code.bind(cls)}({arguments}), at" if cls else "return None, at")
        return code.compile(cls or Record)

    def _read(self, code: ReadCode, theirs: Any, ours: Shape | None, target: str) -> None:
        theirs = self._definition(theirs)
        kind = _kind(theirs)
        if ours and kind != ("long" if ours.kind == "time" else ours.kind):
            raise _Unsupported
        if kind in _PRIMITIVES:
            code.read(ours or Shape(kind), target)
        elif kind in ("array", "map"):
            with code.each_item(kind, target) as item:
                part = theirs["items" if kind == "array" else "values"]
                self._read(code, part, ours.parts[0] if ours else None, item)
        elif kind == "union" and 0 < len(theirs) <= _MAX_BRANCHES:
            for index, branch in enumerate(map(self._definition, theirs)):
                with code.branch(index):
                    match = next((part for part in ours.parts if _fits(branch, part)), None) if ours else None
                    if ours and not match:
                        code.add(_REFUSE)
                    else:
                        self._read(code, branch, match, target)
            code.end_branches()
        elif kind == "record":
            read = self._nested_reader(theirs, ours.record if ours else None)
            code.add(f"{target}, at = {code.bind(read)}(data, at)")
        else:
            raise _Unsupported

    def _nested_reader(self, theirs: Any, cls: type[Record] | None) -> Read:
        """An unchanged record is read by its own reader, which also keeps a `Immutable` record's bytes."""
        key = theirs["name"], cls
        if key not in self._readers:
            is_same = cls is not None and self._is_same(theirs, Shape("record", record=cls))
            self._readers[key] = reader_of(cls) if cls and is_same else self.reader(theirs, cls)
        return self._readers[key]

    def _is_same(self, theirs: Any, ours: Shape) -> bool:
        theirs = self._definition(theirs)
        if not _fits(theirs, ours):
            return False
        if ours.kind == "record":
            fields = fields_of(ours.record)
            if [field["name"] for field in theirs["fields"]] != [field.name for field in fields]:
                return False
            their_parts, our_parts = [each["type"] for each in theirs["fields"]], [f.shape for f in fields]
        elif ours.kind in ("array", "map"):
            their_parts, our_parts = [theirs.get("items") or theirs["values"]], list(ours.parts)
        else:
            their_parts, our_parts = theirs if ours.kind == "union" else [], list(ours.parts)
        return len(their_parts) == len(our_parts) and all(map(self._is_same, their_parts, our_parts))

    def _definition(self, theirs: Any) -> Any:
        return self._named.get(theirs, theirs) if isinstance(theirs, str) else theirs


def _kind(theirs: Any) -> Any:
    return "union" if isinstance(theirs, list) else theirs if isinstance(theirs, str) else theirs["type"]


def _fits(theirs: Any, ours: Shape) -> bool:
    if _kind(theirs) != ("long" if ours.kind == "time" else ours.kind):
        return False
    return ours.kind != "record" or bool(theirs["name"] == full_name(ours.record))
