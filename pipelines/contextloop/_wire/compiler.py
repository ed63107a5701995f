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
from typing import Any, NoReturn, assert_never

from contextloop._record import Immutable, Record
from contextloop._wire import varint
from contextloop._wire.shapes import Shape, fields_of

Write = Callable[[Any], bytes]
Read = Callable[[bytes, int], tuple[Any, int]]

_DOUBLE = struct.Struct("<d")
_HELPERS = {
    "join": b"".join,
    "SMALL": varint.SMALL,
    "long": varint.long,
    "time": varint.time,
    # By a length's first byte: how far on the value ends, or 0 if the length is negative or goes on.
    "STRIDE": tuple(0 if byte & 0x81 else 1 + (byte >> 1) for byte in range(256)),
    "read_long": varint.read_long,
    "read_time": varint.read_time,
    "read_span": varint.read_span,
    "read_count": varint.read_count,
    "pack_double": _DOUBLE.pack,
    "unpack_double": _DOUBLE.unpack_from,
}


@functools.cache
def writer_of(cls: type[Record], lenient: bool = False) -> Write:
    """`write(record)` returns the record's Avro body.

    A string can hold a lone surrogate and UTF-8 cannot. Only the slower, `lenient` writer puts "?" for it.
    """
    code = _WriteCode("write(record)", lenient)
    body = _joined(
        [part for field in fields_of(cls) for part in code.parts(field.shape, f"record.{field.name}")]
    )
    if issubclass(cls, Immutable):
        code.add(f"record._encoding = body = {body}", "return body")
    else:
        code.add(f"return {body}")
    return code.compile(cls)


@functools.cache
def reader_of(cls: type[Record]) -> Read:
    """`read(data, at)` returns the record at that position, and the position after it.

    On bad data it raises `ValueError`, `IndexError` or `struct.error`, or returns a position past the end.
    """
    code = ReadCode("read(data, at)")
    is_immutable = issubclass(cls, Immutable)
    if is_immutable:
        code.add("start = at")
    values = code.read_fields(cls, len(fields_of(cls)))
    arguments = [
        f"{name}={values[name]}" if parameter.kind is parameter.KEYWORD_ONLY else values[name]
        for name, parameter in inspect.signature(cls).parameters.items()
    ]
    code.add(f"record = {code.bind(cls)}({', '.join(arguments)})")
    if is_immutable:
        code.add("record._encoding = data[start:at]")
    code.add("return record, at")
    return code.compile(cls)


@functools.cache
def leading_reader_of(cls: type[Record], names: Sequence[str]) -> Read:
    """Like `reader_of`, but it returns a tuple of the named fields, and reads no further than the last."""
    order = [field.name for field in fields_of(cls)]
    code = ReadCode("read(data, at)")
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
    """A body is one `join` of expressions, which takes the interpreter far fewer steps than appending."""

    def __init__(self, signature: str, lenient: bool) -> None:
        super().__init__(signature)
        self._lenient = lenient

    def parts(self, shape: Shape, value: str) -> list[str]:
        """Expressions for the bytes of a value, to be evaluated in order."""
        match shape.kind:
            case "null":
                return []
            case "boolean":
                return [rf"(b'\1' if {value} else b'\0')"]
            case "long":
                return [
                    f"(SMALL[number] if 0 <= (number := {value}) < {len(varint.SMALL)} else long(number))"
                ]
            case "time":
                return [f"time({value})"]
            case "double":
                return [f"pack_double({value})"]
            case "string":
                errors = "errors='replace'" if self._lenient else ""
                return [_length(f"text := {value}.encode({errors})"), "text"]
            case "bytes":
                return [_length(value), value]
            case "array" | "map":
                return [
                    rf"({self.bind(_collection_writer(shape, self._lenient))}({value}) if {value} else b'\0')"
                ]
            case "union":
                return [self._union(shape, value)]
            case "record":
                write = f"{self.bind(writer_of(shape.record, self._lenient))}({value})"
                return [f"({value}._encoding or {write})" if issubclass(shape.record, Immutable) else write]
            case _:
                assert_never(shape.kind)

    def _union(self, shape: Shape, value: str) -> str:
        optional = sum(branch.kind != "null" for branch in shape.parts) == 1
        choices, otherwise = [], f"{self.bind(_refuse_branch)}({value})"
        for index, branch in enumerate(shape.parts):
            written = " + ".join([repr(varint.long(index)), *self.parts(branch, value)])
            if branch.kind == "null":
                choices.append(f"{written} if {value} is None")
            elif optional:
                otherwise = written
            else:
                choices.append(f"{written} if type({value}) is {self.bind(branch.record)}")
        return f"({' else '.join([*choices, otherwise])})"


def _collection_writer(shape: Shape, lenient: bool) -> Write:
    """Compile the writer of an array or a map that is not empty."""
    code = _WriteCode("write(items)", lenient)
    item = code.parts(shape.parts[0], "item")
    if shape.kind == "map":
        each = f"{_joined([*code.parts(Shape('string'), 'key'), *item])} for key, item in items.items()"
    else:
        each = f"{' + '.join(item)} for item in items"
    code.add(rf"return join([{_length('items')}, *[{each}], b'\0'])")
    return code.compile(shape.parts[0].record)


def _length(value: str) -> str:
    return f"(SMALL[size] if (size := len({value})) < {len(varint.SMALL)} else long(size))"


def _joined(parts: list[str]) -> str:
    return f"join(({''.join(part + ', ' for part in parts)}))"


def _refuse_branch(value: object) -> NoReturn:
    raise TypeError(f"{type(value).__name__} is not a branch of its union")


class ReadCode(_Code):
    def read_fields(self, cls: type[Record], count: int) -> dict[str, str]:
        """Read the first `count` fields, and return the variable that holds each."""
        values = {}
        for field in fields_of(cls)[:count]:
            values[field.name] = self.variable(field.name)
            self.read(field.shape, values[field.name])
        return values

    def read(self, shape: Shape, target: str) -> None:
        match shape.kind:
            case "null":
                self.add(f"{target} = None")
            case "boolean":
                self.add(f"if not data[at]: {target} = False", f"elif data[at] == 1: {target} = True")
                self.add("else: raise ValueError(f'{data[at]} at byte {at} is not a boolean')", "at += 1")
            case "long":
                self._varint(f"{target}, at = read_long(data, at)", f"{target} = byte >> 1; at += 1")
            case "time":
                self.add(f"{target}, at = read_time(data, at)")
            case "double":
                self.add(f"{target}, = unpack_double(data, at); at += 8")
            case "string" | "bytes":
                decode = ".decode()" if shape.kind == "string" else ""
                self.add(
                    f"if stride := STRIDE[data[at]]: {target} = data[at + 1 : (at := at + stride)]{decode}",
                    f"else: first, at = read_span(data, at); {target} = data[first:at]{decode}",
                )
            case "array" | "map":
                with self.each_item(shape.kind, target) as item:
                    self.read(shape.parts[0], item)
            case "union":
                for index, branch in enumerate(shape.parts):
                    with self.branch(index):
                        self.read(branch, target)
                self.end_branches()
            case "record":
                self.add(f"{target}, at = {self.bind(reader_of(shape.record))}(data, at)")
            case _:
                assert_never(shape.kind)

    def _varint(self, general: str, small: str) -> None:
        """The top bit means that more bytes follow, and the bottom bit that the number is negative."""
        self.add("byte = data[at]", f"if byte & 0x81: {general}", f"else: {small}")

    @contextmanager
    def each_item(self, kind: str, target: str) -> Iterator[str]:
        """Read an array or a map. The caller adds the code that reads one item into the variable given."""
        item, key = self.variable("item"), self.variable("key")
        self.add(f"{target} = " + ("{}" if kind == "map" else "[]"))
        with self.block("while data[at]:"):
            self._varint("count, at = read_count(data, at)", "count = byte >> 1; at += 1")
            self.add("if not count: at -= 1; break")
            with self.block("for _ in range(count):"):
                if kind == "map":
                    self.read(Shape("string"), key)
                yield item
                self.add(f"{target}[{key}] = {item}" if kind == "map" else f"{target}.append({item})")
        self.add("at += 1")

    @contextmanager
    def branch(self, index: int) -> Iterator[None]:
        """Read a union's branch. Give them in order, and then call `end_branches`."""
        with self.block(f"elif data[at] == {2 * index}:" if index else "if not data[at]:"):
            self.add("at += 1")
            yield

    def end_branches(self) -> None:
        self.add("else: raise ValueError(f'byte {at} names no branch of its union')")
