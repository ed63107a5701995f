"""The messages of Amazon Bedrock's Converse API, which Strands Agents also keeps."""

from typing import Any

import msgspec

from contextloop._events.text import as_text
from contextloop._sources.foreign import objects_in, shaped, text_at
from contextloop._sources.messages import chat
from contextloop._sources.runs import Run

NAME = "Bedrock messages"


class _Use(msgspec.Struct, rename="camel"):
    tool_use_id: str
    name: str
    input: Any = None


class _Result(msgspec.Struct, rename="camel"):
    tool_use_id: str
    content: list[dict[str, Any]] = []
    status: str | None = None


def claims(message: dict[str, Any]) -> bool:
    """A block has no `type`: its one field says what it is."""
    blocks = objects_in(message.get("content"))
    return "role" in message and any(
        "type" not in block and block.keys() & {"text", "toolUse", "toolResult"} for block in blocks
    )


def read(message: dict[str, Any], run: Run, field: str) -> None:
    blocks = objects_in(message["content"])
    chat.say(message, "\n".join(text_at(block, "text") for block in blocks), run, field)
    chat.ask(message, run, field)
    for index, block in enumerate(blocks):
        place = f"{field}.content[{index}]"
        if block.get("toolUse"):
            use = shaped(block["toolUse"], _Use, f"{place}.toolUse")
            run.ask(use.tool_use_id, use.name, use.input)
        elif block.get("toolResult"):
            result = shaped(block["toolResult"], _Result, f"{place}.toolResult")
            said = (part.get("text", part.get("json")) for part in result.content)
            text = "\n".join(as_text(part) for part in said if part is not None)
            run.answer(result.tool_use_id, text, result.status == "error" or None)
        else:
            run.pass_over(*(name for name in block if block[name]))
