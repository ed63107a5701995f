"""Adding up runs. Sums and sums of squares give each mean and its spread, in a size that is fixed."""

from itertools import zip_longest

from contextloop._memory.impact.records import Cohort


def add(total: Cohort, more: Cohort) -> None:
    total.runs += more.runs
    total.sums = _added(total.sums, more.sums)
    total.squares = _added(total.squares, more.squares)


def place(cohort: Cohort) -> tuple[int, float, bool]:
    """What tells a cohort from the others of its scope, and orders them by day."""
    return cohort.day, cohort.holdout, cohort.held_out


def _added(first: list[float], second: list[float]) -> list[float]:
    return [a + b for a, b in zip_longest(first, second, fillvalue=0.0)]
