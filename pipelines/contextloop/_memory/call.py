"""A tool call, read once for all the folds that need to know what it means."""

from typing import Any

import msgspec

from contextloop._events.text import from_json
from contextloop._events.types import ErrorKind, ToolCall
from contextloop._memory import calls
from contextloop._memory.keys import digest


class Error(msgspec.Struct):
    """Why a call failed. `line` may hold private values; `template` does not."""

    error_class: str
    template: str
    kind: ErrorKind
    line: str


class Call(msgspec.Struct):
    """A call's event payload, with what follows from it. `error` is None unless it was made and failed."""

    payload: ToolCall
    arguments: Any
    operation: str
    read_only: bool
    error: Error | None
    fingerprint: bytes

    @property
    def found_outage(self) -> bool:
        return self.error is not None and self.error.kind == "unavailable"


def fingerprint(tool: str, arguments: str) -> bytes:
    """The same for identical calls. `arguments` is admitted JSON text."""
    return digest(tool, arguments)


def read_call(payload: ToolCall) -> Call:
    arguments = from_json(payload.arguments)
    operation, read_only = calls.classify(payload.tool, arguments)
    if payload.read_only is not None:
        read_only = payload.read_only
    failed = not payload.ok and not payload.blocked
    error = _read_error(payload, arguments, operation) if failed else None
    return Call(payload, arguments, operation, read_only, error, fingerprint(payload.tool, payload.arguments))


def _read_error(payload: ToolCall, arguments: Any, operation: str) -> Error:
    text = payload.error or payload.result or ""
    wordless = f"failed with code {payload.code}" if payload.code else "failed"
    line = calls.error_line(text) or wordless
    template = calls.error_template(text, arguments) or wordless
    kind = payload.error_kind or calls.error_kind(payload.code, text)
    return Error(digest(operation, template).hex(), template, kind, line)
