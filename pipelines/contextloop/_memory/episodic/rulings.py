"""The guard's warnings and blocks, kept in the snapshot of the run that got them, with what came next."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from contextloop._events.text import clip
from contextloop._events.types import Signal
from contextloop._memory.calls.call import Call
from contextloop._memory.episodic.bounded_lists import Arrival, append
from contextloop._memory.episodic.records import Ruling, Snapshot
from contextloop._memory.impact.records import Ruled
from contextloop._memory.observations import Observations

ARGUMENT_CHARS = 120
REASON_CHARS = 240
_NAME_CHARS = 100


class Said(msgspec.Struct):
    """The payload of the signal. `call` is the call's fingerprint, in hexadecimal."""

    action: Literal["warn", "block"]
    enforced: bool
    rule: str
    tool: str
    arguments: str
    reason: str
    call: str


def own_part(reason: str, tool: str) -> str:
    """The reason without what it quotes of other runs, since forgetting those would not clear this run."""
    start, neighbour, _ = reason.partition("; fixed by ")[0].partition(f"this {tool} call failed for ")
    return f"{start}{neighbour}another run on the same subject" if neighbour else start


def add_ruling(snapshot: Snapshot, arrival: Arrival, signal: Signal, observations: Observations) -> bool:
    """Returns False for a payload of another shape, which is then an ordinary signal."""
    try:
        said = msgspec.json.decode(signal.data, type=Said)
    except msgspec.DecodeError:
        return False
    if arrival.origin is not None:
        return True
    ruling = Ruling(
        *arrival.stamp,
        action=said.action,
        enforced=said.enforced,
        rule=clip(said.rule, _NAME_CHARS),
        tool=clip(said.tool, _NAME_CHARS),
        arguments=clip(said.arguments, ARGUMENT_CHARS),
        reason=clip(said.reason, REASON_CHARS),
        call=said.call[:_NAME_CHARS],
    )
    if snapshot.rulings and _repeats(ruling, snapshot.rulings[-1]):
        ruling = replace(ruling, count=snapshot.rulings.pop().count + 1)
    append(snapshot, "rulings", ruling)
    observations.ruled(arrival.scope, Ruled(snapshot.subject, arrival.time))
    return True


def note_call(snapshot: Snapshot, call: Call) -> None:
    """Take a call that the run made."""
    fingerprint, ok = call.fingerprint.hex(), call.error is None
    for index, ruling in enumerate(snapshot.rulings):
        if ruling.worked is not None:
            continue
        if ruling.call == fingerprint:
            snapshot.rulings[index] = replace(ruling, worked=ok)
        elif ruling.enforced and ruling.instead is None:
            snapshot.rulings[index] = replace(ruling, instead=call.tool, instead_worked=ok)


def _repeats(new: Ruling, last: Ruling) -> bool:
    """An agent that keeps trying a blocked call must not push the rest out of its log."""
    alike = (new.call, new.rule, new.owner) == (last.call, last.rule, last.owner)
    return alike and new.enforced and last.enforced and last.worked is None and last.instead is None
