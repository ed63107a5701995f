"""A run that is getting nowhere, though it repeats no failed call: one error or one answer, over and over."""

from typing import Any

from contextloop._events.text import from_json
from contextloop._memory import calls
from contextloop._memory.calls.call import Call
from contextloop._memory.episodic.records import Failure, Reading, Snapshot
from contextloop._memory.lessons import deeds

SAME_ERRORS = 4
SAME_RESULTS = 3


def same_error(snapshot: Snapshot, call: Call, since: int) -> list[Failure]:
    """The operation's latest failures, newest first, if they had one error and the call is another like them.

    It is like them if it varies only the arguments that they varied, to no effect.
    """
    if len(snapshot.failures) < SAME_ERRORS:
        return []
    worked = (e.time for e in reversed(snapshot.recent) if e.name == call.tool and e.ok and e.origin is None)
    since = max(since, next(worked, since))
    series: list[Failure] = []
    for failure in reversed(snapshot.failures):
        if failure.origin is None and failure.operation == call.operation:
            if (
                failure.time <= since
                or failure.changed_since
                or (series and failure.error != series[0].error)
            ):
                break
            series.append(failure)
    if len(series) < SAME_ERRORS or calls.is_wordless(series[0].template):
        return []
    first, *others = (_arguments(failure.call) for failure in series)
    varied = set[str]().union(*(_differences(first, other) for other in others))
    return series if _differences(first, _arguments(deeds.kept(call))) <= varied else []


def same_result(snapshot: Snapshot, call: Call, since: int) -> Reading | None:
    """The record of this read, if it keeps giving one result."""
    for reading in snapshot.readings:
        if reading.fingerprint == call.fingerprint and reading.count >= SAME_RESULTS and reading.time > since:
            return reading
    return None


def _arguments(text: str) -> dict[str, Any]:
    values = from_json(text)
    return values if isinstance(values, dict) else {"": values}


def _differences(first: dict[str, Any], second: dict[str, Any]) -> set[str]:
    return {name for name in first.keys() | second.keys() if first.get(name) != second.get(name)}
