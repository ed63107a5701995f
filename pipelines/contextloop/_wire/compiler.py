"""Generates the Python functions that write and read one record class.

A general Avro library looks at the schema again for every value. These functions have it written into them,
with the one-byte varints, which most are, in line. The source comes only from our own classes' annotations.
"""

import functools
import inspect
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from contextloop._record import Record, Sealed
from contextloop._wire import varint
from contextloop._wire.shapes import Shape, fields_of

Write = Callable[[bytearray, Any], None]
Read = Callable[[bytes, int], tuple[Any, int]]

_DOUBLE = struct.Struct("<d")
_HELPERS = {
    "write_long": varint.write_long,
    "write_time": varint.write_time,
    "read_long": varint.read_long,
    "read_time": varint.read_time,
    "read_span": varint.read_span,
    "read_count": varint.read_count,
    "pack_double": _DOUBLE.pack,
    "unpack_double": _DOUBLE.unpack_from,
    # The slot's own setter, which works on a frozen record too.
    "keep_encoding": inspect.getattr_static(Sealed, "_encoding").__set__,
}


@functools.cache
def writer_of(cls: type[Record]) -> Write:
    """`write(out, record)` appends the record's Avro body to `out`."""
    code = _WriteCode("write(out, record)")
    sealed = issubclass(cls, Sealed)
    if sealed:
        with code.block("if encoding := getattr(record, '_encoding', None):"):
            code.add("out += encoding", "return")
        code.add("start = len(out)")
    for field in fields_of(cls):
        code.add(f"value = record.{field.name}")
        code.write(field.shape, "value")
    code.add("keep_encoding(record, bytes(out[start:]))" if sealed else "return")
    return code.compile(cls)


@functools.cache
def reader_of(cls: type[Record]) -> Read:
    """`read(data, at)` returns the record at that position, and the position after it.

    On bad data it raises `ValueError`, `IndexError` or `struct.error`, or returns a position past the end.
    """
    code = _ReadCode("read(data, at)")
    code.add("start = at")
    values = code.read_fields(cls, len(fields_of(cls)))
    arguments = [
        f"{name}={values[name]}" if parameter.kind is parameter.KEYWORD_ONLY else values[name]
        for name, parameter in inspect.signature(cls).parameters.items()
    ]
    code.add(f"record = {code.bind(cls)}({', '.join(arguments)})")
    if issubclass(cls, Sealed):
        code.add("keep_encoding(record, data[start:at])")
    code.add("return record, at")
    return code.compile(cls)


@functools.cache
def leading_reader_of(cls: type[Record], names: Sequence[str]) -> Read:
    """Like `reader_of`, but it returns a tuple of the named fields, and reads no further than the last."""
    order = [field.name for field in fields_of(cls)]
    code = _ReadCode("read(data, at)")
    values = code.read_fields(cls, max(map(order.index, names)) + 1)
    code.add(f"return ({', '.join(values[name] for name in names)},), at")
    return code.compile(cls)


class _Code:
    """The source of one function, and the objects that it refers to."""

    def __init__(self, signature: str) -> None:
        self._name = signature.partition("(")[0]
        self._lines = [f"def {signature}:"]
        self._depth = 1
        self._globals: dict[str, Any] = dict(_HELPERS)
        self._numbers = itertools.count()

    def add(self, *lines: str) -> None:
        self._lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.add(header)
        self._depth += 1
        yield
        self._depth -= 1

    def variable(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"

    def bind(self, target: object) -> str:
        name = self.variable("bound")
        self._globals[name] = target
        return name

    def compile(self, cls: type[Record]) -> Callable[..., Any]:
        exec(compile("\n".join(self._lines), f"<avro {self._name} {cls.__name__}>", "exec"), self._globals)
        function: Callable[..., Any] = self._globals[self._name]
        return function


class _WriteCode(_Code):
    def write(self, shape: Shape, value: str) -> None:
        match shape.kind:
            case "boolean":
                self.add(f"out.append(1 if {value} else 0)")
            case "long":
                self._long(value, f"0 <= {value} < 64")
            case "time":
                self.add(f"write_time(out, {value})")
            case "double":
                self.add(f"out += pack_double({value})")
            case "string":
                # A lone surrogate, which a Python string can hold and UTF-8 cannot, becomes "?".
                self.add(f"text = {value}.encode('utf-8', 'replace')")
                self._sized("text")
            case "bytes":
                self._sized(value)
            case "array" | "map":
                self._collection(shape, value)
            case "union":
                self._union(shape, value)
            case "record":
                self.add(f"{self.bind(writer_of(shape.record))}(out, {value})")

    def _long(self, value: str, is_small: str) -> None:
        self.add(f"if {is_small}: out.append({value} + {value})", f"else: write_long(out, {value})")

    def _length(self, value: str) -> None:
        self.add(f"size = len({value})")
        self._long("size", "size < 64")

    def _sized(self, value: str) -> None:
        self._length(value)
        self.add(f"out += {value}")

    def _collection(self, shape: Shape, value: str) -> None:
        part, item = shape.parts[0], self.variable("item")
        with self.block(f"if {value}:"):
            self._length(value)
            if shape.kind == "map":
                with self.block(f"for key, {item} in {value}.items():"):
                    self.write(Shape("string"), "key")
                    self.write(part, item)
            else:
                with self.block(f"for {item} in {value}:"):
                    self._item(part, item)
        self.add("out.append(0)")

    def _item(self, shape: Shape, item: str) -> None:
        if issubclass(shape.record, Sealed):
            # Nearly all of a snapshot's entries were encoded before: spare each the call.
            with self.block("try:"):
                self.add(f"out += {item}._encoding")
            with self.block("except AttributeError:"):
                self.write(shape, item)
        else:
            self.write(shape, item)

    def _union(self, shape: Shape, value: str) -> None:
        optional = sum(branch.kind != "null" for branch in shape.parts) == 1
        for index, branch in enumerate(shape.parts):
            if branch.kind == "null":
                test = f"{value} is None"
            else:
                test = f"{value} is not None" if optional else f"type({value}) is {self.bind(branch.record)}"
            with self.block(f"{'elif' if index else 'if'} {test}:"):
                self.add(f"out.append({2 * index})")
                self.write(branch, value)
        self.add(f"else: raise TypeError(f'{{type({value}).__name__}} is not a branch of its union')")


class _ReadCode(_Code):
    def read_fields(self, cls: type[Record], count: int) -> dict[str, str]:
        """Read the first `count` fields, and return the variable that holds each."""
        values = {}
        for field in fields_of(cls)[:count]:
            values[field.name] = self.variable(field.name)
            self._read(field.shape, values[field.name])
        return values

    def _read(self, shape: Shape, target: str) -> None:
        match shape.kind:
            case "null":
                self.add(f"{target} = None")
            case "boolean":
                self.add("byte = data[at]; at += 1", f"{target} = byte == 1")
                self.add("if byte > 1: raise ValueError(f'{byte} at byte {at - 1} is not a boolean')")
            case "long":
                self._varint(f"{target}, at = read_long(data, at)", f"{target} = byte >> 1; at += 1")
            case "time":
                self.add(f"{target}, at = read_time(data, at)")
            case "double":
                self.add(f"{target}, = unpack_double(data, at); at += 8")
            case "string" | "bytes":
                self._varint("first, at = read_span(data, at)", "first = at + 1; at = first + (byte >> 1)")
                self.add(f"{target} = data[first:at]" + (".decode()" if shape.kind == "string" else ""))
            case "array" | "map":
                self._collection(shape, target)
            case "union":
                self._union(shape, target)
            case "record":
                self.add(f"{target}, at = {self.bind(reader_of(shape.record))}(data, at)")

    def _varint(self, general: str, small: str) -> None:
        """The top bit means that more bytes follow, and the bottom bit that the number is negative."""
        self.add("byte = data[at]", f"if byte & 0x81: {general}", f"else: {small}")

    def _collection(self, shape: Shape, target: str) -> None:
        item, key = self.variable("item"), self.variable("key")
        self.add(f"{target} = " + ("{}" if shape.kind == "map" else "[]"))
        with self.block("while data[at]:"):
            self._varint("count, at = read_count(data, at)", "count = byte >> 1; at += 1")
            self.add("if not count: at -= 1; break")
            with self.block("for _ in range(count):"):
                if shape.kind == "map":
                    self._read(Shape("string"), key)
                self._read(shape.parts[0], item)
                self.add(f"{target}[{key}] = {item}" if shape.kind == "map" else f"{target}.append({item})")
        self.add("at += 1")

    def _union(self, shape: Shape, target: str) -> None:
        self.add("byte = data[at]; at += 1")
        for index, branch in enumerate(shape.parts):
            with self.block(f"{'elif' if index else 'if'} byte == {2 * index}:"):
                self._read(branch, target)
        self.add("else: raise ValueError(f'byte {at - 1} names no branch of its union')")
