"""The steps that most runs take anyway, which therefore earn no credit for a fix."""

import heapq
import re

from contextloop._memory.calls.memo import memoised
from contextloop._memory.lessons.cues import cues_of
from contextloop._memory.lessons.records import Habits
from contextloop._memory.lessons.words import mark

_STEPS = 128
_TOOLS = 256
_HALVED_AT = 1_000
_PRECONDITION = re.compile(
    r"(?i)\b(?:first|before|must|requires?d?|missing|expired|denied|forbidden|unauth\w+|40[13]|no such"
    r"|not (?:set|found|logged|installed|initiali[sz]ed)|does not exist)\b"
)


@memoised
def habit(step: str) -> str:
    """The name of a step, which is an operation or a whole command."""
    return mark(step).hex()


def merge(habits: Habits, delta: Habits) -> None:
    habits.runs += delta.runs
    halve = habits.runs > _HALVED_AT
    habits.runs //= 1 + halve
    habits.steps = _added(habits.steps, delta.steps, halve)
    habits.prompted = _added(habits.prompted, delta.prompted, halve)
    if delta.tools:
        habits.tools = [*(tool for tool in habits.tools if tool not in delta.tools), *delta.tools][-_TOOLS:]


def is_routine(habits: Habits, step: str) -> bool:
    runs = habits.steps.get(step, 0)
    # A run that took the step after a failure might have taken it anyway, so it counts for neither side.
    return runs >= 2 and 2 * runs >= habits.runs - habits.prompted.get(step, 0)


def is_needed(step: str, error: str, is_only_write: bool) -> bool:
    """Whether the error points to this step. Such a step stays a fix once agents make a habit of it."""
    return (is_only_write and bool(_PRECONDITION.search(error))) or not set(cues_of(step)).isdisjoint(
        cues_of(error)
    )


def _added(counts: dict[str, int], more: dict[str, int], halve: bool) -> dict[str, int]:
    for step, runs in more.items():
        counts[step] = counts.get(step, 0) + runs
    if len(counts) > 2 * _STEPS:
        counts = dict(heapq.nlargest(_STEPS, counts.items(), key=lambda item: item[1]))
    return {step: runs // 2 for step, runs in counts.items() if runs > 1} if halve else counts
