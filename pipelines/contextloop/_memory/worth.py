"""How useful a row of the slow loop is, and cutting one down to size.

A worth is a time: when the row was last written, plus a week for each sign that it helps.
"""

from typing import assert_never

from contextloop._memory import sizes
from contextloop._memory.lessons import shelves, traps
from contextloop._memory.lessons.caps import LESSON_LIFE
from contextloop._memory.lessons.records import Lessons
from contextloop._memory.procedural import fixes
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import IncidentStats, IntentStats, Semantic, Suspects, ToolStats
from contextloop._record import DAY, MINUTE

_WEEK = 7 * DAY
_MOST_SIGNS = 4
_FEW_ARGUMENTS = 128
"""An argument takes a kilobyte at most, so a playbook with no more than these need not be measured."""


def of(row: Semantic | Playbook | None) -> int | None:
    """None for a row that must stay. Only the worths of rows of one kind can be compared."""
    if row is None or row.expires is None:
        return None
    if isinstance(row, Semantic):
        return row.updated + _WEEK * min(_MOST_SIGNS, _uses(row).bit_length())
    if row.lessons is not None:
        return _of_index(row.lessons, row.expires - LESSON_LIFE)
    successes = sum(fix.successes for fix in row.fixes)
    return row.expires + _WEEK * ((row.occurrences > 1) + 2 * min(_MOST_SIGNS, successes))


def fit(playbook: Playbook) -> None:
    """Drop the least used arguments, and then the worst fixes, until a learned playbook fits a record."""
    usages = [(fix, usage) for fix in playbook.fixes for usage in fix.usages]
    if sum([len(usage.arguments or ()) for _, usage in usages]) <= _FEW_ARGUMENTS:
        return
    excess = sizes.size(playbook.fixes) - sizes.RECORD_BYTES
    usages.sort(key=lambda each: -each[1].faded_successes)
    while excess > 0 and usages:
        fix, usage = usages.pop()
        fix.usages.remove(usage)
        excess -= sizes.size(usage)
    while excess > 0 and playbook.fixes:
        excess -= sizes.size(playbook.fixes[-1])
        fixes.drop(playbook, playbook.fixes[-1])


def _uses(row: Semantic) -> int:
    match stats := row.stats:
        case ToolStats():
            return len(stats.samples)
        case IntentStats():
            return len(stats.runs)
        case IncidentStats():
            return len(stats.cases)
        case Suspects():
            return sum(suspect.failures for suspect in stats.calls.values())
        case _:
            assert_never(stats)


def _of_index(index: Lessons, written: int) -> int:
    """An index gives up one lesson at a time, so it is worth what its least useful lesson is."""
    if index.shelf and (least := shelves.least_worth(index.shelf)):
        return least[0] * MINUTE + _WEEK
    if index.traps:
        trap = traps.least_useful(index.traps)
        return trap.updated + _WEEK * min(_MOST_SIGNS, trap.successes) if trap.misses < traps.MISSES else 0
    if index.habits:
        return written + _WEEK * _MOST_SIGNS
    return written + _WEEK * min(_MOST_SIGNS, max(map(len, index.witnesses.values()), default=0) // 6)
