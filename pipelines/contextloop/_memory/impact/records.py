"""The sums of each arm's runs, and the index of the guard's log."""

from typing import Annotated

from contextloop._record import DAY, Immutable, Record, Time

MEASURES = ("calls", "failed_calls", "success", "blocked_calls", "tokens")
"""What is measured of a run. Stored lists are in this order, so a new one goes at the end."""
KEPT_DAYS = 90
COHORT_LIFE = KEPT_DAYS * DAY


class Arm(Immutable):
    """A run's place in a holdout, which its first `run_started` fixes."""

    held_out: Annotated[bool, "The run gets nothing that was learned."]
    holdout: Annotated[float, "The share of runs that was being held out."]
    scope: Annotated[str | None, "The scope that it started in."]
    tokens: Annotated[int, "The tokens of context that it has been given."] = 0
    blocked: Annotated[int, "How many of its calls the guard has stopped."] = 0
    counted: Annotated[list[int], "Its measures as its cohort's sums hold them; empty before that."] = []


class Cohort(Record):
    """The runs of one arm that started on one day, or a change to their sums."""

    day: Annotated[Time, "The start of the day, in UTC."]
    holdout: Annotated[float, "The share of runs that was being held out."]
    held_out: Annotated[bool, "Which arm it is."]
    runs: Annotated[int, "How many runs there are."] = 0
    sums: Annotated[list[float], "The sums of their calls, failed calls, successes, blocks and tokens."] = []
    squares: Annotated[list[float], "The sums of the squares of the same."] = []


class Ruled(Record):
    """The guard has warned or blocked a run. What it said is in the run's snapshot."""

    subject: Annotated[str, "The run."]
    time: Annotated[Time, "When it last did."]
