"""Tool calls from logs and traces, where a failure often shows only in what the tool returned."""

import ast
import re
from typing import Any

from contextloop._events.text import as_text, from_json, to_json
from contextloop._events.types import ToolCall
from contextloop._memory.calls.causes import with_cause_kept
from contextloop._sources.exit_codes import stated_exit

# "Error fetching the page" is a failure, and "Error handling in Go" is a title.
_ERROR_OPENING = re.compile(
    r"""\s*+(?:[❌⚠]\ufe0f?\ ?)?(?:\*\*)?(?:
        (?i:error|exception|fatal|fatal\ error|tool\ error|mcp\ error)(?:
            (?:\*\*)?: | \s*+$ | \ -\  | \ (?i:executing|calling|running|invoking|while|in|code)\b
          | \ (?:when|during|occurred|from\ server|response\ from)\b
          | \ (?!(?:handl|report|logg|track|monitor|correct)ing\b(?!\ (?:the|request)\b))[a-z]{2,20}ing\b
          | \ ?[\[(]?-?[A-Z]{0,4}\d{1,6}[\])]?(?:\ \(\w{1,30}\))?(?::|\ -\ |\s*+$)
        )
      | (?:\w{1,40}\.){0,6}[A-Z]\w{0,60}(?:Error|Exception)[:(]
      | Traceback\ \(most\ recent\ call\ last\)
      | An\ (?:unexpected\ )?error\ (?:has\ )?occurred\b
      | <(?:tool_use_)?error>
    )""",
    re.VERBOSE,
)
# These open many a log that a tool has read, so they count only as the whole of a result.
_ERROR_SENTENCE = re.compile(
    r"""\s*+(?:❌\ ?)?(?:
        (?:Failed|Unable)\ to\ [a-z] | \[ERROR\] | (?:Permission|Access)\ denied\b
      | (?:Tool|Tool\ call|Tool\ execution|Execution|Request|Command|Query)\ (?:failed|timed\ out)\b
      | HTTP\ (?:[Ee]rror\ )?[45]\d\d\b | [45]\d\d\ (?:Client|Server)\ Error\b
    )[^\n]*+\s*+\Z""",
    re.VERBOSE,
)

# An MCP result as Python's `str` and `repr` or Node's `inspect` print it, or as JSON that was cut short.
_PRINTED_RESULT = re.compile(
    r"""\s*+(?:\w{1,40}\(|\{)?\s*+["']?(?:_?meta|content|is_?[eE]rror)["']?[=:]\s*+(?:[\[{]|None|null|[Tt]rue)"""
)
# Strings are matched too, so that a flag which the result only quotes is passed over.
_PRINTED_PART = re.compile(
    r"""(?P<flag>["']?\bis_?[eE]rror["']?[=:]\ ?[Tt]rue\b)
      | (?P<text>["']?\btext["']?[=:]\ ?)?(?P<quote>["'])
        (?P<string>(?>(?:(?!(?P=quote))[^\\]|\\.)*))(?P=quote)?
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\([nt"'\\])""")

_EXIT_FIELDS = ("exit_code", "exitCode", "returncode", "return_code", "returnCode", "exit_status")
_ENVELOPE_FIELDS = ("result", "output", "response", "Ok")
_ENVELOPE_EXTRAS = frozenset({"jsonrpc", "id"})
_DEEPEST_ENVELOPE = 4
_LONGEST_LITERAL = 100_000

_Failure = tuple[str, str | None]
"""An error's text, and its code if it has one."""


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
    failure = None if failed is False else _failure_in(text, _DEEPEST_ENVELOPE)
    call = ToolCall(tool.strip() or "unknown", not (failed or failure), to_json(arguments_of(arguments)))
    if call.ok:
        call.result = text or None
    else:
        error, call.code = failure or (text, None)
        call.error = with_cause_kept(error) or None
    return call


def _failure_in(text: str, depth: int) -> _Failure | None:
    """The failure that the text plainly is; a mention of an error is not one.

    `depth` is the number of envelopes that may still be opened.
    """
    if depth < 0:
        return None
    value = _json_string(text) or structure_of(text)
    if isinstance(value, dict):
        return _failure_of(value, text, depth)
    if value is not text:
        inner = text_of(value)
        return _failure_in(inner, depth - 1) if isinstance(value, str) or _is_content(value) else None
    if exited := stated_exit(text.replace("\r\n", "\n")):
        code, output = exited
        return (output, str(code)) if code else None
    if _ERROR_OPENING.match(text) or _ERROR_SENTENCE.match(text):
        return text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>"), None
    return _printed_failure(text) if _PRINTED_RESULT.match(text) else None


def _json_string(text: str) -> str | None:
    """What the text says, if it was encoded as JSON once too often."""
    try:
        return str(from_json(text)) if text.startswith('"') else None
    except ValueError:
        return None


def _is_content(value: object) -> bool:
    """Whether this is a list of content blocks that opens with text."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and first.get("type") in ("text", "input_text")


def _printed_failure(text: str) -> _Failure | None:
    flagged, said = False, []
    for part in _PRINTED_PART.finditer(text):
        flagged |= bool(part["flag"])
        if part["text"]:
            said.append(_ESCAPE.sub(lambda it: {"n": "\n", "t": "\t"}.get(it[1], it[1]), part["string"]))
    return ("\n".join(said) or text, None) if flagged else None


def _failure_of(result: dict[str, Any], text: str, depth: int) -> _Failure | None:
    metadata = result.get("metadata")
    fields = {**metadata, **result} if isinstance(metadata, dict) else result
    for name in _EXIT_FIELDS:
        if type(code := fields.get(name)) is int:
            said = result.get("stderr") or result.get("error") or result.get("output") or result.get("stdout")
            return (text_of(said), str(code)) if code else None
    flagged = result.get("isError") is True or result.get("is_error") is True
    flags = (result.get("ok"), result.get("success"))
    if not flagged and any(flag is True for flag in flags):
        return None
    if isinstance(error := result.get("error") or result.get("Err"), str | dict) and error:
        return as_text(error), None
    # A `status` of "failed" is left alone: it usually describes the order or job that was looked up.
    if flagged or error is True or result.get("status") == "error" or any(flag is False for flag in flags):
        said = result.get("content") or result.get("message") or result.get("error_message")
        return text_of(said) or text, None
    # GraphQL answers with errors and no data.
    if isinstance(errors := result.get("errors"), list) and errors and result.get("data", ...) is None:
        return as_text(errors), None
    inner = _enclosed(result)
    return None if inner is None else _failure_in(text_of(inner), depth - 1)


def _enclosed(result: dict[str, Any]) -> object:
    """What the tool returned, if this object is only an envelope: MCP's, JSON-RPC's or a framework's."""
    if _is_content(result.get("content")):
        return result["content"]
    if _is_content([result]):
        return result.get("text")
    names = result.keys() - _ENVELOPE_EXTRAS if "jsonrpc" in result else result.keys()
    return next((result[name] for name in _ENVELOPE_FIELDS if names == {name}), None)
