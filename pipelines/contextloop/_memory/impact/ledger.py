"""The slow loop's part. Each scope has a row of cohorts, and a row of the runs that the guard spoke to."""

from collections.abc import Callable
from typing import assert_never

from msgspec.structs import replace

from contextloop._memory.impact import cohorts
from contextloop._memory.impact.caps import COHORTS, RULED_LIFE, RULED_RUNS
from contextloop._memory.impact.records import COHORT_LIFE, Cohort, Ruled
from contextloop._memory.keys import digest
from contextloop._memory.lessons.records import Erasure, Lessons
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.table import Table
from contextloop._record import Time


def apply(
    rows: Table[Playbook],
    added: Callable[[str], None],
    observation: Observation,
    delta: Cohort | Ruled | Erasure,
    now: Time,
    version: int,
) -> None:
    key = observation.key
    row = rows.get(key)
    held = (row and row.lessons) or Lessons()
    match delta:
        case Cohort():
            held, life = Lessons(cohorts=_with_cohort(held.cohorts, delta, now)), COHORT_LIFE
        case Ruled():
            held, life = Lessons(ruled=_with_run(held.ruled, delta, now)), RULED_LIFE
        case Erasure():
            kept = [each for each in held.ruled if digest(each.subject) != delta.who]
            held, life = replace(held, ruled=kept), RULED_LIFE
        case _:
            assert_never(delta)
    if row is not None or held.cohorts or held.ruled:
        added(key)
        scope = row.scope if row else observation.scope
        rows.put(key, Playbook(key, version, Time(now + life), "written", scope, lessons=held))


def _with_cohort(known: list[Cohort], change: Cohort, now: Time) -> list[Cohort]:
    """A change to runs whose cohort has been dropped is dropped too."""
    same = next((each for each in known if cohorts.place(each) == cohorts.place(change)), None)
    if same is not None:
        cohorts.add(same, change)
    elif change.runs:
        known = sorted([*known, change], key=cohorts.place)
    return [each for each in known if each.day + COHORT_LIFE > now][-COHORTS:]


def _with_run(known: list[Ruled], new: Ruled, now: Time) -> list[Ruled]:
    others = [each for each in known if each.subject != new.subject and each.time + RULED_LIFE > now]
    return [*others, new][-RULED_RUNS:]
