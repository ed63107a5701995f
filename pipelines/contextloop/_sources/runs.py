"""One run, put together from a log's messages, requests and results. Every reader of whole runs uses it."""

import itertools
import math
import re
from collections import deque
from collections.abc import Hashable
from typing import Any, NamedTuple

from contextloop._events import types as t
from contextloop._events.text import to_json
from contextloop._record import MILLISECOND, Time
from contextloop._sources.claude_code import prompts
from contextloop._sources.claude_code.disk import repository_scope
from contextloop._sources.foreign import identifier, loose_time, object_at, objects_in, stable_id, text_at
from contextloop._sources.goals import goal_in
from contextloop._sources.outcome import arguments_of, tool_call
from contextloop._sources.projects import project_of
from contextloop._sources.tally import BAD_TIME, NO_REQUEST, NO_RESULT, Tally

_CALL_WORDS = re.compile(r"(?:tool|function)[-_]?(?:call|use|invocation|request)s?$|[-_]call$|^tool$", re.I)
_FEW = 100
_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool", "file_editor")


class Request(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    time: Time | None


class Run:
    """A reader sets `time` as it goes, and each step that it then adds has that time."""

    def __init__(self, source: str, tally: Tally) -> None:
        self.tally = tally
        self.time: Time | None = None
        self.name: object = None
        self.scope: str | None = None
        self.started = t.RunStarted()
        self.ended = t.RunEnded()
        self.steps: list[tuple[str, t.Payload, Time | None]] = []
        self._source = source
        self._has_turn = self._is_in_doubt = False
        self._asked: dict[Hashable, deque[Request]] = {}

    def move_to(self, timestamp: object) -> None:
        """Set `time` from an agent's log, in which a time with no zone is taken as UTC."""
        time = loose_time(timestamp, assume_utc=True)
        if timestamp and not time:
            self.tally.left_out[BAD_TIME] += 1
        self.time = time or self.time

    def work_in(self, folder: str) -> None:
        """Take the scope that Claude Code has in this folder, so that a project's agents share lessons."""
        self.scope = repository_scope(project_of(folder)) if folder else None

    def user(self, text: str) -> None:
        """The first message that holds a task gives the run its goal."""
        self.started.goal = self.started.goal or goal_in(text)
        self._say("user_message_sent", text)

    def turn(self, prompt: str) -> None:
        """As `user`, in a session that outlasts one task: a later prompt ends a turn and starts another."""
        if not (prompt := prompt.strip()):
            return
        if self._has_turn:
            self.steps.append(("run_ended", self.ended, self.steps[-1][2]))
            task = goal_in(prompt)
            started = t.RunStarted(goal=task and prompts.goal_in(task, first=False))
            self.steps += [("run_started", started, self.time), (t.USER_TURN, t.Signal(), self.time)]
            self._say("user_message_sent", prompt)
        else:
            self.user(prompt)
        self.ended, self._has_turn, self._is_in_doubt = t.RunEnded(), True, False

    def answered(self) -> bool | None:
        """The outcome of a turn that ends with the agent's answer. After a failure, it may have given up."""
        return None if self._is_in_doubt else True

    def agent(self, text: str) -> None:
        self._say("agent_message_sent", text)

    def ask(self, key: Hashable, tool: str, arguments: object, wording: tuple[str, ...] = ()) -> None:
        """Hold a request until the result with the same key comes. Results of one key come in order.

        `wording` names the arguments that a model words anew each time, which would hide an identical call.
        """
        kept = {name: value for name, value in arguments_of(arguments).items() if name not in wording}
        self._asked.setdefault(key, deque()).append(Request(tool, kept, self.time))
        self._is_in_doubt = True

    def asked(self, key: Hashable) -> Request | None:
        """The request that a result with this key would answer."""
        return self._asked[key][0] if key in self._asked else None

    def first_key(self, tool: str) -> Hashable:
        """The key of the oldest request to this tool, among the first few that wait."""
        waiting = itertools.islice(self._asked.items(), _FEW)
        return next((key for key, requests in waiting if requests[0].tool == tool), tool)

    def take(self, key: Hashable) -> Request | None:
        """As `asked`, and the request no longer waits."""
        request = self._asked[key].popleft() if key in self._asked else None
        if not self._asked.get(key, True):
            del self._asked[key]
        return request

    def answer(
        self, key: Hashable, output: object, failed: bool | None = None, code: int | None = None
    ) -> None:
        if request := self.take(key):
            self.call(request, output, failed, code)
        else:
            self.tally.left_out[NO_REQUEST] += 1

    def call(
        self, request: Request, output: object, failed: bool | None = None, code: int | None = None
    ) -> t.ToolCall:
        """Add a call. Its exit code decides its outcome; or else `failed` does; or else the output."""
        call = tool_call(request.tool, request.arguments, output, failed if code is None else code != 0)
        if code:
            call.code = str(code)
        if request.time and self.time and self.time > request.time:
            call.duration_ms = (self.time - request.time) / MILLISECOND
        if request.tool in _EDITORS:
            call.read_only = request.arguments.get("command") == "view"
        if request.tool.startswith("mcp__"):
            call.dependency = request.tool.split("__")[1]
        self.steps.append(("tool_call", call, self.time))
        self._is_in_doubt = not call.ok
        return call

    def drop(self, key: Hashable, reason: str) -> None:
        """Leave out a request that will have no outcome."""
        self.take(key)
        self.leave_out(reason)

    def leave_out(self, reason: str) -> None:
        self.tally.left_out[reason] += 1
        self._is_in_doubt = True

    def pass_over(self, *kinds: object) -> None:
        """Take note of a part that was not read, by its type or its fields, if one of them names a call."""
        if kind := next((kind for kind in kinds if isinstance(kind, str) and _is_call(kind)), None):
            self.tally.misunderstand(kind)

    def list_tools(self, definitions: object) -> None:
        """Take the names from definitions of tools, as any of the model APIs writes them."""
        if isinstance(definitions, dict):
            definitions = list(definitions)
        for each in definitions if isinstance(definitions, list) else ():
            fields = object_at(each)
            grouped = fields.get("functionDeclarations") or fields.get("function_declarations")
            for tool in objects_in(grouped or fields.get("tools")) or [each]:
                if name := _name_of(tool).strip():
                    self.started.tools.append(name)

    def events(self) -> list[t.Event]:
        """The run's events, whose ids stay the same as its log grows. It has none if it has no step."""
        if unanswered := sum(map(len, self._asked.values())):
            self.tally.left_out[NO_RESULT] += unanswered
        if not self.steps:
            return []
        subject = identifier(f"run/{self.name or stable_id(self.steps)}")
        scope = identifier(self.scope) if self.scope else None
        start = ("run_started", self.started, self.steps[0][2])
        end = ("run_ended", self.ended, self.steps[-1][2])
        return [
            t.Event(
                kind,
                subject,
                payload,
                id=stable_id(subject, number, payload),
                source=self._source,
                timestamp=time,
                scope=scope,
            )
            for number, (kind, payload, time) in enumerate([start, *self.steps, end])
        ]

    def _say(self, kind: str, text: str) -> None:
        if text := text.strip():
            self.steps.append((kind, t.Signal(to_json({"text": text})), self.time))


def succeeded(*places: dict[str, Any]) -> bool | None:
    """A run's outcome, as a benchmark's harness or a logger has written it beside the log."""
    for fields in places:
        for name in ("ok", "success", "resolved", "reward"):
            value = fields.get(name)
            if isinstance(value, int) or (isinstance(value, float) and not math.isnan(value)):
                return value >= 1
    return None


def _is_call(kind: str) -> bool:
    return bool(_CALL_WORDS.search(kind[-60:]))


def _name_of(tool: object) -> str:
    """A tool that the provider runs, such as `web_search`, has only a type."""
    if isinstance(tool, str):
        return tool
    names = (text_at(tool, holder, "name") for holder in ("function", "custom", "toolSpec"))
    return next(filter(None, names), "") or text_at(tool, "name") or text_at(tool, "type")
