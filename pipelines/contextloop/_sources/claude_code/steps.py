"""The steps of a session, with the subjects and ids that hooks and logs agree on."""

from collections.abc import Sequence
from typing import NamedTuple

from contextloop._events import limits
from contextloop._events import types as t
from contextloop._events.text import to_json
from contextloop._sources.foreign import identifier, stable_id

SOURCE = "claude-code"
USER_MESSAGE = "user_message_sent"
AGENT_MESSAGE = "agent_message_sent"


class Step(NamedTuple):
    """An event without its envelope."""

    type: str
    payload: t.Payload
    id: str | None = None


def subject_of(session: str, agent: str | None) -> str:
    """A sub-agent has a log and a line of work of its own, so it is a run of its own."""
    return identifier(f"run/{session}/{agent}" if agent else f"run/{session}")


def scope_named(name: str) -> str | None:
    return identifier(name) if name else None


def opened(subject: str, tools: Sequence[str] = ()) -> Step:
    """The start of a run whose goal is not known."""
    return Step("run_started", t.RunStarted(tools=list(tools)), stable_id(subject, "started"))


def started(subject: str, turn: str | None, prompt: str, goal: str | None) -> Step:
    """The start of a turn, which with no goal resumes the last. `turn` is the turn's id, if it has one."""
    return Step("run_started", t.RunStarted(goal=goal), turn and stable_id(subject, "started", turn, prompt))


def ended(subject: str, turn: str | None, ok: bool | None) -> Step:
    """A turn ends once. The id keeps the end of the session from overwriting how its last turn ended."""
    return Step("run_ended", t.RunEnded(ok), turn and stable_id(subject, "ended", turn))


def said(type_: str, text: str, id_: str | None = None) -> Step:
    return Step(type_, t.Signal(to_json({"text": text})), id_)


def called(call: t.ToolCall, use_id: str | None) -> Step:
    return Step("tool_call", call, identifier(use_id, limits.ID_CHARS) if use_id else None)
