"""A tool call, read once for all the folds that need to know what it means."""

import functools
from typing import Any

import msgspec

from contextloop._events.text import describe, from_json
from contextloop._events.types import ErrorKind, ToolCall
from contextloop._memory import calls
from contextloop._memory.calls import conduct
from contextloop._memory.calls.templates import masked_code
from contextloop._memory.keys import digest

_REMEMBERED_CALLS = 2048
_REMEMBERED_CHARS = 768


class Error(msgspec.Struct, gc=False):
    """Why a call failed. `line` may hold private values; `template` does not."""

    error_class: str
    template: str
    kind: ErrorKind
    line: str
    may_pass: bool
    """Waiting is the cure, so the failure says nothing against the call."""
    blamed: bytes | None
    """The digest of the name in the arguments that the error repeats."""
    earlier_class: str | None = None
    """Its class under version 1 of the masking rules, where that differs."""


class Call(msgspec.Struct, gc=False):
    """What follows from a call's text. Identical calls may share one, so what it says is never changed.

    `error` is None unless the call was made and failed.
    """

    tool: str
    arguments: Any
    text: str
    """The arguments as an agent reads them."""
    fingerprint: bytes
    names: bytes
    """The digests of the names in the arguments."""
    operation: str
    read_only: bool
    json: str
    """The arguments as validated."""
    role: conduct.Role
    error: Error | None = None
    kept: str | None = None
    """Filled in by `deeds.kept` when it is first needed."""


def fingerprint(tool: str, arguments: str) -> bytes:
    """The same for identical calls. `arguments` is validated JSON text."""
    return digest(tool, arguments)


def read_call(payload: ToolCall) -> Call:
    tool, arguments, failure = payload.tool, payload.arguments, None
    size = len(tool) + len(arguments)
    if not (payload.ok or payload.blocked):
        failure = (payload.error or payload.result or "", payload.code, payload.error_kind)
        size += len(failure[0])
    return (_remembered if size <= _REMEMBERED_CHARS else _read)(tool, arguments, payload.read_only, failure)


def _read(
    tool: str,
    arguments: str,
    read_only: bool | None,
    failure: tuple[str, str | None, ErrorKind | None] | None,
) -> Call:
    values = from_json(arguments)
    operation, plainly_reads = calls.classify(tool, values)
    reads = plainly_reads if read_only is None else read_only
    return Call(
        tool,
        values,
        describe(values),
        fingerprint(tool, arguments),
        calls.name_digests(calls.names_in(arguments)),
        operation,
        reads,
        arguments,
        conduct.role(tool, operation, values, reads, read_only),
        failure and _read_error(operation, values, *failure),
    )


_remembered = functools.lru_cache(_REMEMBERED_CALLS)(_read)


def _read_error(operation: str, arguments: Any, text: str, code: str | None, kind: ErrorKind | None) -> Error:
    wordless = calls.wordless(masked_code(code))
    line = calls.shortened(calls.cause_line(text)) or calls.wordless(code)
    template = calls.error_template(text, arguments) or wordless
    kind = kind or calls.error_kind(code, text)
    may_pass = kind == "throttled" or calls.may_pass(line)
    blamed = calls.blamed_name(line, template, arguments)
    error_class = digest(operation, template).hex()
    error = Error(error_class, template, kind, line, may_pass, blamed and calls.name_digests([blamed]))
    if (earlier := calls.earlier_template(text, arguments) or calls.wordless(code)) != template:
        error.earlier_class = digest(operation, earlier).hex()
    return error
