"""The index from cues to examples and notes.

A scope's examples are spread over a few shelves, so that a new one republishes only a small part of the
index. A reader looks at all of them, and reads only the lessons that come nearest.
"""

import heapq
import math
import struct
import sys
from array import array
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from contextloop._memory.lessons.records import LIFE, Filing, Shelf
from contextloop._record import DAY, MINUTE

SHELVES = 16
SLOTS = 128

_SLOT = struct.Struct("<8s4s4sIBB")
_FREE = bytes(_SLOT.size)
_NOBODY = bytes(4)
_WEEK_MINUTES = 7 * DAY // MINUTE
_CANDIDATES = 32
_OWN = 1.25
_UNSEEN = 0.5


class Slot(NamedTuple):
    """`owner` is set where the lesson holds one owner's values. `size` counts the cues, and is 0 if free."""

    lesson: bytes
    topic: bytes
    owner: bytes
    minute: int
    successes: int
    size: int


class Match(NamedTuple):
    """`score` runs from 0, for no cue in common, to about 1. `shared` has the cues in common."""

    score: float
    slot: Slot
    shared: frozenset[int]


def lessons_on(shelf: Shelf) -> list[bytes]:
    return [slot.lesson for slot in _slots(shelf) if slot.size]


def put(shelf: Shelf, filing: Filing, successes: int) -> bool:
    """Enter the lesson, or renew its entry. Returns whether the shelf changed. There must be room."""
    case = filing.case
    owner = case.owners[0][:4] if case.owners and case.heading.text is not None else _NOBODY
    entry = _SLOT.pack(filing.lesson, filing.topic, owner, case.time // MINUTE, successes, len(filing.cues))
    place = _place(shelf, filing.lesson)
    if place is None:
        place = _place(shelf, bytes(8))
        place = len(shelf.slots) // _SLOT.size if place is None else place
    elif entry in shelf.slots and not filing.hints:
        return False
    before = shelf.slots, shelf.postings
    postings = _postings(shelf)
    known = shelf.postings[::4].count(place)
    # A lesson keeps the hints of its earlier cases, up to a point.
    for cue in (*filing.cues, *filing.hints[: max(0, 2 * len(filing.hints) + len(filing.cues) - known)]):
        posting = cue << 8 | place
        if posting not in postings[(start := bisect_left(postings, posting)) : start + 1]:
            insort(postings, posting)
    _write(shelf, place, entry, postings)
    return before != (shelf.slots, shelf.postings)


def remove(shelf: Shelf, lesson: bytes) -> None:
    if (place := _place(shelf, lesson)) is not None:
        postings, places, index = _postings(shelf), shelf.postings[::4], len(shelf.postings)
        while (index := places.rfind(place, 0, index)) >= 0:
            del postings[index]
        _write(shelf, place, _FREE, postings)


def holds(shelf: Shelf, lesson: bytes) -> bool:
    return _place(shelf, lesson) is not None


def is_full(shelf: Shelf) -> bool:
    return len(shelf.slots) >= SLOTS * _SLOT.size and _place(shelf, bytes(8)) is None


def least_useful(shelf: Shelf) -> bytes | None:
    """The lesson longest unused, where each run that it served counts as a week.

    One goal that many owners share loses a week for each of them, so that it cannot push out the other goals.
    """
    slots = [slot for slot in _SLOT.iter_unpack(shelf.slots) if slot[-1]]
    alike = Counter(slot[1] for slot in slots)
    worth = (
        (minute + _WEEK_MINUTES * (min(successes, 4) - alike[topic]), lesson)
        for lesson, topic, _, minute, successes, _ in slots
    )
    return min(worth, default=(0, None))[1]


def search(shelves: Sequence[Shelf], cues: Iterable[int], reader: bytes | None, now: int) -> list[Match]:
    """The lessons that share the most with these cues, best first. A rare cue counts for more."""
    postings = [(_postings(shelf), shelf.postings[::4]) for shelf in shelves]
    places = {
        cue: [
            slots[bisect_left(all_, cue << 8) : bisect_left(all_, cue + 1 << 8)] for all_, slots in postings
        ]
        for cue in cues
    }
    total = sum(len(shelf.slots) for shelf in shelves) // _SLOT.size
    # On a few lessons rarity says little, so it is reckoned as if there were some more.
    weights = {
        cue: math.log((total + 20) / (sum(map(len, found)) + 2)) + 0.5 for cue, found in places.items()
    }
    # A cue that no lesson has is often just another way to put it, so it counts for little.
    weights = {cue: weight if any(places[cue]) else weight * _UNSEEN for cue, weight in weights.items()}
    whole, own = sum(weights.values()), reader and reader[:4]
    matches = []
    for index, place in _candidates(shelves, places, own):
        slot = Slot(*_SLOT.unpack_from(shelves[index].slots, place * _SLOT.size))
        if slot.minute * MINUTE + LIFE > now:
            shared = frozenset([cue for cue, found in places.items() if place in found[index]])
            weight = sum([weights[cue] for cue in shared])
            theirs = weight + max(0, slot.size - len(shared)) * whole / len(weights)
            score = weight / math.sqrt(whole * theirs) * (_OWN if slot.owner == own else 1)
            matches.append(Match(score, slot, shared))
    return sorted(matches, key=lambda match: (-match.score, -match.slot.minute, match.slot.lesson))


def having(shelf: Shelf, cues: Iterable[int], now: int) -> list[Slot]:
    """The lessons that have any of these cues, the latest first."""
    postings, places = _postings(shelf), shelf.postings[::4]
    found = b"".join(
        [places[bisect_left(postings, cue << 8) : bisect_left(postings, cue + 1 << 8)] for cue in cues]
    )
    slots = [Slot(*_SLOT.unpack_from(shelf.slots, place * _SLOT.size)) for place in sorted(set(found))]
    return sorted(
        [slot for slot in slots if slot.minute * MINUTE + LIFE > now], key=lambda slot: -slot.minute
    )


def _candidates(
    shelves: Sequence[Shelf], places: dict[int, list[bytes]], own: bytes | None
) -> set[tuple[int, int]]:
    """The shelves and places worth scoring, found by counting cues. The reader's own count double."""
    # A rare cue is counted several times over, which leaves the counting to `Counter`'s C code.
    repeated = [
        (found, 3 if (n := sum(map(len, found))) < 8 else 2 if n < 64 else 1) for found in places.values()
    ]
    best: list[tuple[int, int, int]] = []
    for index, shelf in enumerate(shelves):
        counts = Counter(b"".join([found[index] * times for found, times in repeated]))
        start = shelf.slots.find(own) if own else -1
        while own and start >= 0:
            if start // _SLOT.size in counts:
                counts[start // _SLOT.size] *= 2
            start = shelf.slots.find(own, start + 1)
        leading = sorted(counts, key=counts.__getitem__, reverse=True)[: _CANDIDATES // min(4, len(shelves))]
        best += [(counts[place], index, place) for place in leading]
    return {(index, place) for _, index, place in heapq.nlargest(_CANDIDATES, best)}


def _slots(shelf: Shelf) -> list[Slot]:
    return [Slot(*fields) for fields in _SLOT.iter_unpack(shelf.slots)]


def _place(shelf: Shelf, lesson: bytes) -> int | None:
    start = shelf.slots.find(lesson)
    while start > 0 and start % _SLOT.size:
        start = shelf.slots.find(lesson, start + 1)
    return None if start < 0 else start // _SLOT.size


def _postings(shelf: Shelf) -> "array[int]":
    return _little_endian(array("I", shelf.postings))


def _write(shelf: Shelf, place: int, entry: bytes, postings: "array[int]") -> None:
    start = place * _SLOT.size
    shelf.slots = shelf.slots[:start] + entry + shelf.slots[start + _SLOT.size :]
    shelf.postings = _little_endian(postings).tobytes()


def _little_endian(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers
