"""Reading LangChain's messages, tools and results, and putting the context block into a request."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.utils import convert_to_messages
from langgraph.types import Command

from contextloop.integrations._session import Conversation, Place


def conversation_in(messages: Sequence[BaseMessage]) -> Conversation:
    prompts = [str(each.text) for each in messages if _is_users(each)]
    has_replies = any(isinstance(each, AIMessage) for each in messages)
    return Conversation(prompts, bool(messages) and _is_users(messages[-1]), has_replies)


def this_turn(messages: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
    """The messages since the user's last, newest first."""
    for message in reversed(messages):
        if _is_users(message):
            return
        yield message


def messages_in(state: object) -> list[BaseMessage]:
    """The messages of a graph's state, which may be a list, a mapping or an object, with any key for them."""
    if isinstance(state, list):
        lists: Iterable[object] = [state]
    else:
        fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
        lists = [fields.get("messages", getattr(state, "messages", None)), *fields.values()]
    for found in lists:
        if isinstance(found, list | tuple) and found and isinstance(found[-1], BaseMessage):
            return [each for each in found if isinstance(each, BaseMessage)]
    return []


def with_block(messages: Sequence[Any], block: str, place: Place) -> list[AnyMessage]:
    """New messages, so that the block never enters the graph's own."""
    last = messages[-1] if messages else None
    if place == "message" or not isinstance(last, ToolMessage | HumanMessage):
        return [*messages, HumanMessage(block)]
    old = last.content
    content = f"{old}\n\n{block}" if isinstance(old, str) else [*old, {"type": "text", "text": block}]
    return [*messages[:-1], last.model_copy(update={"content": content})]


def tool_names(tools: Iterable[Any]) -> list[str]:
    """The names of tools, or of their schemas as a provider takes them."""
    names = (
        tool.get("function", tool).get("name") if isinstance(tool, dict) else getattr(tool, "name", None)
        for tool in tools
    )
    return [name for name in names if isinstance(name, str) and name]


def parts_of(result: object) -> list[object]:
    """A tool gives a message, a command, or a list of them."""
    return result if isinstance(result, list) else [result]


def answer_in(result: object, call_id: str | None) -> ToolMessage | None:
    """The message that answers the call. A command's update may hold other calls' too."""
    answers = (each for part in parts_of(result) for each in _messages_of(part))
    return {each.tool_call_id: each for each in answers if isinstance(each, ToolMessage)}.get(call_id or "")


def _messages_of(part: object) -> Iterator[object]:
    if not isinstance(part, Command):
        yield part
        return
    update = part.update
    fields = update if isinstance(update, Mapping) else getattr(update, "__dict__", {"": update})
    for value in fields.values():
        for each in parts_of(value):
            is_answer = isinstance(each, dict) and each.get("role") == "tool" and "tool_call_id" in each
            yield convert_to_messages([each])[0] if is_answer else each  # type: ignore[list-item]


def _is_users(message: BaseMessage) -> bool:
    """LangChain marks the messages that it writes in the user's role, such as summaries."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
