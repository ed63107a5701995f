"""Message transcripts as runs: OpenAI's chat and Responses forms, and Anthropic's."""

import difflib
from collections.abc import Iterator
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import types as t
from contextloop._events.text import to_json
from contextloop._record import Time
from contextloop._sources.foreign import identifier, shaped, stable_id, time_at
from contextloop._sources.outcome import text_of, tool_call

SOURCE = "transcript"

_MESSAGE_LISTS = ("messages", "traj", "trajectory", "items", "input", "output")
_RUN_NAMES = ("run_id", "conversation_id", "session_id", "thread_id")
_REQUESTS = ("tool_use", "mcp_tool_use", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "mcp_tool_result", "function_call_output", "custom_tool_call_output")
_SIGNALS = {"user": "user_message_sent", "assistant": "agent_message_sent"}
_RESULT_ROLES = ("tool", "function")
_ROLES = (*_SIGNALS, *_RESULT_ROLES)


class _Function(msgspec.Struct):
    name: str
    arguments: Any = None
    input: Any = None


class _Part(msgspec.Struct):
    """A message, a content block, a tool call or a Responses item: the three APIs mix them freely."""

    role: str | None = None
    type: str | None = None
    id: str | int | None = None
    call_id: str | int | None = None
    tool_call_id: str | int | None = None
    tool_use_id: str | int | None = None
    name: str | None = None
    function: _Function | None = None
    custom: _Function | None = None
    function_call: _Function | None = None
    tool_calls: list["_Part"] | None = None
    arguments: Any = None
    input: Any = None
    content: Any = None
    output: Any = None
    is_error: bool | None = None
    error: Any = None
    timestamp: Any = None

    def request(self, field: str) -> _Function:
        function = self.function or self.custom or self.function_call
        if function is None and not self.name:
            raise InvalidEvent("is required of a tool call", f"{field}.name")
        return function or _Function(self.name or "", self.arguments, self.input)

    def failed(self) -> bool | None:
        return self.error if isinstance(self.error, bool) else self.is_error


def is_message(value: object) -> bool:
    if not isinstance(value, dict) or "subject" in value:
        return False
    return "role" in value or value.get("type") in (*_REQUESTS, *_RESULTS, "reasoning", "mcp_call")


def is_transcript(value: object) -> bool:
    """Whether this is a list of messages, or an object that holds one."""
    if isinstance(value, dict):
        held = [value[name] for name in _MESSAGE_LISTS if isinstance(value.get(name), list)]
        return any(not messages or any(map(is_message, messages)) for messages in held)
    return isinstance(value, list) and any(map(is_message, value))


def from_transcript(transcript: dict[str, Any] | list[Any]) -> list[t.Event]:
    """One run. A call that has no result is left out, as its outcome is unknown."""
    fields = transcript if isinstance(transcript, dict) else {"messages": transcript}
    steps: list[tuple[str, t.Payload, Time | None]] = []
    asked: dict[object, list[_Function]] = {}
    for name in _MESSAGE_LISTS:
        messages = fields.get(name)
        for index, value in enumerate(messages if isinstance(messages, list) else ()):
            field = f"{name}[{index}]"
            message = shaped(value, _Part, field)
            time = _time_of(message)
            steps += [(kind, payload, time) for kind, payload in _steps_in(message, asked, field)]
    if not steps:
        return []
    intent, scope = _text(fields, "intent"), _text(fields, "scope")
    start = ("run_started", t.RunStarted(intent), steps[0][2])
    end = ("run_ended", t.RunEnded(_succeeded(fields)), steps[-1][2])
    run = next((fields[name] for name in _RUN_NAMES if fields.get(name)), None) or stable_id(fields)
    subject = identifier(f"run/{run}")
    return [
        t.Event(
            kind,
            subject,
            payload,
            id=stable_id(subject, number, payload),
            source=SOURCE,
            timestamp=time,
            scope=scope and identifier(scope),
        )
        for number, (kind, payload, time) in enumerate([start, *steps, end])
    ]


def _steps_in(
    message: _Part, asked: dict[object, list[_Function]], field: str
) -> Iterator[tuple[str, t.Payload]]:
    role = _role_of(message, field)
    if role in _RESULT_ROLES:
        # The oldest form of function calling has no ids: a result answers the last call of its name.
        yield from _answer(message, asked, message.tool_call_id or message.id or message.name)
        return
    if role in _SIGNALS and (text := text_of(message.content).strip()):
        yield _SIGNALS[role], t.Signal(to_json({"text": text}))
    for index, call in enumerate(message.tool_calls or ()):
        request = call.request(f"{field}.tool_calls[{index}]")
        asked.setdefault(call.id or request.name, []).append(request)
    if message.function_call:
        asked[message.function_call.name] = [message.function_call]
    for part, place in _parts_of(message, field):
        if part.type in _REQUESTS:
            asked.setdefault(part.call_id or part.id, []).append(part.request(place))
        elif part.type in _RESULTS:
            yield from _answer(part, asked, part.call_id or part.tool_use_id)
        elif part.type == "mcp_call":
            name = part.request(place).name
            yield "tool_call", tool_call(name, part.arguments, part.error or part.output, bool(part.error))


def _role_of(message: _Part, field: str) -> str:
    """Frameworks add roles of their own, such as `critic` or `user_2`, so only a near miss is refused."""
    role = (message.role or "").strip().lower()
    if not (role or message.type) and message.content is not None:
        raise InvalidEvent("is required of a message", f"{field}.role")
    if role not in _ROLES and role.isalpha() and (meant := difflib.get_close_matches(role, _ROLES, 1, 0.75)):
        raise InvalidEvent(f"is {role!r}; did you mean {meant[0]!r}?", f"{field}.role")
    return role


def _parts_of(message: _Part, field: str) -> Iterator[tuple[_Part, str]]:
    yield message, field
    for index, block in enumerate(message.content if isinstance(message.content, list) else ()):
        if isinstance(block, dict) and block.get("type") in (*_REQUESTS, *_RESULTS):
            place = f"{field}.content[{index}]"
            yield shaped(block, _Part, place), place


def _answer(
    result: _Part, asked: dict[object, list[_Function]], key: object
) -> Iterator[tuple[str, t.Payload]]:
    if asked.get(key):
        request = asked[key].pop(0)
        arguments = request.input if request.arguments is None else request.arguments
        output = result.output if result.content is None else result.content
        yield "tool_call", tool_call(request.name, arguments, output, result.failed())


def _time_of(message: _Part) -> Time | None:
    """No API defines a time on a message, so one that a logger added is used only if it is unambiguous."""
    try:
        return time_at(message.timestamp, "timestamp")
    except InvalidEvent:
        return None


def _succeeded(fields: dict[str, Any]) -> bool | None:
    for name in ("ok", "success", "resolved", "reward"):
        if isinstance(value := fields.get(name), int | float):
            return value >= 1
    return None


def _text(fields: dict[str, Any], name: str) -> str | None:
    return value if isinstance(value := fields.get(name), str) else None
