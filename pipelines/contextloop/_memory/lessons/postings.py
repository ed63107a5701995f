"""Postings lead from cues to numbered places, and are searched as the bytes in which they are stored.

Each is a little-endian 32-bit number: a cue, then 8 bits of place. They are sorted.
"""

import sys
from array import array
from bisect import bisect_left, insort
from collections.abc import Iterable


def packed(postings: Iterable[int]) -> bytes:
    return _little_endian(array("I", sorted(postings))).tobytes()


def added(postings: bytes, new: Iterable[int]) -> bytes:
    numbers = _unpacked(postings)
    for number in new:
        insort(numbers, number)
    return _little_endian(numbers).tobytes()


def without(postings: bytes, place: int) -> bytes:
    """The postings that lead elsewhere."""
    numbers, all_places = _unpacked(postings), postings[::4]
    index = len(all_places)
    while (index := all_places.rfind(place, 0, index)) >= 0:
        del numbers[index]
    return _little_endian(numbers).tobytes()


def posting(cue: int, place: int) -> int:
    return cue << 8 | place


def places(postings: bytes, cues: Iterable[int]) -> list[bytes]:
    """For each cue, a byte for each place that has it."""
    numbers, found = _unpacked(postings), []
    for cue in cues:
        start = bisect_left(numbers, cue << 8)
        found.append(postings[4 * start : 4 * bisect_left(numbers, cue + 1 << 8, start) : 4])
    return found


def _unpacked(postings: bytes) -> "array[int]":
    return _little_endian(array("I", postings))


def _little_endian(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers
