"""A tool's traps: counting the tries at each exact fix, and finding the fixes for a failure."""

import struct
from collections.abc import Iterable

from contextloop._memory.lessons import postings
from contextloop._memory.lessons.caps import LESSON_LIFE
from contextloop._memory.lessons.records import Lessons, Relapse, Trap, TrapTry
from contextloop._memory.lessons.words import MARK_BYTES, unpacked
from contextloop._record import DAY

MISSES = 2
"""A fix that has failed this often since it last worked is not advised."""
_CUE = struct.Struct(">I")
_CUE_BYTES = 16 * _CUE.size


def count_try(trap: Trap, tried: TrapTry) -> None:
    trap.tries += 1
    if tried.case is None:
        trap.misses += 1
        return
    trap.successes += 1
    trap.misses, trap.updated = 0, max(trap.updated, tried.case.time)
    new = sorted(unpacked(tried.trap.cues) - unpacked(trap.cues))
    trap.cues = (trap.cues + b"".join(new))[-_CUE_BYTES:]


def count_relapse(traps: list[Trap], relapse: Relapse) -> bool:
    """Count a miss for each change that the failed call had made already, if the error is about it."""
    marks, said, changed = unpacked(relapse.marks), unpacked(relapse.said), False
    # Few traps pass this test, for which their marks need not be unpacked.
    for trap in [each for each in traps if each.adds[:MARK_BYTES] in marks or not each.adds]:
        is_about_it = trap.operation == relapse.operation and (
            (trap.error_class == relapse.error_class and unpacked(trap.needs) <= said)
            or not said.isdisjoint(unpacked(trap.touches))
        )
        if is_about_it and trap.misses < MISSES and is_followed(trap, marks):
            trap.tries += 1
            trap.misses += 1
            changed = True
    return changed


def supersede(traps: list[Trap], new: Trap) -> None:
    """A fix that has just failed gives way at once to the one that replaced what it had put in."""
    removed = unpacked(new.removes)
    for trap in traps:
        is_rival = trap.adds[:MARK_BYTES] in removed and trap is not new and trap.operation == new.operation
        if is_rival and trap.misses and unpacked(trap.adds) <= removed:
            trap.misses = MISSES


def arrange(index: Lessons, now: int) -> None:
    """Put the surest fix of each error first, and index those, so that a new run need look at only a few."""
    leading: dict[tuple[str, bytes], Trap] = {}
    for trap in standing(index.traps, now):
        leading.setdefault((trap.error_class, trap.needs), trap)
    first = {trap.lesson: trap for trap in leading.values()}
    index.traps = [*first.values(), *(trap for trap in index.traps if trap.lesson not in first)]
    index.postings = postings.packed(
        postings.posting(cue, place)
        for place, trap in enumerate(first.values())
        for (cue,) in _CUE.iter_unpack(trap.cues)
    )


def is_followed(trap: Trap, marks: set[bytes]) -> bool:
    """Whether a call with these marks has made the fix's change already."""
    return (
        bool(trap.adds or trap.removes)
        and unpacked(trap.adds) <= marks
        and marks.isdisjoint(unpacked(trap.removes))
    )


def least_useful(traps: list[Trap]) -> Trap:
    """One that has stopped working, or else the longest unused, where each success counts as a week."""
    return min(
        traps, key=lambda trap: (trap.misses < MISSES, trap.updated + 7 * DAY * min(trap.successes, 4))
    )


def stands(trap: Trap, now: int) -> bool:
    is_proven = trap.successes > trap.is_doubtful and 3 * trap.successes >= min(trap.tries, 9)
    return is_proven and trap.misses < MISSES and trap.updated + LESSON_LIFE > now


def is_spent(traps: Iterable[Trap], error_class: str, said: bytes) -> bool:
    """Whether a fix for this very error has stopped working."""
    return any(
        trap.misses >= MISSES and trap.error_class == error_class and unpacked(trap.needs) <= unpacked(said)
        for trap in traps
    )


def standing(traps: Iterable[Trap], now: int) -> list[Trap]:
    """The fixes that still work, the surest first."""
    good = [trap for trap in traps if stands(trap, now)]
    return sorted(good, key=lambda trap: (trap.misses, -min(trap.successes, 3), -trap.updated))


def fitting(traps: Iterable[Trap], error_class: str, said: bytes, marks: bytes, now: int) -> list[Trap]:
    """The fixes, best first, for a failure whose error has the marks `said` and whose call has `marks`."""
    names, held = unpacked(said), unpacked(marks)
    found = [
        trap
        for trap in standing([each for each in traps if each.error_class == error_class], now)
        if unpacked(trap.needs) <= names
        and not is_followed(trap, held)
        and (not trap.strict or unpacked(trap.removes) <= held)
    ]
    return sorted(found, key=lambda trap: not unpacked(trap.removes) <= held)
