"""Codex CLI's rollouts, and what `codex exec --json` prints."""

from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event
from contextloop._sources.agents.codex_calls import Calls
from contextloop._sources.foreign import loose_time, object_at, shaped, text_at
from contextloop._sources.goals import goal_in
from contextloop._sources.outcome import text_of
from contextloop._sources.runs import Run
from contextloop._sources.tally import COPIED, Tally

NAME = "Codex CLI"
SOURCE = "codex"

_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_EXEC_TYPES = ("thread.", "turn.", "item.")


class _Meta(msgspec.Struct):
    id: str
    cwd: str | None = None
    forked_from_id: str | None = None


class Rollout:
    """Reads lines in order, and holds one session."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._is_open = False
        self._begin(_Meta(""))

    @staticmethod
    def opens(line: dict[str, Any]) -> bool:
        kind = text_at(line, "type")
        if isinstance(line.get("payload"), dict):
            return kind in _LINE_TYPES
        return kind == "thread.started" or _is_early_header(line)

    def continues(self, line: dict[str, Any]) -> bool:
        """Releases add kinds of line, so any kind will do."""
        return bool(text_at(line, "type") or line.get("record_type"))

    def read(self, line: dict[str, Any]) -> list[Event]:
        """The events of the session before, if this line starts another. Raises `InvalidEvent`."""
        self._tally.formats.add(NAME)
        kind, payload = text_at(line, "type"), object_at(line, "payload")
        if kind in ("session_meta", "thread.started") or _is_early_header(line):
            return self._start(payload or {**line, "id": line.get("thread_id") or line.get("id")}, line)
        self._is_open = True
        self._run.move_to(line.get("timestamp"))
        if kind in _LINE_TYPES and not payload:
            raise InvalidEvent(f"is required of a line of type {kind}", "payload")
        if kind == "event_msg":
            self._read_event(payload)
        elif kind.startswith(_EXEC_TYPES):
            self._read_event({**line, "type": kind.replace(".", "_")})
        elif kind == "response_item" or (kind and not payload):
            # Until September 2025, an item was a line by itself.
            self._read_item(payload or line)
        return []

    def close(self) -> list[Event]:
        run = self._run
        self._calls.close()
        run.started.goal = run.started.goal or self._prompt
        self._is_open = False
        self._begin(_Meta(""))
        return run.events()

    def _begin(self, meta: _Meta) -> None:
        self._meta, self._run = meta, Run(SOURCE, self._tally)
        self._calls = Calls(self._run)
        self._prompt: str | None = None
        self._is_copy = self._marks_turns = self._is_midway = False
        self._run.name = meta.id
        self._run.work_in(meta.cwd or "")

    def _start(self, fields: dict[str, Any], line: dict[str, Any]) -> list[Event]:
        meta = shaped(fields, _Meta, "payload")
        if self._is_open and meta.id in (self._meta.id, self._meta.forked_from_id):
            # A fork starts with a copy of its parent's log, which may itself be a fork.
            self._meta.forked_from_id = meta.forked_from_id or self._meta.forked_from_id
            return []
        events = self.close()
        self._begin(meta)
        self._is_open, self._run.time = True, loose_time(line.get("timestamp"))
        return events

    def _read_event(self, event: dict[str, Any]) -> None:
        kind, run = text_at(event, "type"), self._run
        if kind in ("task_started", "turn_started"):
            self._marks_turns, self._is_midway = True, False
            self._is_copy = bool(self._meta.forked_from_id) and _is_older(
                text_at(event, "turn_id"), self._meta.id
            )
        elif self._is_copy:
            return
        elif kind == "user_message":
            self._read_prompt(text_at(event, "message"))
        elif kind == "item_completed":
            self._read_completed(shaped(event.get("item"), dict[str, Any], "item"))
        elif kind in ("task_complete", "turn_complete", "turn_completed", "turn_failed", "turn_aborted"):
            error = text_at(event, "error", "message")
            run.ended.ok = False if error else None if kind == "turn_aborted" else run.answered()
            self._is_midway = False
            run.ended.summary = error or text_at(event, "last_agent_message") or None
        else:
            self._calls.read_end(event)

    def _read_prompt(self, prompt: str) -> None:
        """A message that steers the agent while it works belongs to the turn that is under way."""
        (self._run.user if self._is_midway else self._run.turn)(prompt)
        self._is_midway = self._marks_turns

    def _read_completed(self, item: dict[str, Any]) -> None:
        if item.get("type") == "UserMessage":
            self._read_prompt(text_of(item.get("content")))
        elif item.get("type") == "agent_message":
            self._run.agent(text_at(item, "text"))
        else:
            self._calls.read_end(item)

    def _read_item(self, item: dict[str, Any]) -> None:
        """Codex speaks in the user's role too, so such a message counts only if no event gives the prompt."""
        if self._is_copy:
            self._tally.left_out[COPIED] += text_at(item, "type").endswith("_call")
        elif item.get("role") == "user":
            self._prompt = self._prompt or goal_in(text_of(item.get("content")))
        elif item.get("role") == "assistant":
            self._run.agent(text_of(item.get("content")))
        elif "role" not in item:
            self._calls.read_item(item)


def _is_early_header(line: dict[str, Any]) -> bool:
    names = line.keys()
    return {"id", "timestamp"} <= names <= {"id", "timestamp", "instructions", "git"}


def _is_older(turn: str, session: str) -> bool:
    """Both ids are version 7 UUIDs, which start with the time at which they were made."""
    return turn[14:15] == session[14:15] == "7" and turn[:13] < session[:13]
