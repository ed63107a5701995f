"""The input of Claude Code's hooks, and the events that each reports."""

from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import types as t
from contextloop._memory.episodic.records import Snapshot
from contextloop._sources.claude_code import background, calls, prompts, steps
from contextloop._sources.claude_code.background import Notice
from contextloop._sources.claude_code.memo import Launch, Memo
from contextloop._sources.claude_code.steps import Step
from contextloop._sources.foreign import decode, shaped
from contextloop._sources.outcome import text_of
from contextloop._sources.projects import project_of


class _Batched(msgspec.Struct):
    tool_name: str
    tool_input: Any = None
    tool_use_id: str | None = None
    tool_response: Any = None


class Hook(msgspec.Struct):
    """The input of any hook."""

    hook_event_name: str
    session_id: str
    prompt_id: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    source: str | None = None
    tool_name: str | None = None
    tool_input: dict[str, Any] | None = None
    tool_use_id: str | None = None
    tool_response: Any = None
    tool_calls: list[_Batched] | None = None
    error: Any = None
    is_interrupt: bool | None = None
    duration_ms: float | None = None
    prompt: str | None = None

    @property
    def subject(self) -> str:
        return steps.subject_of(self.session_id, self.agent_id)

    @property
    def project(self) -> PureWindowsPath:
        return project_of(self.cwd or "", self.transcript_path)

    @property
    def scope(self) -> str | None:
        return steps.scope_named(self.project.name)

    @property
    def arguments(self) -> dict[str, Any]:
        return calls.arguments_of(self.tool_name or "", self.tool_input or {})

    @property
    def dependency(self) -> str | None:
        return calls.server_of(self.tool_name or "")

    @property
    def needs_memory(self) -> bool:
        """Whether the hook's events depend on what the session has done so far."""
        if self.hook_event_name == "PostToolUse":
            return bool(background.polled(self.tool_name or "", self.tool_response))
        return self.hook_event_name in ("UserPromptSubmit", "Stop", "SubagentStop", "SessionEnd")

    @property
    def needs_disk(self) -> bool:
        """Whether the hook tells of a background command whose error is in a file."""
        polled = background.polled(self.tool_name or "", self.tool_response)
        return any(each.error_file for each in (*polled, *background.notices_in(self.prompt or "")))


def parse_hook(body: bytes) -> Hook:
    """Raises `InvalidEvent`."""
    hook = shaped(decode(body), Hook)
    if hook.hook_event_name in ("PreToolUse", "PostToolUse", "PostToolUseFailure") and not hook.tool_name:
        raise InvalidEvent(f"is required for {hook.hook_event_name}", "tool_name")
    return hook


def from_hook(
    hook: Hook,
    snapshot: Snapshot | None = None,
    memo: Memo | None = None,
    with_output: Callable[[Notice], Notice] | None = None,
) -> list[t.Event]:
    """What the hook reports as having happened, given the run's snapshot and memo before it.

    `with_output` adds what a background command printed to its notice.
    """
    with_output = with_output or (lambda notice: notice)
    reader = _Reader(hook, snapshot or Snapshot(hook.subject), memo or Memo(hook.subject), with_output)
    return [_event(hook, hook.subject, each) if isinstance(each, Step) else each for each in reader.read()]


def _event(hook: Hook, subject: str, step: Step) -> t.Event:
    return t.Event(step.type, subject, step.payload, id=step.id, source=steps.SOURCE, scope=hook.scope)


class _Reader:
    """Each method gives steps of the hook's own run, and whole events for any other subject."""

    def __init__(
        self, hook: Hook, snapshot: Snapshot, memo: Memo, with_output: Callable[[Notice], Notice]
    ) -> None:
        self._hook, self._snapshot, self._memo, self._with_output = hook, snapshot, memo, with_output
        self._has_ended = snapshot.run is not None and snapshot.run.ended is not None

    def read(self) -> Iterator[Step | t.Event]:
        hook = self._hook
        match hook.hook_event_name:
            case "SessionStart" if hook.source in ("compact", "clear"):
                yield self._memo.set_told([])
            case "SessionStart" | "SubagentStart":
                yield steps.opened(hook.subject)
            case "UserPromptSubmit" if background.is_notification(hook.prompt or ""):
                if self._has_ended:
                    yield steps.started(hook.subject, hook.prompt_id, "", None)
                yield from self._outcomes(background.notices_in(hook.prompt or ""))
            case "UserPromptSubmit" if prompt := prompts.typed(hook.prompt or ""):
                yield from self._prompt(prompt)
            case "PostToolUse" | "PostToolUseFailure" if not hook.is_interrupt:
                yield from self._call()
            case "PostToolBatch":
                yield from self._failed_prechecks()
            # The agents that Claude Code runs for itself, such as to compact, have an empty type.
            case "Stop" | "SubagentStop" if hook.agent_type != "" or not hook.agent_id:
                yield from self._stop()
            case "SessionEnd" if not self._has_ended:
                yield steps.ended(hook.subject, hook.prompt_id, None)

    def _prompt(self, prompt: str) -> Iterator[Step]:
        first = not any(each.type == steps.USER_MESSAGE for each in self._snapshot.messages)
        goal = prompts.goal_in(prompt, first=first)
        yield steps.started(self._hook.subject, self._hook.prompt_id, prompt, goal)
        yield Step(t.USER_TURN, t.Signal())
        yield steps.said(steps.USER_MESSAGE, prompt)

    def _call(self) -> Iterator[Step | t.Event]:
        hook, tool, response = self._hook, self._hook.tool_name or "", self._hook.tool_response
        failed = hook.hook_event_name == "PostToolUseFailure"
        if task := background.launched_task(tool, response, response if isinstance(response, str) else ""):
            yield self._memo.keep(Launch(task, hook.tool_use_id, tool, hook.arguments))
            if tool in background.AGENT_TOOLS and (
                prompt := prompts.typed(text_of(hook.arguments.get("prompt")))
            ):
                agent = steps.subject_of(hook.session_id, task)
                yield _event(hook, agent, steps.started(agent, prompt, prompt, prompt))
        elif not (calls.never_ran(text_of(hook.error)) if failed else _was_interrupted(response)):
            call = calls.call_of(tool, hook.arguments, hook.error if failed else _output_of(response), failed)
            call.duration_ms = hook.duration_ms
            yield steps.called(call, hook.tool_use_id)
            yield from self._outcomes(background.polled(tool, response))

    def _failed_prechecks(self) -> Iterator[Step]:
        """No other hook reports these calls."""
        for each in self._hook.tool_calls or ():
            if isinstance(each.tool_response, str) and calls.failed_precheck(each.tool_response):
                arguments = each.tool_input if isinstance(each.tool_input, dict) else {}
                call = calls.call_of(each.tool_name, arguments, each.tool_response, True)
                yield steps.called(call, each.tool_use_id)

    def _outcomes(self, notices: list[Notice]) -> Iterator[Step | t.Event]:
        for launch in self._memo.launches():
            if notice := next((each for each in notices if each.is_final and launch.is_meant_by(each)), None):
                if call := self._with_output(notice).call(launch.tool, launch.arguments):
                    yield steps.called(call, launch.use_id)
                yield self._memo.drop(launch)

    def _stop(self) -> Iterator[Step]:
        """A turn goes on while it waits for its own task. After a failure the agent may have given up."""
        snapshot = self._snapshot
        asked = max((each.time for each in snapshot.messages if each.type == steps.USER_MESSAGE), default=0)
        if not self._memo.launches(since=asked):
            made = [each for each in snapshot.recent if each.type == "tool_call"]
            yield steps.ended(self._hook.subject, self._hook.prompt_id, not made or made[-1].ok or None)
        elif self._hook.agent_id:
            # No hook tells of the end of a sub-agent's task, so there is nothing to wait for.
            yield steps.ended(self._hook.subject, self._hook.prompt_id, None)


def _was_interrupted(response: object) -> bool:
    return isinstance(response, dict) and "stdout" in response and response.get("interrupted") is True


def _output_of(response: object) -> object:
    if isinstance(response, dict) and "stdout" in response:
        return response["stdout"] or response.get("stderr")
    return response
