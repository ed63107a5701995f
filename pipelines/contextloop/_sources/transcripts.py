"""A list of messages as one run, whichever API or framework wrote the messages."""

from typing import Any

from contextloop._events.types import Event
from contextloop._sources.foreign import loose_time, object_at, objects_in, shaped, stable_id, text_at
from contextloop._sources.messages import (
    ai_sdk,
    anthropic,
    bedrock,
    chat,
    gemini,
    langchain,
    pydantic_ai,
    responses,
)
from contextloop._sources.runs import Run, succeeded
from contextloop._sources.tally import Tally

SOURCE = "transcript"

# The first form that claims a message reads it, so the looser claims come last.
_FORMS = (pydantic_ai, langchain, responses, ai_sdk, gemini, anthropic, bedrock, chat)
FORM_NAMES = tuple(sorted(form.NAME for form in _FORMS))

# A request and its response may each hold a part of the conversation, so all of these are read.
_MESSAGE_LISTS = ("messages", "traj", "trajectory", "items", "input", "output")
_OTHER_LISTS = ("contents", "history", "chat_history", "all_messages", "conversation", "events")
_RUN_NAMES = ("run_id", "conversation_id", "session_id", "thread_id")


def is_message(value: object) -> bool:
    return isinstance(value, dict) and "subject" not in value and _form_of(value) is not None


def is_transcript(value: object) -> bool:
    """Whether this is a list of messages, or an object that holds one."""
    if isinstance(value, dict):
        return any(not messages or any(map(is_message, messages)) for messages in _lists_in(value).values())
    return isinstance(value, list) and any(map(is_message, value))


def from_transcript(transcript: dict[str, Any] | list[Any], tally: Tally | None = None) -> list[Event]:
    """One run. A call that has no result is left out, as its outcome is unknown."""
    fields = transcript if isinstance(transcript, dict) else {"messages": transcript}
    run = read_transcript(fields, tally or Tally())
    named = next((fields[name] for name in _RUN_NAMES if fields.get(name)), None)
    run.name = named or run.name or stable_id(fields)
    run.scope = text_at(fields, "scope")
    run.started.intent = text_at(fields, "intent") or None
    run.started.goal = text_at(fields, "goal") or run.started.goal or text_at(fields, "input") or None
    run.ended.ok = succeeded(fields, object_at(fields, "reward_info"))
    return run.events()


def read_transcript(fields: dict[str, Any], tally: Tally) -> Run:
    """The steps and the tools of a transcript. Raises `InvalidEvent`."""
    run = Run(SOURCE, tally)
    forms = set()
    try:
        for name, messages in _lists_in(fields).items():
            for index, value in enumerate(messages):
                message = shaped(value, dict[str, Any], f"{name}[{index}]")
                form = _form_of(message) or chat
                forms.add(form)
                # No API defines a time on a message, so one that a logger added is used only if unambiguous.
                run.time = loose_time(message.get("timestamp"))
                form.read(message, run, f"{name}[{index}]")
                if "role" not in message and form is chat:
                    run.pass_over(message.get("type"))
    finally:
        # Every form has plain messages, and those look like OpenAI's.
        tally.formats.update(form.NAME for form in forms - {chat} or {chat})
    for holder in (fields, object_at(fields, "toolConfig"), object_at(fields, "config")):
        run.list_tools(holder.get("tools") or objects_in(holder.get("functions")))
    return run


class MessageLines:
    """Messages that stand alone, one a line or one an item, make one transcript up to the array's end."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._messages: list[Any] = []

    @staticmethod
    def opens(value: dict[str, Any]) -> bool:
        return is_message(value)

    def continues(self, value: dict[str, Any]) -> bool:
        """The Responses API has many kinds of item beside those that we read."""
        return is_message(value) or ("type" in value and "subject" not in value and "payload" not in value)

    def read(self, value: dict[str, Any]) -> list[Event]:
        self._messages.append(value)
        return []

    def close(self) -> list[Event]:
        messages, self._messages = self._messages, []
        return from_transcript(messages, self._tally) if messages else []


def _form_of(message: dict[str, Any]) -> Any:
    return next((form for form in _FORMS if form.claims(message)), None)


def _lists_in(fields: dict[str, Any]) -> dict[str, list[Any]]:
    lists = {name: fields[name] for name in _MESSAGE_LISTS if isinstance(fields.get(name), list)}
    if not any(any(map(is_message, messages)) for messages in lists.values()):
        for name in _OTHER_LISTS:
            if any(map(is_message, objects_in(fields.get(name)))):
                return {name: fields[name]}
    return lists
