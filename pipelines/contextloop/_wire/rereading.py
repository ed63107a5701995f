"""Reads the next version of a record, taking from the last one the parts whose bytes have not changed.

A tool's statistics change with each call, but nearly all of their samples and buckets stay as they were.
"""

import functools
import inspect
import struct
from collections.abc import Callable
from typing import Any, cast

from contextloop._record import Immutable, Record
from contextloop._wire import codec
from contextloop._wire.codec import R
from contextloop._wire.compiler import ReadCode, reader_of
from contextloop._wire.shapes import Shape, fields_of

Parts = dict[bytes, Immutable]
"""The `Immutable` records within one record, by the bytes at which each began."""

_KEY_BYTES = 16


def decode_again(cls: type[R], data: bytes, start: int, known: Parts) -> tuple[R, Parts]:
    """What `codec.decode` gives, and the parts for the next call. `known` is not changed."""
    parts: Parts = {}
    try:
        record, end = _rereader_of(cls)(data, start, known, parts)
        if end == len(data):
            return cast(R, record), parts
    except (IndexError, ValueError, struct.error):
        pass
    return codec.decode(cls, data, start), {}  # This raises, and says what is wrong.


@functools.cache
def _rereader_of(cls: type[Record]) -> Callable[[bytes, int, Parts, Parts], tuple[Any, int]]:
    code = _RereadCode("reread(data, at, known, parts)")
    values = code.read_fields(cls, len(fields_of(cls)))
    arguments = ", ".join(f"{name}={values[name]}" for name in inspect.signature(cls).parameters)
    code.add(f"return {code.bind(cls)}({arguments}), at")
    return code.compile(cls)


class _RereadCode(ReadCode):
    def read(self, shape: Shape, target: str) -> None:
        if shape.kind != "record":
            super().read(shape, target)
        elif not issubclass(shape.record, Immutable):
            self.add(f"{target}, at = {self.bind(_rereader_of(shape.record))}(data, at, known, parts)")
        else:
            # No encoding is the start of another of its class, so a match at this place is the whole record.
            same = f"type({target}) is {self.bind(shape.record)} and data.startswith({target}._encoding, at)"
            self.add(
                f"{target} = known.get(part_key := data[at : at + {_KEY_BYTES}])",
                f"if {same}: at += len({target}._encoding)",
                f"else: {target}, at = {self.bind(reader_of(shape.record))}(data, at)",
                f"parts[part_key] = {target}",
            )
