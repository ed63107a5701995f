"""Gemini CLI's sessions: one JSON object in older releases, and a journal of lines in newer ones."""

import re
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event
from contextloop._sources.foreign import object_at, objects_in, shaped, text_at
from contextloop._sources.goals import own_words
from contextloop._sources.messages import gemini
from contextloop._sources.outcome import structure_of, text_of
from contextloop._sources.runs import Request, Run
from contextloop._sources.tally import NEVER_RAN, NO_RESULT, STILL_RUNNING, Tally

NAME = "Gemini CLI"
SOURCE = "gemini-cli"

_SHELL = "run_shell_command"
_WORDING = {_SHELL: "description", "replace": "instruction"}
_WORKSPACE = re.compile(r"(?:Workspace Directories:\*\*\s+- |currently working in the directory: )(.+)")
_OUTPUT = re.compile(r"^(?:Output|Stdout): ", re.MULTILINE)
_TRAILER = ("Stderr", "Error", "Exit Code", "Signal", "Background PIDs", "Process Group PGID")


class _Call(msgspec.Struct, rename="camel"):
    name: str
    status: str
    args: dict[str, Any] | None = None
    result: Any = None
    result_display: Any = None
    timestamp: Any = None


class _Message(msgspec.Struct, rename="camel"):
    id: str
    type: str
    content: Any = None
    tool_calls: list[_Call] | None = None
    timestamp: Any = None


class Session:
    """Reads lines in order, and holds one session.

    The journal writes a message again whenever it changes, so the last copy counts. What the journal later
    rewinds or compresses still happened, and is kept.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._header: dict[str, Any] = {}
        self._messages: dict[str, _Message] = {}

    @staticmethod
    def opens(line: dict[str, Any]) -> bool:
        return _is_header(line)

    def continues(self, line: dict[str, Any]) -> bool:
        return any(name.startswith("$") for name in line) or "id" in line or "toolCalls" in line

    def read(self, line: dict[str, Any]) -> list[Event]:
        """The events of the session before, if this line starts another. Raises `InvalidEvent`."""
        self._tally.formats.add(NAME)
        if _is_header(line):
            messages = shaped(line.get("messages", []), list[_Message], "messages")
            events = self.close() if line["sessionId"] != self._header.get("sessionId") else []
            self._header = {name: line.get(name) for name in ("sessionId", "summary")}
            self._messages.update({message.id: message for message in messages})
            return events
        if "id" in line and "$patch" not in line:
            message = shaped(line, _Message)
            self._messages[message.id] = message
        elif summary := text_at(line, "$set", "summary"):
            self._header["summary"] = summary
        for message in shaped(object_at(line, "$set").get("messages", []), list[_Message], "$set.messages"):
            self._messages.setdefault(message.id, message)
        return []

    def close(self) -> list[Event]:
        run = Run(SOURCE, self._tally)
        run.name = self._header.get("sessionId")
        for message in self._messages.values():
            _read_message(message, run)
        run.ended.summary = text_at(self._header, "summary") or None
        self._header, self._messages = {}, {}
        return run.events()


def refuse_stream(line: dict[str, Any]) -> None:
    """Raises `InvalidEvent` for the first line of `gemini --output-format stream-json`."""
    if line.get("type") == "init" and line.keys() >= {"session_id", "model"}:
        raise InvalidEvent(
            "is Gemini CLI's stream-json, which leaves out exit codes; "
            "give the session under ~/.gemini/tmp/*/chats"
        )


def is_prompt_history(line: dict[str, Any]) -> bool:
    """Whether this is an entry of `logs.json`, which repeats the prompts of the sessions beside it."""
    return line.keys() >= {"sessionId", "messageId"} and isinstance(line.get("message"), str)


def _is_header(line: dict[str, Any]) -> bool:
    return "projectHash" in line and bool(text_at(line, "sessionId"))


def _read_message(message: _Message, run: Run) -> None:
    run.move_to(message.timestamp)
    text = gemini.text_in(message.content)
    if message.type == "user":
        if not run.scope and (folder := _WORKSPACE.search(text)):
            run.work_in(folder[1].strip())
        run.turn(own_words(text))
    elif message.type == "gemini":
        run.agent(text)
        run.ended.ok = run.answered() if text and not message.tool_calls else None
    elif message.type == "error":
        run.ended.ok = False
    asked = run.time
    for call in message.tool_calls or ():
        run.move_to(call.timestamp)
        arguments = {
            name: held for name, held in (call.args or {}).items() if name != _WORDING.get(call.name)
        }
        _read_call(call, Request(call.name, arguments, asked), run)


def _read_call(call: _Call, request: Request, run: Run) -> None:
    parts = objects_in(call.result if isinstance(call.result, list) else [call.result])
    response = next(filter(None, (object_at(part, "functionResponse", "response") for part in parts)), None)
    output, failed = gemini.output_in(response) if response else (call.result_display, None)
    if call.status == "cancelled":
        run.leave_out(NEVER_RAN)
    elif call.status in ("success", "error"):
        read_result(request, text_of(output), run, call.status == "error" or failed)
    else:
        run.leave_out(NO_RESULT)


def read_result(request: Request, output: str, run: Run, failed: bool | None = None) -> None:
    """Add a call, from the text that the model was given."""
    text = output.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    is_shell = request.tool == _SHELL
    if text.startswith(("Command was cancelled by user", "Tool execution denied")):
        run.leave_out(NEVER_RAN)
    elif is_shell and text.startswith(("Command moved to background", "Command is running in back")):
        run.leave_out(STILL_RUNNING)
    elif is_shell and not failed:
        run.call(request, *_shell_result(text))
    else:
        run.call(request, _mcp_error(text) or text, failed)


def _shell_result(text: str) -> tuple[str, bool | None, int | None]:
    """A command that fails is still a `success`; only the lines after its output tell."""
    if not (start := _OUTPUT.search(text)):
        return text, text.startswith("Command was automatically cancelled") or None, None
    lines, trailer = text[start.end() :].split("\n"), {}
    for name in reversed(_TRAILER):
        if len(lines) > 1 and lines[-1].startswith(f"{name}: "):
            trailer[name] = lines.pop().removeprefix(f"{name}: ")
    said = {name: held for name, held in trailer.items() if held not in ("(none)", "(empty)")}
    output = (
        "\n".join([*lines, said.get("Stderr", ""), said.get("Error", "")]).strip().removeprefix("(empty)")
    )
    exited = re.fullmatch(r"-?\d{1,10}", said.get("Exit Code", ""))
    return (
        output.strip(),
        said.get("Signal", "0") != "0" or "Error" in said,
        int(exited[0]) if exited else None,
    )


def _mcp_error(text: str) -> str:
    """What an MCP server said, out of the sentence that quotes the whole call and response."""
    if not text.startswith("MCP tool "):
        return ""
    parts = objects_in(structure_of(text.rpartition(" with response: ")[2]))
    return "\n".join(
        text_of(object_at(part, "functionResponse", "response").get("content")) for part in parts
    )
