"""The tool calls of a Codex session.

A call's outcome may be written in three places: in an event, in the header of the text that the model was
given, and in the result of a later poll. The first to come counts. Newer models call tools from a script,
and then the events are the only record of each call.
"""

import contextlib
import re
import shlex
from typing import Any

from contextloop._sources.foreign import object_at, objects_in, shaped, text_at, whole_number
from contextloop._sources.messages import responses
from contextloop._sources.outcome import structure_of, text_of, tool_call
from contextloop._sources.runs import Request, Run
from contextloop._sources.tally import NEVER_RAN, NO_REQUEST, STILL_RUNNING

_REQUESTS = ("function_call", "custom_tool_call", "local_shell_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_COMMAND_ENDS = ("CommandExecution", "command_execution", "exec_command_end")
_PATCH_ENDS = ("FileChange", "file_change", "patch_apply_end")
_MCP_ENDS = ("McpToolCall", "mcp_tool_call", "mcp_tool_call_end")
_WORDING = ("justification", "prefix_rule", "yield_time_ms", "max_output_tokens")

_HEADER = re.compile(
    r"(?:Command|Chunk ID|Exit code|Wall time):|Script (?:completed|failed|running|terminated)"
)
_HEADER_END = re.compile(r"^Output:\n?", re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^(?:Process running with session|Script running with cell) ID (\S+)", re.MULTILINE)
_REFUSED = re.compile(r"(?:[\w ]{1,40} )?(?:rejected|aborted) by user|aborted$|user (?:rejected|cancelled) ")
_FAILED = re.compile(
    r"\w{1,40}(?: verification)? failed(?::| for )|failed to parse |failed in sandbox"
    r"|unsupported [\w ]{0,20}call|(?:execution|tool call) error|err: |patch rejected"
)


class Calls:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._ended: set[str] = set()
        self._running: dict[str, str] = {}
        """The call that started each process or script that has not ended, by the id that a poll gives."""
        self._script_has_calls = False

    def read_item(self, item: dict[str, Any]) -> None:
        """Take an item of the conversation with the model. Raises `InvalidEvent`."""
        kind = item.get("type")
        if kind in _REQUESTS:
            tool, arguments, _ = responses.request_in(item, "payload")
            if (namespace := text_at(item, "namespace")).startswith("mcp__"):
                tool = f"{namespace.removesuffix('__')}__{tool}"
            self.ask(_id_of(item), tool, arguments)
        elif kind in _RESULTS:
            self.answer(_id_of(item), item.get("output"))
        elif responses.claims(item):
            responses.read(item, self._run, "payload")
        else:
            self._run.pass_over(kind)

    def read_end(self, event: dict[str, Any]) -> None:
        """Take an event, which may be the end of a call."""
        kind, key = event.get("type"), text_at(event, "call_id") or text_at(event, "id")
        if kind not in (*_COMMAND_ENDS, *_PATCH_ENDS, *_MCP_ENDS) or key in self._ended:
            return
        code = whole_number(event.get("exit_code"))
        # Codex kills what is still running when it exits, and then writes -1.
        was_killed = code == -1 and text_at(event, "process_id") in self._running
        if was_killed or event.get("source") == "user_shell":
            return
        if key:
            self._ended.add(key)
        self._running.pop(text_at(event, "process_id"), None)
        if event.get("status") == "declined":
            self._run.drop(key, NEVER_RAN)
            return
        request, output, failed = _described(event)
        self._script_has_calls = True
        call = self._run.call(self._run.take(key) or request, output, failed, code)
        if isinstance(hint := event.get("readOnlyHint"), bool):
            call.read_only = hint

    def close(self) -> None:
        for key in self._running.values():
            if self._run.asked(key):
                self._run.drop(key, STILL_RUNNING)

    def ask(self, key: str, tool: str, arguments: object) -> None:
        self._ended.discard(key)
        self._run.ask(key, tool, arguments, () if tool.startswith("mcp__") else _WORDING)
        self._script_has_calls &= tool != "exec"

    def answer(self, key: str, output: object) -> None:
        """Take a result as the model was given it."""
        if key in self._ended:
            return
        if (request := self._run.asked(key)) is None:
            self._run.tally.left_out[NO_REQUEST] += 1
            return
        header, text = _split(output)
        if header and request.tool in ("write_stdin", "wait"):
            self._run.take(key)
            if request.arguments.get("chars"):
                self._run.call(request, text, False)
            # A poll is no call of its own: what it learns is the outcome of the call that it waits for.
            polled = str(request.arguments.get("session_id", request.arguments.get("cell_id")))
            if not _RUNNING.search(header) and polled in self._running:
                self.answer(self._running.pop(polled), output)
        elif running := _RUNNING.search(header):
            self._running[running[1]] = key
        else:
            self._ended.add(key)
            self._end(key, header, text, output)

    def _end(self, key: str, header: str, text: str, output: object) -> None:
        run = self._run
        if exited := _EXIT_CODE.search(header):
            run.answer(key, text, code=int(exited[1]))
        elif header.startswith("Script terminated") or _REFUSED.match(text):
            run.drop(key, NEVER_RAN)
        elif header.startswith("Script failed"):
            run.answer(key, text.rpartition("Script error:\n")[2], True)
        elif header.startswith("Script") and self._script_has_calls:
            run.take(key)
        elif header.startswith("Script"):
            # With no events, the sign of a failure is a tool's result that the script has printed.
            printed = [text_at(part, "text") for part in objects_in(output)]
            printed += [line for line in text.splitlines() if line.startswith("{")]
            run.answer(key, next((each for each in printed if not tool_call("", {}, each).ok), text))
        else:
            run.answer(key, text, bool(_FAILED.match(text)) or None)


def _id_of(item: dict[str, Any]) -> str:
    return shaped(item.get("call_id") or item.get("id"), str, "payload.call_id")


def _split(output: object) -> tuple[str, str]:
    """The header that Codex put before a result, if it did, and the result."""
    text = text_of(output)
    if text.startswith('[{"'):
        text = text_of(structure_of(text))
    if _HEADER.match(text) and (end := _HEADER_END.search(text)):
        return text[: end.start()], text[end.end() :].lstrip("\n")
    return "", text


def _described(event: dict[str, Any]) -> tuple[Request, object, bool | None]:
    """The request, the output and whether it failed, from the event alone."""
    failed = event.get("status") == "failed" or event.get("success") is False or None
    printed = f"{text_at(event, 'stdout')}\n{text_at(event, 'stderr')}".strip()
    if event["type"] in _COMMAND_ENDS:
        request = Request("exec_command", {"cmd": _script(event.get("command"))}, None)
        return request, text_at(event, "aggregated_output") or printed, failed
    if event["type"] in _PATCH_ENDS:
        return Request("apply_patch", {"changes": event.get("changes")}, None), printed, failed
    asked = object_at(event, "invocation") or event
    tool = f"mcp__{text_at(asked, 'server')}__{text_at(asked, 'tool')}"
    result = object_at(event, "result", "Ok") or object_at(event, "result")
    error = text_at(event, "result", "Err") or text_at(event, "error", "message")
    failed = failed or bool(error or result.get("isError") or result.get("is_error")) or None
    return Request(tool, object_at(asked, "arguments"), None), error or result.get("content"), failed


def _script(command: object) -> object:
    """What the model asked for, without the shell that Codex ran it in."""
    words = command
    if isinstance(command, str):
        with contextlib.suppress(ValueError):
            words = shlex.split(command)
    is_wrapped = isinstance(words, list) and len(words) == 3 and words[1] in ("-c", "-lc", "-Command")
    return words[2] if isinstance(words, list) and is_wrapped else command
