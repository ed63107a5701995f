"""A fold small enough to write again in Java: per subject, counts, a hash of the order, and 20 calls."""

import zlib
from typing import Annotated

from contextloop._record import Immutable, Record, Time

KEPT = 20


class Call(Record):
    """The input."""

    id: Annotated[str, "Unique."]
    subject: Annotated[str, "Also the record's key."]
    time: Annotated[Time, "When it was made."]
    type: Annotated[str, "Always `tool_call`."]
    source: Annotated[str, "Who made it."]
    tool: Annotated[str, "The tool."]
    arguments: Annotated[str, "Its arguments."]
    ok: Annotated[bool, "Whether it succeeded."]
    error: Annotated[str | None, "Why not."]
    duration_ms: Annotated[int, "How long it took."]


class Kept(Immutable):
    """One of the last calls."""

    id: Annotated[str, "The call's id."]
    time: Annotated[Time, "Its time."]
    tool: Annotated[str, "Its tool."]
    ok: Annotated[bool, "Whether it succeeded."]
    text: Annotated[str, "The start of its error, or of its arguments."]


class Tally(Record):
    """The state."""

    count: Annotated[int, "Calls."] = 0
    failures: Annotated[int, "Failed calls."] = 0
    chain: Annotated[int, "A hash of the ids, in order."] = 0
    recent: Annotated[list[Kept], "The last calls."] = []


def fold(tally: Tally, call: Call) -> None:
    tally.count += 1
    tally.failures += not call.ok
    tally.chain = (tally.chain * 31 + zlib.crc32(call.id.encode())) & 0xFFFFFFFF
    recent = tally.recent
    recent.append(Kept(call.id, call.time, call.tool, call.ok, (call.error or call.arguments)[:120]))
    if len(recent) > KEPT:
        del recent[0]
