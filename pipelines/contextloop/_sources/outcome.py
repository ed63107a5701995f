"""Tool calls from logs and traces, where a failure often shows only in what the tool returned."""

import ast
import re
from typing import Any

from contextloop._events.text import as_text, from_json, to_json
from contextloop._events.types import ToolCall

_EXIT_CODE = re.compile(r"(?:Error: )?(?:Exit code:?|Command failed with exit code) (-?\d{1,10})\b[.:]?\s*")
_ERROR_OPENING = re.compile(
    r"""\s*(?:
        (?i:error|exception|fatal)(?::|\s*$|\ -\ |\ (?:executing|calling|running|invoking|while|in|code)\b)
      | (?:\w{1,40}\.){0,6}[A-Z]\w{0,60}(?:Error|Exception)[:(]
      | Traceback\ \(most\ recent\ call\ last\)
      | An\ error\ occurred\b
      | <(?:tool_use_)?error>
    )""",
    re.VERBOSE,
)
_LONGEST_LITERAL = 100_000


def arguments_of(value: object) -> dict[str, Any]:
    """Arguments as an object, from an object, its JSON text or its Python `repr`."""
    if isinstance(value, str):
        value = structure_of(value) if value.strip() else None
    if value is None:
        return {}
    return value if isinstance(value, dict) else {"input": value}


def structure_of(text: str) -> Any:
    """The object or list that `text` spells in JSON, or the dict in Python's `repr`, or else the text."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return from_json(text)
    except (ValueError, RecursionError):
        if len(text) > _LONGEST_LITERAL or not text.lstrip().startswith("{'"):
            return text
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def text_of(content: object) -> str:
    """The text of a message or a result: a string, a list of content blocks, or any other value."""
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return "" if content is None else as_text(content)


def tool_call(tool: str, arguments: object, output: object, failed: bool | None = None) -> ToolCall:
    """The call that returned `output`. Where nothing says whether it `failed`, the output decides."""
    text = text_of(output)
    error, code = (None, None) if failed is False else _failure_in(text)
    call = ToolCall(tool.strip() or "unknown", not failed and error is None, to_json(arguments_of(arguments)))
    if call.ok:
        call.result = text or None
    else:
        call.error, call.code = (text if error is None else error) or None, code
    return call


def _failure_in(text: str) -> tuple[str | None, str | None]:
    """The error and its code, if the text plainly is a failure; a mention of an error is not one."""
    if exited := _EXIT_CODE.match(text):
        return (None, None) if exited[1] == "0" else (text[exited.end() :], exited[1])
    if _ERROR_OPENING.match(text):
        return text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>"), None
    result = structure_of(text)
    return _failure_of(result, text) if isinstance(result, dict) else (None, None)


def _failure_of(result: dict[str, Any], text: str) -> tuple[str | None, str | None]:
    metadata = result.get("metadata")
    fields = {**metadata, **result} if isinstance(metadata, dict) else result
    for name in ("exit_code", "exitCode", "returncode"):
        if type(code := fields.get(name)) is int:
            said = result.get("stderr") or result.get("error") or result.get("output") or result.get("stdout")
            return (text_of(said), str(code)) if code else (None, None)
    flags = (result.get("ok"), result.get("success"))
    if any(flag is True for flag in flags):
        return None, None
    if isinstance(error := result.get("error"), str | dict) and error:
        return as_text(error), None
    # A `status` of "failed" is left alone: it usually describes the order or job that was looked up.
    flagged = result.get("isError") is True or result.get("is_error") is True
    if flagged or result.get("status") == "error" or any(flag is False for flag in flags):
        return text_of(
            result.get("content") or result.get("message") or result.get("error_message") or text
        ), None
    return None, None
