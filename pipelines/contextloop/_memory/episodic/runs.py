"""The life of a run, and its outcome as the slow loop counts it."""

from msgspec.structs import replace

from contextloop._events.text import clip
from contextloop._events.types import RunCheckpoint, RunEnded, RunStarted
from contextloop._memory.calls.call import Call
from contextloop._memory.episodic import arms, ownership
from contextloop._memory.episodic.bounded_lists import Arrival
from contextloop._memory.episodic.records import RunState, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.lessons.cues import tool_mark
from contextloop._memory.lessons.records import Habits
from contextloop._memory.observations import Observations
from contextloop._memory.semantic.records import RunOutcome

_OPERATIONS = 10
_GOAL_CHARS = 400


def start_run(snapshot: Snapshot, arrival: Arrival, started: RunStarted) -> None:
    """Open the run. A resumed run keeps whatever the new event leaves out."""
    if snapshot.run is None and started.holdout:
        snapshot.run = RunState(arrival.time, arm=arms.draw(snapshot.subject, started.holdout, arrival.scope))
    run = snapshot.run = snapshot.run or RunState(arrival.time)
    run.intent = started.intent or run.intent
    run.about = list(arrival.event.about) or run.about
    run.reads = list(started.reads) or run.reads
    run.tools = b"".join(map(tool_mark, started.tools)) or run.tools
    run.ended = run.ok = run.summary = None
    if started.goal and (goal := clip(" ".join(started.goal.split()), _GOAL_CHARS)) != run.goal:
        run.goal, run.writes, run.missteps, snapshot.work = goal, 0, [], []
        ownership.note_writer(snapshot, ownership.GOAL, arrival.owner)


def has_tool(run: RunState | None, tool: str) -> bool:
    """A run that has not named its tools may have any."""
    return run is None or not run.tools or tool_mark(tool) in run.tools


def count_call(run: RunState, call: Call) -> None:
    run.calls += 1
    operations = run.chain
    if call.error is not None:
        run.failures += 1
        operations = run.failed
    if len(operations) < _OPERATIONS and call.operation not in operations:
        operations.append(call.operation)


def end_run(snapshot: Snapshot, arrival: Arrival, ended: RunEnded, observations: Observations) -> RunState:
    run = snapshot.run = snapshot.run or RunState(arrival.time)
    run.ended, run.ok, run.summary = arrival.time, ended.ok, ended.summary
    ownership.note_writer(snapshot, ownership.SUMMARY, arrival.owner)
    if run.intent is not None and ended.ok is not None:
        outcome = RunOutcome(
            arrival.time, digest(snapshot.subject), ended.ok, list(run.chain), list(run.failed)
        )
        observations.intent(run.intent, arrival.scope).runs.append(outcome)
    if run.habits or run.prompted:
        prompted = dict.fromkeys([step for step in run.prompted if step not in run.habits], 1)
        observations.habits(arrival.scope, Habits(1, dict.fromkeys(run.habits, 1), prompted))
        run.habits, run.prompted = [], []
    return run


def set_checkpoint(snapshot: Snapshot, new: RunCheckpoint, owner: str | None) -> None:
    """Keep the checkpoint unless it is behind, or its writer has lost the run to another holder.

    A new attempt takes the run without rolling it back, since its claimant may have read an older step.
    """
    old = snapshot.checkpoint
    if old is None:
        snapshot.checkpoint = new
    elif new.attempt > old.attempt:
        further = new if new.step > old.step else old
        snapshot.checkpoint = replace(further, attempt=new.attempt, holder=new.holder)
    elif (new.attempt, new.holder) == (old.attempt, old.holder) and new.step >= old.step:
        snapshot.checkpoint = new
    if snapshot.checkpoint is not None and snapshot.checkpoint.state == new.state:
        ownership.note_writer(snapshot, ownership.CHECKPOINT, owner)
