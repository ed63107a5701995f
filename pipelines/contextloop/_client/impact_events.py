"""What a client sends for `contextloop impact` and `contextloop guard log`."""

from typing import Any

import msgspec

from contextloop._advice.guard import Verdict
from contextloop._errors import InvalidSetting
from contextloop._events.text import clip, to_json
from contextloop._events.types import RULING, TOLD, Event, Signal, ToolCall
from contextloop._events.validation import Validator
from contextloop._memory.calls.call import read_call
from contextloop._memory.episodic.rulings import ARGUMENT_CHARS, REASON_CHARS, Said

_FIXES = "; fixed by "
"""What follows this in a reason came from other runs, whose erasure would not reach this run's log."""


def check_holdout(holdout: float) -> None:
    if isinstance(holdout, bool) or not isinstance(holdout, int | float) or not 0 <= holdout <= 1:
        raise InvalidSetting(f"holdout is {holdout!r}; expected a share of runs from 0 to 1, such as 0.1")


def told(subject: str, tokens: int) -> Event:
    return Event(TOLD, subject, Signal(to_json({"tokens": tokens})))


def ruling(
    admission: Validator, subject: str, tool: str, arguments: Any, verdict: Verdict, enforced: bool
) -> Event:
    """The arguments are redacted before they are cut, which could leave half a secret."""
    call = read_call(ToolCall(tool, True, admission.json(to_json({} if arguments is None else arguments))))
    said = Said(
        "block" if verdict.action == "block" else "warn",
        enforced,
        verdict.rule or "",
        tool,
        clip(call.text, ARGUMENT_CHARS),
        clip((verdict.reason or "").partition(_FIXES)[0], REASON_CHARS),
        call.fingerprint.hex(),
    )
    return Event(RULING, subject, Signal(to_json(msgspec.to_builtins(said))))
