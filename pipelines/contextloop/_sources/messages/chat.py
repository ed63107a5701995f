"""OpenAI's chat messages, and any plain message that has a role and a text."""

import difflib
import unicodedata
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._sources.foreign import objects_in, shaped
from contextloop._sources.outcome import text_of
from contextloop._sources.runs import Run
from contextloop._sources.tally import BY_THE_USER

NAME = "OpenAI chat messages"

_RESULT_ROLES = ("tool", "function")
_ROLES = ("user", "assistant", *_RESULT_ROLES)


class _Function(msgspec.Struct):
    name: str
    arguments: Any = None
    input: Any = None

    @property
    def given(self) -> Any:
        return self.input if self.arguments is None else self.arguments


class _Call(msgspec.Struct):
    """Loggers often put the function's fields on the call itself."""

    id: str | int | None = None
    function: _Function | None = None
    custom: _Function | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    args: Any = None


class _Message(msgspec.Struct):
    id: str | int | None = None
    tool_call_id: str | int | None = None
    tool_call_ids: list[str] | None = None
    name: str | None = None
    function_call: _Function | None = None
    tool_calls: list[_Call] | None = None
    content: Any = None
    output: Any = None
    is_error: bool | None = None
    error: Any = None
    status: Any = None
    requestor: Any = None


def claims(message: dict[str, Any]) -> bool:
    return "role" in message


def read(message: dict[str, Any], run: Run, field: str) -> None:
    fields = shaped(message, _Message, field)
    if role_of(message, field) in _RESULT_ROLES:
        # The oldest form of function calling has no ids: a result answers the last call of its name.
        key = fields.tool_call_id or next(iter(fields.tool_call_ids or ()), None) or fields.id or fields.name
        failed = fields.error if isinstance(fields.error, bool) else fields.is_error
        output = fields.output if fields.content is None else fields.content
        if fields.requestor == "user":
            run.drop(key, BY_THE_USER)
        else:
            run.answer(key, output, fields.status == "error" or failed)
        return
    say(message, text_of(fields.content), run, field)
    ask(message, run, field)
    for block in objects_in(fields.content):
        run.pass_over(block.get("type"), *([] if "type" in block else block))


def say(message: dict[str, Any], text: str, run: Run, field: str) -> None:
    """Add the text as the user's or the agent's. That of any other role is passed over."""
    role = role_of(message, field)
    if role == "user":
        run.user(text)
    elif role == "assistant":
        run.agent(text)


def ask(message: dict[str, Any], run: Run, field: str) -> None:
    """Take the requests that the message has beside its content."""
    fields = shaped(message, _Message, field)
    for index, call in enumerate(fields.tool_calls or ()):
        function = call.function or call.custom
        if function is None:
            if not call.name:
                raise InvalidEvent("is required of a tool call", f"{field}.tool_calls[{index}].name")
            function = _Function(
                call.name, call.args if call.arguments is None else call.arguments, call.input
            )
        run.ask(call.id or function.name, function.name, function.given)
    if function := fields.function_call:
        run.take(function.name)
        run.ask(function.name, function.name, function.given)
    elif not fields.tool_calls:
        # Beside calls that were read, another field of calls is a logger's second copy of them.
        run.pass_over(*(name for name, held in message.items() if _is_unread(name, held)))


def role_of(message: dict[str, Any], field: str) -> str:
    """Frameworks add roles of their own, such as `critic` or `user_2`, so only a near miss is refused."""
    role = shaped(message.get("role") or "", str, f"{field}.role").strip().lower()
    if not (role or message.get("type")) and message.get("content") is not None:
        raise InvalidEvent("is required of a message", f"{field}.role")
    word = unicodedata.normalize("NFKC", role).strip(".,:;")
    if role not in _ROLES and word.isalpha() and (meant := difflib.get_close_matches(word, _ROLES, 1, 0.75)):
        raise InvalidEvent(f"is {role!r}; did you mean {meant[0]!r}?", f"{field}.role")
    return role


def _is_unread(name: str, held: object) -> bool:
    return isinstance(held, list | dict) and bool(held) and name not in _Message.__struct_fields__
