"""SWE-agent's `.traj` files. They hold no exit codes, so the text of each observation decides its outcome."""

import itertools
import re
from typing import Any

import msgspec

from contextloop._events.types import Event
from contextloop._sources.foreign import object_at, objects_in, shaped, stable_id, text_at
from contextloop._sources.outcome import arguments_of, text_of
from contextloop._sources.runs import Request, Run, succeeded
from contextloop._sources.tally import Tally

NAME = "SWE-agent"
SOURCE = "swe-agent"

# With no function calling, an action is a line for the shell, where these commands are the agent's tools.
_TOOLS = re.compile(
    r"(open|goto|scroll_up|scroll_down|create|edit|insert|submit|find_file|search_dir|search_file"
    r"|str_replace_editor|filemap)(?:\s|$)"
)
_READING = ("open", "goto", "scroll_up", "scroll_down", "filemap")
_TOOL_ERROR = re.compile(
    r"Your proposed edit has introduced|Your edit was not applied|No replacement was performed"
    r"|No file open|Invalid `|Usage: |(?:File|Directory) \S+ not found"
    r"|File already exists|The path \S+ (?:does not|is not)"
)
_SHELL_ERROR = re.compile(
    r"^(?:Traceback \(most recent call last\):|(?:/bin/)?bash: .*(?:command not found|syntax error.*)"
    r"|[\w/.-]{1,80}: .*No such file or directory)$|\AThe command '|\AEXECUTION TIMED OUT",
    re.MULTILINE,
)


class _Step(msgspec.Struct):
    action: str
    observation: str | None = None
    thought: str | None = None
    execution_time: float | None = None


def claims(value: dict[str, Any]) -> bool:
    steps = objects_in(value.get("trajectory"))
    if steps:
        return {"action", "observation"} <= steps[0].keys()
    return any("role" in each and "agent" in each for each in objects_in(value.get("history"))[:3])


def read(value: dict[str, Any], tally: Tally) -> list[Event]:
    """One run. Raises `InvalidEvent`."""
    history = [message for message in objects_in(value.get("history")) if not message.get("is_demo")]
    steps = shaped(value.get("trajectory") or _steps_in(history), list[_Step], "trajectory")
    run = Run(SOURCE, tally)
    run.name = stable_id(value)
    run.user(next((text_of(each.get("content")) for each in history if each.get("role") == "user"), ""))
    functions = {text_at(each, "action").strip(): _function_in(each) for each in history}
    for step in steps:
        run.agent(step.thought or "")
        if action := step.action.strip():
            request = functions.get(action) or _typed(action)
            said = (step.observation or "").replace("\r\n", "\n").strip()
            failed = _SHELL_ERROR.search(said) if request.tool == "bash" else _TOOL_ERROR.match(said)
            call = run.call(request, said, bool(failed) or None)
            call.duration_ms = step.execution_time * 1000 if step.execution_time else None
            call.read_only = request.tool in _READING or call.read_only
    end(run, value)
    return run.events()


def end(run: Run, value: dict[str, Any]) -> None:
    """A run that submitted nothing failed. Whether a submission was right, only a harness can add."""
    info = object_at(value, "info")
    status = text_at(info, "exit_status")
    run.ended.ok, run.ended.summary = succeeded(value, info), status or None
    if run.ended.ok is None and status and not status.lower().startswith("submitted"):
        run.ended.ok = False


def _steps_in(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A demonstration may have only the history, in which the message after an action observes it."""
    return [
        {**asked, "observation": text_of(answer.get("content"))}
        for asked, answer in itertools.pairwise(history)
        if asked.get("action")
    ]


def _function_in(message: dict[str, Any]) -> Request | None:
    function = next((object_at(call, "function") for call in objects_in(message.get("tool_calls"))), None)
    return (
        Request(text_at(function, "name"), arguments_of(function.get("arguments")), None)
        if function
        else None
    )


def _typed(action: str) -> Request:
    if not (tool := _TOOLS.match(action)):
        return Request("bash", {"command": action}, None)
    rest = action[tool.end() :].strip()
    if tool[1] == "str_replace_editor":
        command, _, rest = rest.partition(" ")
        return Request(tool[1], {"command": command, "input": rest}, None)
    return Request(tool[1], {"input": rest} if rest else {}, None)
