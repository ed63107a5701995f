"""Claude Code's hook payloads and session logs. A call has the same id in both, so it counts once."""

import itertools
import re
from pathlib import PureWindowsPath
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events import types as t
from contextloop._events.text import to_json
from contextloop._record import MILLISECOND, Time
from contextloop._sources.foreign import decode, identifier, shaped, stable_id, time_at
from contextloop._sources.outcome import text_of, tool_call

SOURCE = "claude-code"

_READ_ONLY = {
    **dict.fromkeys(("Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "ToolSearch", "TodoWrite"), True),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit", "Write"), False),
}
_NEVER_RAN = re.compile(
    r"The user doesn't want to|\[Request interrupted by user|Permission to use \S+ .*has been denied"
    r"|(?:Error: )?PreToolUse:\S+ hook|<tool_use_error>(?:Sibling tool call errored|Cancelled)"
)
_LOG_TYPES = ("user", "assistant", "system", "result")
_LONGEST_PATH = 4096


class Hook(msgspec.Struct):
    """The input of any hook."""

    hook_event_name: str
    session_id: str
    agent_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    tool_name: str | None = None
    tool_input: dict[str, Any] | None = None
    tool_use_id: str | None = None
    tool_response: Any = None
    error: Any = None
    is_interrupt: bool | None = None
    duration_ms: float | None = None
    prompt: str | None = None

    @property
    def subject(self) -> str:
        return _subject(self.session_id, self.agent_id)

    @property
    def scope(self) -> str | None:
        """The project's folder name. `cwd` follows the agent into subfolders; the log's folder does not."""
        if not self.cwd:
            return None
        cwd = PureWindowsPath(self.cwd[:_LONGEST_PATH])
        parts = itertools.pairwise(PureWindowsPath(self.transcript_path or "").parts)
        logs = {folder.strip("-") for parent, folder in parts if parent == "projects"}
        projects = (path for path in (cwd, *cwd.parents) if path.name and _log_folder(path) in logs)
        return _scope(next(projects, cwd))

    @property
    def arguments(self) -> dict[str, Any]:
        return _arguments(self.tool_name or "", self.tool_input or {})

    @property
    def dependency(self) -> str | None:
        return _server(self.tool_name or "")


def parse_hook(body: bytes) -> Hook:
    """Raises `InvalidEvent`."""
    hook = shaped(decode(body), Hook)
    if hook.hook_event_name in ("PreToolUse", "PostToolUse", "PostToolUseFailure") and not hook.tool_name:
        raise InvalidEvent(f"is required for {hook.hook_event_name}", "tool_name")
    return hook


def from_hook(hook: Hook) -> list[t.Event]:
    """What the hook reports as having happened; nothing for `PreToolUse` and other notices."""
    payload: t.Payload
    match hook.hook_event_name:
        case "SessionStart":
            kind, payload = "run_started", t.RunStarted()
        case "SessionEnd":
            kind, payload = "run_ended", t.RunEnded()
        case "UserPromptSubmit" if hook.prompt:
            kind, payload = "user_message_sent", t.Signal(to_json({"text": hook.prompt}))
        case "PostToolUse" | "PostToolUseFailure" if not hook.is_interrupt:
            failed = hook.hook_event_name == "PostToolUseFailure"
            output = hook.error if failed else _output_of(hook.tool_response)
            kind, payload = "tool_call", _call(hook.tool_name or "", hook.tool_input or {}, output, failed)
            payload.duration_ms = hook.duration_ms
        case _:
            return []
    id_ = identifier(hook.tool_use_id, limits.ID_CHARS) if hook.tool_use_id else None
    return [t.Event(kind, hook.subject, payload, id=id_, source=SOURCE, scope=hook.scope)]


class _Message(msgspec.Struct):
    content: str | list[dict[str, Any]] | None = None


class _Line(
    msgspec.Struct,
    rename={
        "session": "sessionId",
        "agent": "agentId",
        "is_meta": "isMeta",
        "is_summary": "isCompactSummary",
    },
):
    type: str
    session: str | None = None
    session_id: str | None = None
    agent: str | None = None
    uuid: str | None = None
    cwd: str | None = None
    timestamp: Any = None
    message: _Message | None = None
    is_meta: bool | None = None
    is_summary: bool | None = None
    is_error: bool | None = None


class _Use(msgspec.Struct):
    id: str
    name: str
    input: dict[str, Any] = {}


class _Result(msgspec.Struct):
    tool_use_id: str
    content: Any = None
    is_error: bool | None = None


class SessionLog:
    """Reads the lines of session logs, or of `--output-format stream-json`, in order."""

    def __init__(self) -> None:
        self._recognised = False
        self._session: str | None = None
        self._scope: str | None = None
        self._asked: dict[str, tuple[_Use, Time | None]] = {}

    def claims(self, line: dict[str, Any]) -> bool:
        """Whether this is a line of a log. Releases add kinds of line, so after one, all are."""
        if "type" not in line or "payload" in line:
            return False
        marked = any(name in line for name in ("sessionId", "leafUuid", "isSnapshotUpdate"))
        self._recognised |= marked or ("session_id" in line and line["type"] in _LOG_TYPES)
        return self._recognised

    def read(self, value: dict[str, Any]) -> list[t.Event]:
        """The events of one line. Raises `InvalidEvent`."""
        if value["type"] not in _LOG_TYPES:
            return []
        line = shaped(value, _Line)
        time = time_at(line.timestamp, "timestamp")
        session = line.session or line.session_id or self._session
        if session is None:
            raise InvalidEvent("is required", "sessionId")
        steps = self._steps_in(line, time)
        subject = _subject(session, line.agent)
        if session != self._session:
            self._session, self._scope = session, _scope(PureWindowsPath(line.cwd or ""))
            steps.insert(0, ("run_started", t.RunStarted(), stable_id(subject, "started")))
        return [
            t.Event(kind, subject, payload, id=id_, source=SOURCE, timestamp=time, scope=self._scope)
            for kind, payload, id_ in steps
        ]

    def _steps_in(self, line: _Line, time: Time | None) -> list[tuple[str, t.Payload, str]]:
        if line.type == "result":
            return [
                ("run_ended", t.RunEnded(False if line.is_error else None), stable_id(line.uuid, "ended"))
            ]
        content = line.message.content if line.message else None
        if content is None and line.type != "system":
            raise InvalidEvent(f"is required of a line of type {line.type}", "message.content")
        steps: list[tuple[str, t.Payload, str]] = []
        if (text := text_of(content).strip()) and not (line.is_meta or line.is_summary):
            kind = "user_message_sent" if line.type == "user" else "agent_message_sent"
            steps.append((kind, t.Signal(to_json({"text": text})), stable_id(line.uuid, time, text)))
        for index, block in enumerate(content if isinstance(content, list) else ()):
            field = f"message.content[{index}]"
            if "type" not in block:
                raise InvalidEvent("is required", f"{field}.type")
            if block["type"] == "tool_use":
                use = shaped(block, _Use, field)
                self._asked[use.id] = (use, time)
            elif block["type"] == "tool_result":
                result = shaped(block, _Result, field)
                if call := self._call_answered_by(result, time):
                    steps.append(("tool_call", call, identifier(result.tool_use_id, limits.ID_CHARS)))
        return steps

    def _call_answered_by(self, result: _Result, time: Time | None) -> t.ToolCall | None:
        """None if the call never ran, or was asked for before the log begins."""
        if result.tool_use_id not in self._asked:
            return None
        use, began = self._asked.pop(result.tool_use_id)
        failed, output = bool(result.is_error), text_of(result.content)
        if failed and _NEVER_RAN.match(output):
            return None
        call = _call(use.name, use.input, output, failed)
        call.duration_ms = max(0, time - began) / MILLISECOND if time and began else None
        return call


def _subject(session: str, agent: str | None) -> str:
    """A sub-agent has a log and a line of work of its own, so it is a run of its own."""
    return identifier(f"run/{session}/{agent}" if agent else f"run/{session}")


def _call(tool: str, arguments: dict[str, Any], output: object, failed: bool) -> t.ToolCall:
    call = tool_call(tool, _arguments(tool, arguments), output, failed)
    call.read_only = _READ_ONLY.get(tool)
    call.dependency = _server(tool)
    return call


def _server(tool: str) -> str | None:
    return tool.split("__")[1] if tool.startswith("mcp__") else None


def _arguments(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The model words a command's `description` anew each time, which would hide an identical call."""
    if tool.startswith("mcp__") or "command" not in arguments:
        return arguments
    return {name: value for name, value in arguments.items() if name != "description"}


def _output_of(response: object) -> object:
    if isinstance(response, dict) and "stdout" in response:
        return response["stdout"] or response.get("stderr")
    return response


def _scope(folder: PureWindowsPath) -> str | None:
    """A Windows path splits at both kinds of slash, so it reads the paths of any machine."""
    return identifier(folder.name) if folder.name else None


def _log_folder(project: PureWindowsPath) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", str(project)).strip("-")
