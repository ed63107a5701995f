"""Avro's zig-zag varints, for the cases that generated code does not handle in line."""

import functools

# The top bit of every byte but the last, by the number of bytes.
_CONTINUES = tuple(int.from_bytes(b"\x80" * (size - 1), "little") for size in range(9))
_EIGHT_BYTES = _CONTINUES[8]


def long(number: int) -> bytes:
    if 0 <= number < 1 << 55:
        # Up to eight bytes are spread out seven bits a byte all at once.
        bits = (number & 0x7FFFFFF) << 1 | number >> 27 << 32
        bits = bits & 0x00003FFF00003FFF | (bits & 0x0FFFC0000FFFC000) << 2
        bits = bits & 0x007F007F007F007F | (bits & 0x3F803F803F803F80) << 1
        size = number.bit_length() // 7 + 1
        return (bits | _CONTINUES[size]).to_bytes(size, "little")
    if not -(1 << 63) <= number < 1 << 63:
        raise ValueError("an integer does not fit in 64 bits")
    out, rest = bytearray(), number << 1 ^ number >> 63
    while rest > 0x7F:
        out.append(rest & 0x7F | 0x80)
        rest >>= 7
    out.append(rest)
    return bytes(out)


SMALL = tuple(map(long, range(512)))
time = functools.lru_cache(1024)(long)
"""An event's time goes into several records."""


def read_long(data: bytes, at: int) -> tuple[int, int]:
    """The number at this position, and the position after it."""
    byte = data[at]
    bits = byte & 0x7F
    shift = 7
    while byte > 0x7F:
        at += 1
        byte = data[at]
        if shift == 63 and byte > 1:
            raise ValueError("an integer is longer than 64 bits")
        bits |= (byte & 0x7F) << shift
        shift += 7
    return bits >> 1 ^ -(bits & 1), at + 1


def read_time(data: bytes, at: int) -> tuple[int, int]:
    """Every time from 1978 to 3111 takes eight bytes."""
    bits = int.from_bytes(data[at : at + 8], "little")
    if bits & 0x8080808080808081 != _EIGHT_BYTES or at + 8 > len(data):
        return read_long(data, at)
    bits = bits & 0x007F007F007F007F | (bits & 0x7F007F007F007F00) >> 1
    bits = bits & 0x00003FFF00003FFF | (bits & 0x3FFF00003FFF0000) >> 2
    return (bits & 0xFFFFFFF) >> 1 | bits >> 32 << 27, at + 8


def read_span(data: bytes, at: int) -> tuple[int, int]:
    """Where the string or bytes at this position start and end, if its length is not one plain byte."""
    low = data[at]
    if not low & 1 and (high := data[at + 1]) < 0x80:
        # The text starts 2 bytes on, and `low >> 1` holds 64 too many, from the bit that says a byte follows.
        return at + 2, at + (low >> 1) + (high << 6) + (2 - 64)
    length, start = read_long(data, at)
    if not 0 <= length <= len(data) - start:
        raise ValueError(f"a length of {length} at byte {at} does not fit the data")
    return start, start + length


def read_count(data: bytes, at: int) -> tuple[int, int]:
    """How many items the block of an array or map at this position has, and where they start."""
    count, start = read_long(data, at)
    if count < 0:
        count, (_size, start) = -count, read_long(data, start)
    if count > len(data) - start:
        raise ValueError(f"a count of {count} at byte {at} does not fit the data")
    return count, start
