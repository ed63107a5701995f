"""Records to bare Avro bodies and back, in the schema that their class defines."""

import struct
from typing import Any, TypeVar

from contextloop._errors import ContextLoopError
from contextloop._record import Record
from contextloop._wire.compiler import Read, reader_of, writer_of

R = TypeVar("R", bound=Record)


class BadRecord(ContextLoopError, ValueError):
    """These bytes cannot be read as the record expected, now or on a later try."""


def encode(record: Record, prefix: bytes = b"") -> bytes:
    """Raises `ValueError` if a field holds what its type does not allow."""
    out = bytearray(prefix)
    try:
        writer_of(type(record))(out, record)
    except (AttributeError, TypeError, ValueError, struct.error) as error:
        raise ValueError(f"cannot encode this {type(record).__name__}: {error}") from error
    return bytes(out)


def decode(cls: type[R], data: bytes, start: int = 0) -> R:
    """The record that fills `data` from `start` on. Time and memory are linear in the size of `data`."""
    record: R
    record, end = run(reader_of(cls), cls, data, start)
    if end < len(data):
        raise _malformed(cls, f"{len(data) - end} bytes are left over")
    return record


def run(read: Read, cls: type[Record], data: bytes, start: int) -> tuple[Any, int]:
    """Call a generated reader, turning each way that it can fail into `BadRecord`."""
    try:
        value, end = read(data, start)
    except (IndexError, struct.error):
        raise _malformed(cls, "it ends too soon") from None
    except UnicodeDecodeError:
        raise _malformed(cls, "a string is not UTF-8") from None
    except ValueError as error:
        raise _malformed(cls, str(error)) from None
    if end > len(data):
        raise _malformed(cls, "it ends too soon")
    return value, end


def _malformed(cls: type[Record], cause: str) -> BadRecord:
    return BadRecord(f"not a valid Avro {cls.__name__}: {cause}")
