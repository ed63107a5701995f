"""A run's arm in a holdout, and its part in that arm's sums.

A run counts from its start, since one that crashes never ends. Each later event sends only the difference
that it makes, so a run counts once however often it ends and is resumed.
"""

from msgspec.structs import replace

from contextloop._events.text import from_json
from contextloop._events.types import Signal
from contextloop._memory.episodic.records import RunState, Snapshot
from contextloop._memory.impact.records import Arm, Cohort
from contextloop._memory.keys import digest
from contextloop._memory.observations import Observations
from contextloop._record import DAY, Time

_MOST_TOKENS = 10**9


def draw(subject: str, holdout: float, scope: str | None) -> Arm:
    """A subject draws the same number everywhere, so a larger share holds out the same runs and more."""
    return Arm(int.from_bytes(digest("holdout", subject)) < holdout * 2**64, holdout, scope)


def arm_of(snapshot: Snapshot | None) -> Arm | None:
    return snapshot.run.arm if snapshot is not None and snapshot.run is not None else None


def is_held_out(snapshot: Snapshot | None) -> bool:
    arm = arm_of(snapshot)
    return arm is not None and arm.held_out


def add_tokens(run: RunState | None, signal: Signal) -> None:
    match from_json(signal.data):
        case {"tokens": int(tokens)} if run and run.arm and 0 < tokens <= _MOST_TOKENS:
            run.arm = replace(run.arm, tokens=run.arm.tokens + tokens)


def add_block(run: RunState | None) -> None:
    if run and run.arm:
        run.arm = replace(run.arm, blocked=run.arm.blocked + 1)


def count(run: RunState, arm: Arm, observations: Observations) -> None:
    measures = [run.calls, run.failures, int(run.ok is True), arm.blocked, arm.tokens]
    if measures == arm.counted:
        return
    pairs = list(zip(measures, arm.counted or [0] * len(measures), strict=False))
    change = Cohort(
        Time(run.started - run.started % DAY),
        arm.holdout,
        arm.held_out,
        runs=0 if arm.counted else 1,
        sums=[float(new - old) for new, old in pairs],
        squares=[float(new * new - old * old) for new, old in pairs],
    )
    observations.cohort(arm.scope, change)
    run.arm = replace(arm, counted=measures)
