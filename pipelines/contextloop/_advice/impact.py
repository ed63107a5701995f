"""Compares the runs that were advised with those that were held out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from contextloop._events.times import to_datetime
from contextloop._memory.impact import cohorts
from contextloop._memory.impact.records import MEASURES, Cohort
from contextloop._memory.procedural.records import Playbook
from contextloop._record import DAY

LEAST_RUNS = 30
"""With fewer runs in an arm, a mean of counts is too far from normal for its interval to hold."""
DAYS = 30
CONFIDENCE = 0.95
_OUTCOMES = 3
"""Calls, failed calls and success share the chance of error, so their intervals hold all at once."""
_Z = NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / (2 * _OUTCOMES))

Grouping = Literal["all", "scope", "day", "week"]
Finding = Literal["lower", "higher", "no clear difference", "too few runs"]


@dataclass(frozen=True, slots=True)
class Difference:
    """One measure's mean for a run of each arm. `low` and `high` bound the advised mean less the other."""

    measure: str
    advised: float | None
    held_out: float | None
    difference: float | None
    low: float | None
    high: float | None
    finding: Finding


@dataclass(frozen=True, slots=True)
class Comparison:
    """The two arms of one share. `group` is the scope, or the first day of the period."""

    group: str | None
    holdout: float
    advised_runs: int
    held_out_runs: int
    measures: list[Difference]


def comparisons(
    rows: Iterable[Playbook], now: int, days: int = DAYS, by: Grouping = "all"
) -> list[Comparison]:
    """Compare the runs that started in the last `days`, today included.

    Runs under different shares are never pooled: the arms would then hold different mixes of days and
    scopes, and a change in the traffic would pass for an effect.
    """
    groups: dict[tuple[str, float], dict[bool, Cohort]] = {}
    for row in rows:
        for cohort in row.lessons.cohorts if row.lessons else ():
            if cohort.day > now - days * DAY:
                arms = groups.setdefault(
                    (_group(by, row.scope, cohort.day), cohort.holdout),
                    {arm: Cohort(cohort.day, cohort.holdout, arm) for arm in (False, True)},
                )
                cohorts.add(arms[cohort.held_out], cohort)
    return [
        Comparison(
            group or None,
            holdout,
            arms[False].runs,
            arms[True].runs,
            [_difference(index, arms[False], arms[True]) for index in range(len(MEASURES))],
        )
        for (group, holdout), arms in sorted(groups.items())
    ]


def _group(by: Grouping, scope: str | None, day: int) -> str:
    if by in ("all", "scope"):
        return (by == "scope" and scope) or ""
    first = day - to_datetime(day).weekday() * DAY if by == "week" else day
    return to_datetime(first).date().isoformat()


def _difference(index: int, advised: Cohort, held: Cohort) -> Difference:
    if min(advised.runs, held.runs) < LEAST_RUNS:
        means = [arm.sums[index] / arm.runs if arm.runs else None for arm in (advised, held)]
        return Difference(MEASURES[index], means[0], means[1], None, None, None, "too few runs")
    mean, held_mean = advised.sums[index] / advised.runs, held.sums[index] / held.runs
    difference = mean - held_mean
    margin = _t(min(advised.runs, held.runs) - 1) * _standard_error(index, advised, held)
    low, high = difference - margin, difference + margin
    finding: Finding = "lower" if high < 0 else "higher" if low > 0 else "no clear difference"
    return Difference(MEASURES[index], mean, held_mean, difference, low, high, finding)


def _standard_error(index: int, first: Cohort, second: Cohort) -> float:
    """The larger of Welch's and the pooled one.

    Failures are rare and uneven. A small arm that happens to have none makes Welch's too small, and one that
    happens to have a bad run makes the pooled one too small.
    """
    a, b = _variance(index, first), _variance(index, second)
    pooled = (a * (first.runs - 1) + b * (second.runs - 1)) / (first.runs + second.runs - 2)
    return math.sqrt(max(a / first.runs + b / second.runs, pooled / first.runs + pooled / second.runs))


def _variance(index: int, arm: Cohort) -> float:
    """At least what one run that differed by 1 would give, since runs all alike so far are no certainty."""
    return max((arm.squares[index] - arm.sums[index] ** 2 / arm.runs) / (arm.runs - 1), 1 / arm.runs)


def _t(degrees: int) -> float:
    """Student's quantile, by Fisher's expansion, which is within 0.001 from 29 degrees of freedom."""
    return _Z + (_Z**3 + _Z) / (4 * degrees) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * degrees**2)
