"""OpenHands' events: the actions and observations of version 0, and the events of its SDK."""

import re
from typing import Any

import msgspec

from contextloop._events.types import Event
from contextloop._sources.foreign import (
    object_at,
    objects_in,
    shaped,
    stable_id,
    text_at,
    whole_number,
    word_at,
)
from contextloop._sources.outcome import text_of
from contextloop._sources.runs import Run, succeeded
from contextloop._sources.tally import BY_THE_USER, NEVER_RAN, STILL_RUNNING, Tally

NAME = "OpenHands"
SOURCE = "openhands"

_WORDING = ("thought", "security_risk", "summary")
# Version 0 writes its own business as actions too. These are the ones that call a tool.
_TOOL_ACTIONS = (
    "run",
    "run_ipython",
    "read",
    "write",
    "edit",
    "browse",
    "browse_interactive",
    "call_tool_mcp",
)
_SETTINGS = ("blocking", "hidden", "confirmation_state", "impl_source", "include_extra", "kernel_init_code")
_NO_CALLS = ("finish", "message", "delegate", "reject")
_STILL_RUNNING = -1
_CELL_ERROR = re.compile(r"^\w{1,80} +Traceback \(most recent call last\)$|\A\s*+Cell In\[\d+\], line", re.M)


class _Event(msgspec.Struct):
    """An action or an observation of version 0."""

    id: int | None = None
    source: str | None = None
    cause: int | None = None
    action: str | None = None
    args: dict[str, Any] = {}
    observation: str | None = None
    content: Any = None
    extras: dict[str, Any] = {}
    tool_call_metadata: dict[str, Any] | None = None


def claims(value: dict[str, Any]) -> bool:
    """Whether this is an object around a list of events, such as a line of an evaluation's `output.jsonl`."""
    return any(map(_is_event, _events_in(value)[:9]))


def read(value: dict[str, Any], tally: Tally) -> list[Event]:
    """One run. Raises `InvalidEvent`."""
    log = EventLog(tally)
    for event in _events_in(value):
        log.add(event)
    reports = (object_at(value, "report"), object_at(value, "test_result", "report"))
    resolved = succeeded(value, *reports, object_at(value, "test_result"))
    ended = log.run.ended
    ended.ok = resolved if resolved is not None else False if value.get("error") else ended.ok
    return log.close()


class EventLog:
    """Reads events in order, and holds one conversation."""

    def __init__(self, tally: Tally) -> None:
        self.run = Run(SOURCE, tally)
        self._last_id = -1
        self._running: list[Any] = []

    @staticmethod
    def opens(event: dict[str, Any]) -> bool:
        return _is_event(event)

    def continues(self, event: dict[str, Any]) -> bool:
        return "timestamp" in event and bool(event.keys() & {"kind", "action", "observation"})

    def read(self, event: dict[str, Any]) -> list[Event]:
        """The events of the conversation before, if this one starts another. Raises `InvalidEvent`."""
        number = event.get("id")
        starts = event.get("kind") == "SystemPromptEvent" or (
            type(number) is int and 0 <= number < self._last_id
        )
        events = self.close() if starts and self.run.steps else []
        self._last_id = number if type(number) is int else -1
        self.add(event)
        return events

    def add(self, event: dict[str, Any]) -> None:
        run = self.run
        run.tally.formats.add(NAME)
        # Events do not name their conversation. The first one's time is given to the microsecond.
        run.name = run.name or stable_id(event)
        run.move_to(event.get("timestamp"))
        if text_at(event, "kind"):
            self._add_sdk_event(event)
        elif (fields := shaped(event, _Event)).action:
            self._add_action(fields)
        else:
            self._add_observation(fields)

    def close(self) -> list[Event]:
        self._give_up_waiting()
        run, self.run, self._last_id = self.run, Run(SOURCE, self.run.tally), -1
        return run.events()

    def _add_action(self, event: _Event) -> None:
        run, args, source = self.run, event.args, (event.source or "").strip().lower()
        if event.action == "system":
            run.list_tools(args.get("tools"))
        elif event.action == "message":
            (run.user if source == "user" else run.agent)(text_at(args, "content"))
        elif event.action == "finish":
            # The agent's word that it succeeded is no proof, but its word that it failed is.
            run.ended.ok = False if args.get("task_completed") == "false" else None
            run.ended.summary = text_at(args, "final_thought") or None
        elif source == "user" and event.action in _TOOL_ACTIONS:
            run.tally.left_out[BY_THE_USER] += 1
        elif (source == "agent" or event.tool_call_metadata) and event.action not in _NO_CALLS:
            if function := _function_in(event.tool_call_metadata):
                run.ask(event.id, text_at(function, "name"), function.get("arguments"), _WORDING)
            elif event.action in _TOOL_ACTIONS or event.tool_call_metadata:
                tool = text_at(event.tool_call_metadata, "function_name") or event.action or ""
                given = {name: held for name, held in args.items() if held not in (None, "", False)}
                run.ask(event.id, tool, given, (*_WORDING, *_SETTINGS))

    def _add_observation(self, event: _Event) -> None:
        run, extras = self.run, event.extras
        if event.observation == "agent_state_changed" and extras.get("agent_state") in ("error", "running"):
            run.ended.ok = False if extras["agent_state"] == "error" else None
            run.ended.summary = text_at(extras, "reason") or None
        elif event.observation == "null" or not run.asked(event.cause):
            return
        elif event.observation == "user_rejected":
            run.drop(event.cause, NEVER_RAN)
        else:
            code = object_at(extras, "metadata").get("exit_code", extras.get("exit_code"))
            failed = event.observation == "error" or extras.get("error") is True
            if event.observation == "run_ipython":
                failed = bool(_CELL_ERROR.search(text_of(event.content)))
            said = (failed and extras.get("last_browser_action_error")) or event.content
            self._answer(event.cause, text_of(said), failed, whole_number(code))

    def _add_sdk_event(self, event: dict[str, Any]) -> None:
        run, kind, key = self.run, event["kind"], text_at(event, "tool_call_id")
        if kind == "SystemPromptEvent":
            run.list_tools([_name_of(tool) for tool in objects_in(event.get("tools"))])
        elif kind == "MessageEvent":
            said = text_of(object_at(event, "llm_message").get("content"))
            (run.user if word_at(event, "source") == "user" else run.agent)(said)
        elif kind == "ConversationErrorEvent":
            run.ended.ok, run.ended.summary = False, text_at(event, "detail") or None
        elif event.get("tool_name") == "finish":
            run.ended.ok, run.ended.summary = None, text_at(event, "action", "message") or run.ended.summary
        elif kind == "ActionEvent":
            call = object_at(event, "tool_call", "function") or object_at(event, "tool_call")
            tool = shaped(event.get("tool_name"), str, "tool_name")
            # An MCP tool may have an argument of its own by one of these names, which its action then keeps.
            wording = tuple(name for name in _WORDING if name not in object_at(event, "action", "data"))
            run.ask(key, tool, call.get("arguments") or event.get("action"), wording)
        elif kind == "ObservationEvent":
            seen = object_at(event, "observation")
            said = text_of(seen.get("content") or seen.get("output"))
            failed = bool(seen.get("is_error") or seen.get("error"))
            self._answer(key, said, failed, whole_number(seen.get("exit_code")))
        elif kind == "AgentErrorEvent":
            run.answer(key, event.get("error"), True)
        elif kind == "UserRejectObservation":
            run.drop(key, NEVER_RAN)
        else:
            run.pass_over(text_at(event, "kind").removesuffix("Event"))

    def _answer(self, key: Any, text: str, failed: bool, code: int | None) -> None:
        """A command that outlasts its wait has the code -1. An empty command then waits for it again."""
        request = self.run.asked(key)
        if self._running and request and request.arguments.get("command") == "":
            self.run.take(key)
            key = self._running.pop()
        if code == _STILL_RUNNING and not failed:
            self._give_up_waiting()
            self._running.append(key)
        else:
            self.run.answer(key, text, failed or None, None if failed else code)

    def _give_up_waiting(self) -> None:
        if self._running:
            self.run.drop(self._running.pop(), STILL_RUNNING)


def _is_event(value: dict[str, Any]) -> bool:
    if "source" not in value:
        return False
    if text_at(value, "kind").endswith("Event"):
        return "timestamp" in value
    return bool(
        (text_at(value, "action") and "args" in value)
        or (text_at(value, "observation") and "extras" in value)
    )


def _events_in(value: dict[str, Any]) -> list[dict[str, Any]]:
    """The earliest histories are lists of pairs, each an action and its observation."""
    held = next(
        filter(None, (value.get(name) for name in ("history", "trajectory", "events", "items"))), None
    )
    items = held if isinstance(held, list) else []
    return [event for item in items for event in objects_in(item if isinstance(item, list) else [item])]


def _name_of(tool: dict[str, Any]) -> object:
    """The title of a built-in tool is its name. That of an MCP tool may be a phrase."""
    return text_at(tool, "mcp_tool", "name") or tool.get("title") or tool


def _function_in(metadata: dict[str, Any] | None) -> dict[str, Any]:
    """The call as the model made it. The action's own `args` are OpenHands' translation of that."""
    for choice in objects_in(object_at(metadata, "model_response").get("choices")):
        for call in objects_in(object_at(choice, "message").get("tool_calls")):
            if call.get("id") == text_at(metadata, "tool_call_id"):
                return object_at(call, "function")
    return {}
