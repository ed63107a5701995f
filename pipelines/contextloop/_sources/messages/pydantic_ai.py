"""Pydantic AI's messages, as `all_messages_json` writes them."""

from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._sources.foreign import loose_time, objects_in, shaped, text_at
from contextloop._sources.outcome import text_of
from contextloop._sources.runs import Run
from contextloop._sources.tally import NEVER_RAN

NAME = "Pydantic AI messages"


class _Part(msgspec.Struct):
    part_kind: str
    content: Any = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    args: Any = None
    outcome: str | None = None
    timestamp: Any = None


def claims(message: dict[str, Any]) -> bool:
    return message.get("kind") in ("request", "response") and isinstance(message.get("parts"), list)


def read(message: dict[str, Any], run: Run, field: str) -> None:
    run.name = run.name or text_at(message, "conversation_id")
    for index, each in enumerate(message["parts"]):
        part = shaped(each, _Part, f"{field}.parts[{index}]")
        kind, key = part.part_kind.removeprefix("builtin-"), part.tool_call_id or part.tool_name
        run.time = loose_time(part.timestamp) or run.time
        if kind == "user-prompt":
            pieces = part.content if isinstance(part.content, list) else [part.content]
            run.user(
                "\n".join(each if isinstance(each, str) else text_at(each, "content") for each in pieces)
            )
        elif kind == "text":
            run.agent(text_of(part.content))
        elif kind == "tool-call":
            if not part.tool_name:
                raise InvalidEvent("is required of a tool call", f"{field}.parts[{index}].tool_name")
            run.ask(key, part.tool_name, part.args)
        elif kind == "tool-return" and part.outcome in ("denied", "interrupted", "skipped"):
            run.drop(key, NEVER_RAN)
        elif part.outcome in ("failed", "retried") or (kind == "retry-prompt" and part.tool_name):
            run.answer(key, _complaint(part.content), True)
        elif kind == "tool-return":
            run.answer(key, part.content)
        else:
            run.pass_over(kind)


def _complaint(content: object) -> object:
    """Arguments that fail validation give a list of Pydantic's errors."""
    errors = [error for error in objects_in(content) if "msg" in error and isinstance(error.get("loc"), list)]
    return "\n".join(f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in errors) or content
