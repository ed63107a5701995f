"""The index from cues to examples and notes.

A scope's examples are spread over a few shelves, so that a new one republishes only a small part of the
index. A reader looks at all of them, and reads only the lessons that come nearest.
"""

import math
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from operator import mul
from typing import NamedTuple

from contextloop._memory.lessons import postings
from contextloop._memory.lessons.caps import LESSON_LIFE, SLOTS
from contextloop._memory.lessons.records import Filing, Shelf
from contextloop._record import DAY, MINUTE

_SLOT = struct.Struct("<8s4s4sIBB")
_FREE = bytes(_SLOT.size)
_NOBODY = bytes(4)
_WEEK_MINUTES = 7 * DAY // MINUTE
_CANDIDATES = 20
_COMMON = 200
_LEAST_COUNTED = 3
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
    shared: Collection[int]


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
    known = shelf.postings[::4].count(place)
    # A lesson keeps the hints of its earlier cases, up to a point.
    cues = [*filing.cues, *filing.hints[: max(0, 2 * len(filing.hints) + len(filing.cues) - known)]]
    found = postings.places(shelf.postings, cues)
    new = {
        postings.posting(cue, place) for cue, places in zip(cues, found, strict=True) if place not in places
    }
    _write(shelf, place, entry)
    shelf.postings = postings.added(shelf.postings, new)
    return before != (shelf.slots, shelf.postings)


def remove(shelf: Shelf, lesson: bytes) -> None:
    if (place := _place(shelf, lesson)) is not None:
        _write(shelf, place, _FREE)
        shelf.postings = postings.without(shelf.postings, place)


def holds(shelf: Shelf, lesson: bytes) -> bool:
    return _place(shelf, lesson) is not None


def is_full(shelf: Shelf) -> bool:
    return len(shelf.slots) >= SLOTS * _SLOT.size and _place(shelf, bytes(8)) is None


def least_useful(shelf: Shelf) -> bytes | None:
    least = least_worth(shelf)
    return None if least is None else least[1]


def least_worth(shelf: Shelf) -> tuple[int, bytes] | None:
    """The minute and id of the lesson longest unused, where each run that it served counts as a week.

    One goal that many owners share loses a week for each of them, so that it cannot push out the other goals.
    """
    slots = [slot for slot in _SLOT.iter_unpack(shelf.slots) if slot[-1]]
    alike = Counter(slot[1] for slot in slots)
    worth = (
        (minute + _WEEK_MINUTES * (min(successes, 4) - alike[topic]), lesson)
        for lesson, topic, _, minute, successes, _ in slots
    )
    return min(worth, default=None)


def search(shelves: Sequence[Shelf], cues: Iterable[int], reader: bytes | None, now: int) -> list[Match]:
    """The lessons that share the most with these cues, best first. A rare cue counts for more."""
    cues = list(dict.fromkeys(cues))
    places = [postings.places(shelf.postings, cues) for shelf in shelves]
    uses = [sum(map(len, found)) for found in zip(*places, strict=True)]
    total = sum([len(shelf.slots) for shelf in shelves]) // _SLOT.size
    # On a few lessons rarity says little, so it is reckoned as if there were some more. A cue that no
    # lesson has is often just another way to put it, so it counts for little.
    weights = [(math.log((total + 20) / (used + 2)) + 0.5) * (1 if used else _UNSEEN) for used in uses]
    whole, own = sum(weights), reader and reader[:4]
    matches = []
    for index, place in _candidates(shelves, places, uses, own):
        slot = Slot._make(_SLOT.unpack_from(shelves[index].slots, place * _SLOT.size))
        if slot.minute * MINUTE + LESSON_LIFE > now:
            shared = {
                cue: weight
                for cue, weight, found in zip(cues, weights, places[index], strict=True)
                if place in found
            }
            weight = sum(shared.values())
            theirs = weight + max(0, slot.size - len(shared)) * whole / len(weights)
            score = weight / math.sqrt(whole * theirs) * (_OWN if slot.owner == own else 1)
            matches.append(Match(score, slot, shared))
    return sorted(matches, key=lambda match: (-match.score, -match.slot.minute, match.slot.lesson))


def having(shelf: Shelf, cues: Iterable[int], now: int) -> list[Slot]:
    """The lessons that have any of these cues, the latest first."""
    found = b"".join(postings.places(shelf.postings, cues))
    slots = [Slot(*_SLOT.unpack_from(shelf.slots, place * _SLOT.size)) for place in sorted(set(found))]
    return sorted(
        [slot for slot in slots if slot.minute * MINUTE + LESSON_LIFE > now], key=lambda slot: -slot.minute
    )


def _candidates(
    shelves: Sequence[Shelf], places: list[list[bytes]], uses: list[int], own: bytes | None
) -> list[tuple[int, int]]:
    """The shelves and places worth scoring, found by counting cues. The reader's own count double."""
    # A rare cue is counted several times over, which leaves the counting to `Counter`'s C code. The
    # commonest are not counted at all, unless there is little else.
    common = max(_COMMON, sorted(filter(None, uses))[:_LEAST_COUNTED][-1]) if any(uses) else 0
    times = [3 if used < 8 else 2 if used < 64 else used <= common for used in uses]
    best: list[tuple[int, int, int]] = []
    for index, shelf in enumerate(shelves):
        counts = Counter(b"".join(map(mul, places[index], times)))
        start = shelf.slots.find(own) if own else -1
        while own and start >= 0:
            if start // _SLOT.size in counts:
                counts[start // _SLOT.size] *= 2
            start = shelf.slots.find(own, start + 1)
        leading = sorted(counts, key=counts.__getitem__, reverse=True)[: _CANDIDATES // min(4, len(shelves))]
        best += [(counts[place], index, place) for place in leading]
    return [(index, place) for _, index, place in sorted(best, reverse=True)[:_CANDIDATES]]


def _slots(shelf: Shelf) -> list[Slot]:
    return [Slot(*fields) for fields in _SLOT.iter_unpack(shelf.slots)]


def _place(shelf: Shelf, lesson: bytes) -> int | None:
    start = shelf.slots.find(lesson)
    while start > 0 and start % _SLOT.size:
        start = shelf.slots.find(lesson, start + 1)
    return None if start < 0 else start // _SLOT.size


def _write(shelf: Shelf, place: int, entry: bytes) -> None:
    start = place * _SLOT.size
    shelf.slots = shelf.slots[:start] + entry + shelf.slots[start + _SLOT.size :]
