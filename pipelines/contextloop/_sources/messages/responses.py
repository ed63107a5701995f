"""The items of OpenAI's Responses API, which the Agents SDK and Codex also keep."""

from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._sources.foreign import object_at, objects_in, shaped, text_at, whole_number
from contextloop._sources.outcome import arguments_of
from contextloop._sources.runs import Request, Run
from contextloop._sources.tally import NO_RESULT

NAME = "OpenAI Responses items"

_NAMED = ("function_call", "custom_tool_call", "mcp_call")
# The built-in tools have no name but their type. These are the fields that hold their arguments.
_ANSWERED = {
    "shell_call": ("action",),
    "local_shell_call": ("action",),
    "apply_patch_call": ("operation",),
    "computer_call": ("action", "actions"),
    "tool_search_call": ("arguments",),
}
_HOSTED = {
    "web_search_call": ("action",),
    "file_search_call": ("queries",),
    "code_interpreter_call": ("code",),
    "image_generation_call": ("revised_prompt",),
}
_RESULTS = (*(f"{kind}_output" for kind in (*_NAMED, *_ANSWERED)), "tool_search_output")
_TYPES = (*_NAMED, *_ANSWERED, *_HOSTED, *_RESULTS, "reasoning")


class _Item(msgspec.Struct):
    type: str
    id: str | int | None = None
    call_id: str | int | None = None
    name: str | None = None
    status: str | None = None
    arguments: Any = None
    input: Any = None
    output: Any = None
    content: Any = None
    is_error: bool | None = None
    error: Any = None


def claims(item: dict[str, Any]) -> bool:
    return item.get("type") in _TYPES


def read(item: dict[str, Any], run: Run, field: str) -> None:
    fields = shaped(item, _Item, field)
    key = fields.call_id or (None if fields.type in _RESULTS and not run.asked(fields.id) else fields.id)
    if fields.type == "shell_call_output":
        _answer_shell(key, objects_in(fields.output), run)
    elif fields.type in _RESULTS:
        failed = fields.error if isinstance(fields.error, bool) else fields.is_error
        output = fields.output if fields.content is None else fields.content
        run.answer(key, output, fields.status == "failed" or failed)
    elif fields.type in _HOSTED:
        if fields.status in (None, "completed", "failed"):
            logs = "\n".join(text_at(each, "logs") for each in objects_in(item.get("outputs")))
            run.call(request_in(item, field), logs, fields.status == "failed" or None)
        else:
            run.tally.left_out[NO_RESULT] += 1
    elif fields.type == "mcp_call":
        failed = bool(fields.error) or fields.status == "failed"
        run.call(request_in(item, field), fields.error or fields.output, failed or None)
    elif fields.type != "reasoning":
        run.ask(key, *request_in(item, field)[:2])


def request_in(item: dict[str, Any], field: str) -> Request:
    fields = shaped(item, _Item, field)
    if fields.type in _NAMED:
        if not fields.name:
            raise InvalidEvent("is required of a tool call", f"{field}.name")
        given = fields.input if fields.arguments is None else fields.arguments
        return Request(fields.name, arguments_of(given), None)
    names = (_ANSWERED | _HOSTED)[fields.type]
    arguments = object_at(item, names[0]) or {name: item[name] for name in names if item.get(name)}
    if isinstance(commands := arguments.get("commands"), list):
        arguments = {"command": "\n".join(map(str, commands))}
    return Request(fields.type.removesuffix("_call"), arguments, None)


def _answer_shell(key: str | int | None, outputs: list[dict[str, Any]], run: Run) -> None:
    """One call may run several commands, and the first that fails is its outcome."""
    for output in outputs:
        outcome = object_at(output, "outcome")
        said = f"{text_at(output, 'stdout')}\n{text_at(output, 'stderr')}".strip()
        if outcome.get("type") == "timeout":
            return run.answer(key, f"{said}\nThe command timed out".strip(), True)
        if code := whole_number(outcome.get("exit_code")):
            return run.answer(key, said, code=code)
    return run.answer(key, "\n".join(text_at(output, "stdout") for output in outputs), False)
