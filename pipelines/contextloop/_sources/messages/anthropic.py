"""Anthropic's messages, whose calls and results are blocks of the content."""

from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._sources.foreign import object_at, objects_in, shaped, text_at, whole_number
from contextloop._sources.messages import chat, responses
from contextloop._sources.outcome import text_of
from contextloop._sources.runs import Run

NAME = "Anthropic messages"

_REQUESTS = ("tool_use", "mcp_tool_use", "server_tool_use")


class _Block(msgspec.Struct):
    id: str | int | None = None
    tool_use_id: str | int | None = None
    name: str | None = None
    input: Any = None
    content: Any = None
    is_error: bool | None = None


def claims(message: dict[str, Any]) -> bool:
    return any(_is_read(block) for block in (message, *objects_in(message.get("content"))))


def read(message: dict[str, Any], run: Run, field: str) -> None:
    if _is_read(message):
        return read_block(message, run, field)
    chat.say(message, text_of(message.get("content")), run, field)
    chat.ask(message, run, field)
    for index, block in enumerate(message["content"]):
        read_block(object_at(block), run, f"{field}.content[{index}]")
    return None


def read_block(block: dict[str, Any], run: Run, field: str) -> None:
    kind = text_at(block, "type")
    if kind in _REQUESTS:
        fields = shaped(block, _Block, field)
        if not fields.name:
            raise InvalidEvent("is required of a tool call", f"{field}.name")
        run.ask(fields.id, fields.name, fields.input)
    elif kind.endswith("tool_result"):
        _answer(shaped(block, _Block, field), run)
    elif responses.claims(block):
        responses.read(block, run, field)
    else:
        run.pass_over(kind)


def _is_read(block: dict[str, Any]) -> bool:
    """Some loggers put the Responses API's items among the blocks too."""
    kind = text_at(block, "type")
    return (
        kind in _REQUESTS or kind.endswith("tool_result") or (responses.claims(block) and kind != "reasoning")
    )


def _answer(result: _Block, run: Run) -> None:
    """A tool that Anthropic runs has no `is_error`: its result is an error object, or has an exit code."""
    content = object_at(result.content)
    if text_at(content, "type").endswith("_error"):
        run.answer(result.tool_use_id, content.get("error_message") or content.get("error_code"), True)
    elif (code := whole_number(content.get("return_code"))) is not None:
        said = f"{text_at(content, 'stdout')}\n{text_at(content, 'stderr')}".strip()
        run.answer(result.tool_use_id, said, code=code)
    else:
        run.answer(result.tool_use_id, result.content, result.is_error)
