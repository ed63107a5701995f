"""Refuses a protobuf trace request that has too many parts, before it is decoded.

An empty span takes two bytes in a request and four hundred in memory, and protobuf's decoder has no limit on
how many messages it makes.
"""

import contextlib
from typing import Any

from opentelemetry.proto.trace.v1 import trace_pb2

from contextloop._gateway.bodies import MAX_VALUES
from contextloop._gateway.refusals import Refusal

MAX_SPANS = 100_000

_VARINT, _LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def check_size(body: bytes) -> None:
    """A body that is cut short passes, since the decoder stops at the same place and reports it."""
    if len(body) > 2 * MAX_SPANS:
        with contextlib.suppress(IndexError):
            _count(body)


def _count(body: bytes) -> None:
    around: list[tuple[Any, int]] = [(trace_pb2.TracesData.DESCRIPTOR, len(body))]
    at = fields = spans = 0
    while at < len(body):
        while at >= around[-1][1]:
            around.pop()
        tag, at = _varint(body, at)
        if tag & 7 == _LENGTH:
            length, at = _varint(body, at)
            field = around[-1][0].fields_by_number.get(tag >> 3 & 0x1FFFFFFF)
            if field and field.message_type:
                around.append((field.message_type, at + length))
                spans += field.name == "spans"
            else:
                at += length
        elif tag & 7 == _VARINT:
            _, at = _varint(body, at)
        elif tag & 7 in _FIXED_BYTES:
            at += _FIXED_BYTES[tag & 7]
        else:
            raise Refusal(400, "not an OTLP trace request in protobuf")
        fields += 1
        if spans > MAX_SPANS or fields > MAX_VALUES:
            raise Refusal(413, f"the body has over {MAX_SPANS:,} spans or {MAX_VALUES:,} fields; send less")


def _varint(body: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        number |= (body[at] & 0x7F) << shift
        at += 1
        if body[at - 1] < 0x80:
            break
    return number, at
