"""The Gemini API's contents, in the camel case of REST or the snake case of Python, and ADK's events."""

from typing import Any

import msgspec

from contextloop._sources.foreign import object_at, objects_in, shaped, text_at, word_at
from contextloop._sources.runs import Run

NAME = "Gemini API contents"


class _Function(msgspec.Struct):
    name: str
    id: str | None = None
    args: Any = None
    response: Any = None


def claims(message: dict[str, Any]) -> bool:
    content = _content(message)
    return isinstance(content.get("parts"), list) and "role" in content


def read(message: dict[str, Any], run: Run, field: str) -> None:
    content = _content(message)
    role = word_at(content, "role")
    if role != "system":
        (run.agent if role in ("model", "assistant") else run.user)(text_in(content["parts"]))
    for index, each in enumerate(objects_in(content["parts"])):
        part = {name.replace("_", "").lower(): held for name, held in each.items() if held is not None}
        place = f"{field}.parts[{index}]"
        if "functioncall" in part:
            call = shaped(part["functioncall"], _Function, f"{place}.functionCall")
            run.ask(call.id or call.name, call.name, call.args)
        elif "functionresponse" in part:
            result = shaped(part["functionresponse"], _Function, f"{place}.functionResponse")
            # Ids are optional on both sides. With none, results come in the order of the calls.
            key = result.id if run.asked(result.id) else run.first_key(result.name)
            run.answer(key, *output_in(result.response))
        elif "executablecode" in part:
            run.ask("code_execution", "code_execution", {"code": text_at(part, "executablecode", "code")})
        elif "codeexecutionresult" in part:
            ran = object_at(part, "codeexecutionresult")
            run.answer("code_execution", ran.get("output"), ran.get("outcome") != "OUTCOME_OK")
        else:
            run.pass_over(*part)


def text_in(parts: object) -> str:
    """The text of a string, a part or a list of either, without the model's thoughts."""
    listed = parts if isinstance(parts, list) else [parts]
    spoken = (part for part in listed if not object_at(part).get("thought"))
    return "\n".join(part if isinstance(part, str) else text_at(part, "text") for part in spoken).strip()


def output_in(response: object) -> tuple[object, bool | None]:
    """What a function returned, and whether it failed. The API keeps the name `error` for a failure."""
    fields = object_at(response)
    if fields.get("error") and len(fields) == 1:
        return fields["error"], True
    if len(fields) == 1 and fields.keys() <= {"output", "result", "content"}:
        return next(iter(fields.values())), None
    return response, None


def _content(message: dict[str, Any]) -> dict[str, Any]:
    return message if "parts" in message else object_at(message, "content")
