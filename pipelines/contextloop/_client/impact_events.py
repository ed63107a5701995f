"""The events that a client sends for `contextloop impact` and `contextloop guard log`."""

from typing import Any

import msgspec

from contextloop._advice.guard import Verdict
from contextloop._errors import InvalidSetting
from contextloop._events.text import clip, to_json
from contextloop._events.types import RULING, TOLD, Event, Signal, ToolCall
from contextloop._events.validation import Validator
from contextloop._memory.calls.call import read_call
from contextloop._memory.episodic.rulings import ARGUMENT_CHARS, REASON_CHARS, Said, own_part


def check_holdout(holdout: float) -> None:
    if isinstance(holdout, bool) or not isinstance(holdout, int | float) or not 0 <= holdout <= 1:
        raise InvalidSetting(f"holdout is {holdout!r}; expected a share of runs from 0 to 1, such as 0.1")


def tokens_told(subject: str, tokens: int) -> Event:
    return Event(TOLD, subject, Signal(to_json({"tokens": tokens})))


def ruling(
    validator: Validator, subject: str, tool: str, arguments: Any, verdict: Verdict, enforced: bool
) -> Event:
    """The guard's verdict as an event. Arguments are redacted first, as cutting could leave half a secret."""
    call = read_call(ToolCall(tool, True, validator.json(to_json({} if arguments is None else arguments))))
    said = Said(
        "block" if verdict.action == "block" else "warn",
        enforced,
        verdict.rule or "",
        tool,
        clip(call.text, ARGUMENT_CHARS),
        clip(own_part(verdict.reason or "", tool), REASON_CHARS),
        call.fingerprint.hex(),
    )
    return Event(RULING, subject, Signal(to_json(msgspec.to_builtins(said))))
