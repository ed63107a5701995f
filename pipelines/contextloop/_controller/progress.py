"""How far a run has come, and its stored form: the `state` of a `run_checkpoint`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from contextloop._controller.steps import Call, Done, Outcome, Status
from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events.text import cut_json, from_json, pruned, to_json

STATE_BYTES = limits.STATE_BYTES // 2
"""The other half of a checkpoint is kept for calls, so that an outcome can always be stored."""
_VALUE_CHARS = (64_000, limits.JSON_CHARS)


class Completion(NamedTuple):
    """The task that the last step completed."""

    subject: str
    name: str
    time: int
    owner: str | None


@dataclass(slots=True)
class Progress:
    """Everything that the next step needs. `state` is JSON, so that no decision can change it in place."""

    state: bytes
    step: int = 0
    pending: Outcome | None = None
    """The call in flight, with the outcome that it has if this process dies."""
    last: Outcome | None = None
    replay: list[Call] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    """The idempotency keys of calls that may have had their effect, by fingerprint."""
    completed: Completion | None = None
    done: Done | None = None
    damaged: list[Call] = field(default_factory=list)
    """Restored calls whose arguments were redacted or cut, and so must not be made."""


class _StoredCall(msgspec.Struct):
    tool: str
    arguments: dict[str, Any]
    whole: bool


class _StoredOutcome(msgspec.Struct, omit_defaults=True):
    call: _StoredCall
    status: Status
    result: Any = None
    error: str | None = None
    replayed: bool = False


class _Stored(msgspec.Struct, omit_defaults=True):
    state: msgspec.Raw
    pending: _StoredOutcome | None = None
    last: _StoredOutcome | None = None
    replay: list[_StoredCall] = []
    keys: dict[str, str] = {}
    completed: Completion | None = None
    ok: bool | None = None
    summary: str | None = None


def encode_state(state: object) -> bytes:
    """Raises `InvalidEvent` unless the state is a dict that JSON can hold, within the limit."""
    if not isinstance(state, dict):
        raise InvalidEvent(f"is a {type(state).__name__}; expected a dict", "state")
    try:
        encoded = msgspec.json.encode(state)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidEvent(f"is not JSON ({error}); keep such values in `step.scratch`", "state") from None
    if len(encoded) > STATE_BYTES:
        reason = f"is {len(encoded):,} bytes; the limit is {STATE_BYTES:,}. Store a reference instead"
        raise InvalidEvent(reason, "state")
    return encoded


def encode(progress: Progress, redact: Callable[[Any], Any]) -> str:
    """The declared state is stored as it is. The rest is redacted, and cut to fit."""
    for chars in _VALUE_CHARS:
        encoded = msgspec.json.encode(_Storer(progress, redact, chars).stored())
        if len(encoded) <= limits.STATE_BYTES:
            break
    return encoded.decode()


def decode(text: str, step: int) -> Progress:
    """Raises `msgspec.DecodeError` if the controller did not write it."""
    stored = msgspec.json.decode(text, type=_Stored)
    progress = Progress(bytes(stored.state), step, keys=stored.keys, completed=stored.completed)

    def call(kept: _StoredCall) -> Call:
        restored = Call(kept.tool, **kept.arguments)
        if not kept.whole:
            progress.damaged.append(restored)
        return restored

    def outcome(kept: _StoredOutcome | None) -> Outcome | None:
        if kept is None:
            return None
        return Outcome(call(kept.call), kept.status, kept.result, kept.error, kept.replayed)

    progress.pending, progress.last = outcome(stored.pending), outcome(stored.last)
    progress.replay = [call(each) for each in stored.replay]
    progress.done = None if stored.ok is None else Done(stored.summary, ok=stored.ok)
    return progress


@dataclass(slots=True)
class _Storer:
    progress: Progress
    redact: Callable[[Any], Any]
    chars: int

    def stored(self) -> _Stored:
        progress, done = self.progress, self.progress.done
        return _Stored(
            msgspec.Raw(progress.state),
            self._outcome(progress.pending),
            None if progress.pending else self._outcome(progress.last),
            [self._call(call) for call in progress.replay],
            progress.keys,
            progress.completed,
            None if done is None else bool(done.ok),
            self._text(done.summary) if done else None,
        )

    def _outcome(self, outcome: Outcome | None) -> _StoredOutcome | None:
        if outcome is None:
            return None
        result, error = self._value(outcome.result), self._text(outcome.error)
        return _StoredOutcome(self._call(outcome.call), outcome.status, result, error, outcome.replayed)

    def _call(self, call: Call) -> _StoredCall:
        arguments = self._value(call.arguments)
        whole = to_json(arguments) == to_json(call.arguments) and call not in self.progress.damaged
        tool = pruned(call.tool, limits.NAME_CHARS)
        return _StoredCall(tool, arguments if isinstance(arguments, dict) else {}, whole)

    def _text(self, text: object) -> str | None:
        return None if text is None else str(self._value(str(text)))

    def _value(self, value: object) -> Any:
        plain = pruned(from_json(to_json(value)), limits.EVENT_BYTES)
        return from_json(cut_json(self.redact(plain), self.chars))
