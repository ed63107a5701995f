"""The Vercel AI SDK's messages: those for the model, and those that `useChat` keeps for the page."""

from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._sources.foreign import object_at, objects_in, shaped, text_at
from contextloop._sources.messages import chat
from contextloop._sources.runs import Run
from contextloop._sources.tally import NEVER_RAN

NAME = "Vercel AI SDK messages"

_OUTPUT_TYPES = ("text", "json", "content", "error-text", "error-json")


class _Part(msgspec.Struct, rename="camel"):
    """Version 4 has `args`, `result` and `isError` where later versions have `input` and `output`."""

    tool_call_id: str
    tool_name: str | None = None
    state: str | None = None
    input: Any = None
    raw_input: Any = None
    args: Any = None
    output: Any = None
    result: Any = None
    is_error: bool | None = None
    error: Any = None
    error_text: str | None = None


def claims(message: dict[str, Any]) -> bool:
    return "role" in message and (
        "toolInvocations" in message
        or any("type" in part for part in objects_in(message.get("parts")))
        or any("toolCallId" in part for part in objects_in(message.get("content")))
    )


def read(message: dict[str, Any], run: Run, field: str) -> None:
    name = next((name for name in ("parts", "toolInvocations") if message.get(name)), "content")
    if name != "parts" and isinstance(message.get("content"), str):
        chat.say(message, message["content"], run, field)
    for index, part in enumerate(objects_in(message.get(name))):
        kind, place = text_at(part, "type"), f"{field}.{name}[{index}]"
        if kind == "text":
            chat.say(message, text_at(part, "text") or text_at(part, "content"), run, field)
        elif kind == "tool-invocation" or name == "toolInvocations":
            _read_tool("", shaped(part.get("toolInvocation", part), _Part, place), run, place)
        elif kind.startswith(("tool-", "dynamic-tool")) and not kind.startswith("tool-approval-"):
            _read_tool(kind, shaped(part, _Part, place), run, place)
        else:
            run.pass_over(kind)


def _read_tool(kind: str, part: _Part, run: Run, field: str) -> None:
    """A part for the page has a `state`, and holds both the request and its result."""
    key = part.tool_call_id
    if part.state or kind == "tool-call":
        tool = part.tool_name or (part.state and kind.removeprefix("tool-"))
        if not tool:
            raise InvalidEvent("is required of a tool call", f"{field}.toolName")
        run.ask(key, tool, part.input or part.args or part.raw_input)
    wrapper = {} if part.state else object_at(part.output)
    if part.state == "output-denied" or wrapper.get("type") == "execution-denied":
        run.drop(key, NEVER_RAN)
    elif part.state == "output-error" or kind == "tool-error":
        run.answer(key, part.error_text or part.error, True)
    elif wrapper.get("type") in _OUTPUT_TYPES:
        run.answer(key, wrapper.get("value"), wrapper["type"].startswith("error") or None)
    elif part.state in ("output-available", "result") or kind == "tool-result":
        run.answer(key, part.result if part.output is None else part.output, part.is_error or None)
