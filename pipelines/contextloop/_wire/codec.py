"""Records to bare Avro bodies and back, in the schema that their class defines."""

import struct
from typing import Any, TypeVar

from contextloop._errors import ContextLoopError
from contextloop._record import Record
from contextloop._wire.compiler import leading_reader_of, reader_of, writer_of

R = TypeVar("R", bound=Record)

_SHORT = "it ends too soon"


class BadRecord(ContextLoopError, ValueError):
    """These bytes cannot be read as the record expected, now or on a later try."""


def encode(record: Record, prefix: bytes = b"") -> bytes:
    """Raises `ValueError` if a field holds what its type does not allow."""
    try:
        try:
            return prefix + writer_of(type(record))(record)
        except UnicodeEncodeError:
            return prefix + writer_of(type(record), lenient=True)(record)
    except (AttributeError, TypeError, ValueError, struct.error) as error:
        raise ValueError(f"cannot encode this {type(record).__name__}: {error}") from error


def decode(cls: type[R], data: bytes, start: int = 0) -> R:
    """The record that fills `data` from `start` on. Time and memory are linear in the size of `data`."""
    record: R
    try:
        record, end = reader_of(cls)(data, start)
    except (IndexError, ValueError, struct.error) as error:
        raise _malformed(cls, error) from None
    if end != len(data):
        raise _malformed(cls, _SHORT if end > len(data) else f"{len(data) - end} bytes are left over")
    return record


def peek(cls: type[Record], names: tuple[str, ...], data: bytes, start: int) -> tuple[Any, ...]:
    """These fields of the record, without decoding or checking what follows them."""
    try:
        values, end = leading_reader_of(cls, names)(data, start)
    except (IndexError, ValueError, struct.error) as error:
        raise _malformed(cls, error) from None
    if end > len(data):
        raise _malformed(cls, _SHORT)
    return tuple(values)


def _malformed(cls: type[Record], cause: Exception | str) -> BadRecord:
    if isinstance(cause, IndexError | struct.error):
        cause = _SHORT
    elif isinstance(cause, UnicodeDecodeError):
        cause = "a string is not UTF-8"
    return BadRecord(f"not a valid Avro {cls.__name__}: {cause}")
