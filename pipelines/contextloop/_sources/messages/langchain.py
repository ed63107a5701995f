"""LangChain's messages, as `model_dump`, `messages_to_dict`, `dumpd` and LangGraph's server write them."""

from typing import Any

import msgspec

from contextloop._sources.foreign import object_at, shaped, text_at
from contextloop._sources.runs import Run

NAME = "LangChain messages"

_KINDS = ("human", "ai", "tool", "system", "function")


class _Call(msgspec.Struct):
    name: str | None = None
    id: str | None = None
    args: Any = None


class _Message(msgspec.Struct):
    content: str | list[Any]
    tool_calls: list[_Call] | None = None
    invalid_tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    status: str | None = None


def claims(message: dict[str, Any]) -> bool:
    kind, fields = _opened(message)
    return kind in _KINDS and "content" in fields and "role" not in fields


def read(message: dict[str, Any], run: Run, field: str) -> None:
    kind, held = _opened(message)
    fields = shaped(held, _Message, field)
    parts = fields.content if isinstance(fields.content, list) else [fields.content]
    text = "\n".join(part if isinstance(part, str) else text_at(part, "text") for part in parts).strip()
    if kind == "human":
        run.user(text)
    elif kind == "ai":
        run.agent(text)
        calls = [*(fields.tool_calls or ()), *(fields.invalid_tool_calls or ())]
        for call in calls:
            run.ask(call.id or call.name, call.name or "", call.args)
        if not calls:
            run.pass_over(*(name for name, extra in object_at(held, "additional_kwargs").items() if extra))
    elif kind != "system":
        # The status is `success` unless somebody sets it, so it does not overrule an error in the text.
        run.answer(fields.tool_call_id or fields.name, text, fields.status == "error" or None)


def _opened(message: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The kind of message, and its fields. A serialised constructor names its class, such as `AIMessage`."""
    kind, path = text_at(message, "type").strip(), message.get("id")
    if kind == "constructor" and isinstance(path, list) and path:
        kind = str(path[-1])
    fields = object_at(message, "kwargs") or object_at(message, "data") or message
    return kind.removesuffix("Chunk").removesuffix("Message").lower(), fields
