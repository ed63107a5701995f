"""Commands and sub-agents in the background, whose call returns at once and whose outcome comes later."""

import re
from typing import Any, NamedTuple

from contextloop._events.types import ToolCall
from contextloop._sources.claude_code.calls import call_of
from contextloop._sources.outcome import text_of

AGENT_TOOLS = ("Agent", "Task")

_SHELL_TOOLS = ("Bash", "PowerShell")
_POLLING_TOOLS = ("TaskOutput", "BashOutput")
_LAUNCHED = re.compile(
    r"Command (?:running in background|was manually backgrounded|did not complete|exceeded)"
    r"[^\n]{0,300}?\bID: ([\w-]+)|Async agent launched[^\n]*+\nagentId: ([\w-]+)"
)
_NOTIFICATION = "<task-notification>"
_TAG = re.compile(r"<([a-z_-]{1,20})>([^\n]*)")
_EXIT_CODE = re.compile(r"exit code (-?\d{1,10})\)?$")
_SUMMARY_CHARS = 40


class Notice(NamedTuple):
    """Word of a background task. Only some releases name the call that launched it."""

    task: str
    status: str
    use_id: str | None = None
    exit_code: str | None = None
    output: str = ""
    output_file: str | None = None

    @property
    def is_final(self) -> bool:
        return self.status in ("completed", "failed", "killed", "stopped")

    @property
    def error_file(self) -> str | None:
        """Where a failed command's output is, on the session's machine."""
        return self.output_file if self.status == "failed" and self.exit_code is not None else None

    def call(self, tool: str, arguments: dict[str, Any]) -> ToolCall | None:
        """The call that launched the task, with its outcome. A task that was stopped has none."""
        if self.status not in ("completed", "failed"):
            return None
        call = call_of(tool, arguments, self.output, self.status == "failed")
        call.code = None if call.ok else self.exit_code
        return call


def launched_task(tool: str, response: object, text: str = "") -> str | None:
    """The id of the task that the call left running, from its structured response or else its text."""
    fields = response if isinstance(response, dict) else {}
    if tool in AGENT_TOOLS:
        task = fields.get("agentId") if fields.get("status") == "async_launched" else None
    elif tool in _SHELL_TOOLS:
        task = fields.get("backgroundTaskId")
    else:
        return None
    if not fields and (found := _LAUNCHED.match(text)):
        task = found[1] or found[2]
    return str(task) if task else None


def is_notification(prompt: str) -> bool:
    """Claude Code hands the model a task's end as if the user had typed it."""
    return prompt.lstrip().startswith(_NOTIFICATION)


def notices_in(notification: str) -> list[Notice]:
    return [notice_of(_tags(each)) for each in notification.split(_NOTIFICATION)[1:]]


def polled(tool: str, response: object) -> list[Notice]:
    """What a tool that looks in on a task has found. The response is structured, or its text in tags."""
    if tool not in _POLLING_TOOLS:
        return []
    if isinstance(response, dict):
        return [notice_of(task if isinstance(task := response.get("task"), dict) else response)]
    head, _, output = text_of(response).partition("<output>")
    return [notice_of({**_tags(head), "output": output.partition("</output>")[0].strip()})]


def notice_of(fields: dict[str, Any]) -> Notice:
    def text(*names: str) -> str:
        return next((str(fields[name]) for name in names if fields.get(name) is not None), "")

    stated = _EXIT_CODE.search(text("summary")[-_SUMMARY_CHARS:])
    return Notice(
        text("task_id", "shellId"),
        text("status"),
        text("tool_use_id") or None,
        text("exit_code", "exitCode") or (stated[1] if stated else None),
        text("output") or text("stderr") or text("stdout"),
        text("output_file") or None,
    )


def _tags(text: str) -> dict[str, str]:
    """The first value of each tag. A later one may be part of what the task printed."""
    found: dict[str, str] = {}
    for part in text.replace("><", ">\n<").split("\n"):
        if tag := _TAG.match(part.strip()):
            found.setdefault(tag[1].replace("-", "_"), tag[2].removesuffix(f"</{tag[1]}>"))
    return found
