"""The lines of Claude Code's session logs, and of its `--output-format stream-json`."""

from typing import Any

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event
from contextloop._sources.claude_code import background
from contextloop._sources.claude_code.conversation import Conversation, Use
from contextloop._sources.claude_code.disk import repository_scope
from contextloop._sources.claude_code.steps import SOURCE, subject_of
from contextloop._sources.foreign import object_at, objects_in, shaped, stable_id, text_at, time_at
from contextloop._sources.outcome import text_of
from contextloop._sources.projects import project_of
from contextloop._sources.tally import COPIED, Tally

_LOG_TYPES = ("user", "assistant", "system", "result")
_ENDS_A_TURN = ("turn_duration", "stop_hook_summary")


class _Message(msgspec.Struct):
    content: str | list[dict[str, Any]] | None = None
    stop_reason: str | None = None


class _Line(msgspec.Struct, rename="camel"):
    """A session log names its fields in camel case, and `stream-json` in snake case."""

    type: str
    subtype: str | None = None
    session_id: str | None = None
    stream_session: str | None = msgspec.field(name="session_id", default=None)
    agent_id: str | None = None
    stream_agent: str | None = msgspec.field(name="agent_id", default=None)
    caller: str | None = msgspec.field(name="parent_tool_use_id", default=None)
    is_sidechain: bool | None = None
    uuid: str | None = None
    prompt_id: str | None = None
    turn_prompt_id: str | None = None
    request_session_id: str | None = None
    forked_from: Any = None
    cwd: str | None = None
    timestamp: Any = None
    written_at: Any = msgspec.field(name="written_at", default=None)
    is_meta: bool | None = None
    is_synthetic: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    is_error: bool | None = msgspec.field(name="is_error", default=None)

    @property
    def agent(self) -> str | None:
        return (
            self.agent_id or self.stream_agent or self.caller or ("sidechain" if self.is_sidechain else None)
        )


class _Use(msgspec.Struct):
    id: str
    name: str
    input: dict[str, Any] = {}


class _Result(msgspec.Struct):
    tool_use_id: str
    content: Any = None
    is_error: bool | None = None


class SessionLog:
    """Reads lines in order. Call `finish` after the last."""

    def __init__(self, tally: Tally | None = None) -> None:
        self._tally = tally or Tally()
        self._recognised = False
        self._session: _Session | None = None

    def claims(self, line: dict[str, Any]) -> bool:
        """Whether this is a line of a log. Releases add kinds of line, so after one, all are."""
        if "type" not in line or "payload" in line:
            return False
        marked = any(name in line for name in ("sessionId", "leafUuid", "isSnapshotUpdate"))
        self._recognised |= marked or ("session_id" in line and line["type"] in _LOG_TYPES)
        return self._recognised

    def read(self, value: dict[str, Any]) -> list[Event]:
        """The events that are due after this line. Raises `InvalidEvent`."""
        if value["type"] == "progress":
            value = _reported(value)
        is_queued = (
            value.get("type") == "attachment" and text_at(value, "attachment", "type") == "queued_command"
        )
        if value.get("type") not in _LOG_TYPES and not is_queued:
            return []
        line = shaped(value, _Line)
        id_ = line.session_id or line.stream_session or (self._session.id if self._session else None)
        if id_ is None:
            raise InvalidEvent("is required", "sessionId")
        session = self._session if self._session and self._session.id == id_ else _Session(id_, self._tally)
        session.read(line, value)
        earlier = [] if session is self._session else self.finish()
        self._session = session
        return [*earlier, *session.due()]

    def finish(self) -> list[Event]:
        """The end of the last session, and the runs of its sub-agents."""
        session, self._session = self._session, None
        return session.finish() if session else []


class _Session:
    """The events of a sub-agent that reports among its caller's lines wait, so that each run comes whole."""

    def __init__(self, id_: str, tally: Tally) -> None:
        self.id = id_
        self._left_out = tally.left_out
        self._scope: str | None = None
        self._tools: list[str] = []
        self._conversations: dict[str | None, Conversation] = {}
        self._callers: dict[str | None, str] = {}
        self._may_be_copy, self._in_copy = True, False

    def read(self, line: _Line, value: dict[str, Any]) -> None:
        time = time_at(line.timestamp or line.written_at, "timestamp")
        if self._scope is None and line.cwd:
            self._scope = repository_scope(project_of(line.cwd))
        if line.subtype == "init" and isinstance(tools := value.get("tools"), list):
            # The list has the old name of the tool that starts a sub-agent.
            self._tools[:] = [*map(str, tools), *(["Agent"] if "Task" in tools else [])]
        message = _message_in(line, value)
        uses, results = _blocks_in(message)
        if self._is_copy(line, bool(results)):
            self._left_out.update([COPIED] * len(uses))
            return
        conversation = self._conversation(line)
        conversation.time = time or conversation.time
        text = text_of(message.content).strip()
        if text and not (line.is_meta or line.is_synthetic or line.is_compact_summary):
            self._take_text(conversation, line, message, text, stable_id(line.uuid, time, text))
        elif background.is_notification(text):
            conversation.noticed(background.notices_in(text))
        for use in uses:
            conversation.asked(Use(use.id, use.name, use.input, time))
        response = value.get("toolUseResult", value.get("tool_use_result")) if len(results) == 1 else None
        for result in results:
            refused = _is_refused(value, result.tool_use_id)
            output, failed = text_of(result.content), bool(result.is_error)
            conversation.returned(result.tool_use_id, output, response, failed=failed, refused=refused)
        if line.subtype == "task_notification":
            conversation.noticed([background.notice_of(value)])
        elif line.type == "result" and (line.is_error or (line.subtype or "").startswith("error")):
            conversation.end(False)
        elif line.type == "result" or line.subtype in _ENDS_A_TURN:
            conversation.stopped()

    def due(self) -> list[Event]:
        first = next(iter(self._conversations.values()), None)
        return self._events(first) if first else []

    def finish(self) -> list[Event]:
        conversations = self._conversations
        delegated = {use: ok for each in conversations.values() for use, ok in each.delegated.items()}
        for agent, conversation in conversations.items():
            conversation.finish(delegated.get(self._callers.get(agent, "")))
        return [event for conversation in conversations.values() for event in self._events(conversation)]

    def _conversation(self, line: _Line) -> Conversation:
        if (agent := line.agent) not in self._conversations:
            tools = () if agent else self._tools
            self._conversations[agent] = Conversation(subject_of(self.id, agent), self._left_out, tools)
        if line.caller:
            self._callers[agent] = line.caller
        return self._conversations[agent]

    @staticmethod
    def _take_text(conversation: Conversation, line: _Line, message: _Message, text: str, id_: str) -> None:
        if line.type != "assistant":
            # A sub-agent's turn goes by its prompt, which is all that a hook knows of it.
            turn = text if line.agent else line.prompt_id or id_
            conversation.prompted(text, turn, id_, midway=line.type == "attachment")
        elif line.is_api_error_message:
            conversation.end(None)
        else:
            conversation.said(text, id_, may_be_last=message.stop_reason in (None, "end_turn"))

    def _is_copy(self, line: _Line, has_results: bool) -> bool:
        """A forked session's log opens with its parent's lines, of which only some say whose they were."""
        if self._may_be_copy and line.type == "assistant":
            self._may_be_copy = self._in_copy = bool(line.forked_from) or line.request_session_id not in (
                None,
                self.id,
            )
        elif self._may_be_copy and line.type == "user" and not has_results:
            self._in_copy = bool(line.forked_from) or line.turn_prompt_id not in (None, line.prompt_id)
        return self._in_copy

    def _events(self, conversation: Conversation) -> list[Event]:
        taken, conversation.steps = conversation.steps, []
        subject, scope = conversation.subject, self._scope
        return [
            Event(step.type, subject, step.payload, id=step.id, source=SOURCE, timestamp=time, scope=scope)
            for step, time in taken
        ]


def _reported(progress: dict[str, Any]) -> dict[str, Any]:
    """The line of a sub-agent that a `progress` line holds, or an empty one if it reports something else."""
    inner = object_at(progress, "data", "message")
    if inner.get("type") not in ("user", "assistant"):
        return {}
    return {
        **{name: progress.get(name) for name in ("sessionId", "cwd", "timestamp", "forkedFrom")},
        **inner,
        "agentId": text_at(progress, "data", "agentId") or None,
        "parent_tool_use_id": progress.get("parentToolUseID"),
        "isSidechain": True,
    }


def _message_in(line: _Line, value: dict[str, Any]) -> _Message:
    if line.type == "attachment":
        return _Message(text_of(value["attachment"].get("prompt")))
    if line.type not in ("user", "assistant"):
        return _Message()
    message = shaped(value.get("message") or {}, _Message, "message")
    if message.content is None:
        raise InvalidEvent(f"is required of a line of type {line.type}", "message.content")
    return message


def _blocks_in(message: _Message) -> tuple[list[_Use], list[_Result]]:
    uses, results = [], []
    for index, block in enumerate(message.content if isinstance(message.content, list) else ()):
        field = f"message.content[{index}]"
        if "type" not in block:
            raise InvalidEvent("is required", f"{field}.type")
        if block["type"] == "tool_use":
            uses.append(shaped(block, _Use, field))
        elif block["type"] == "tool_result":
            results.append(shaped(block, _Result, field))
    return uses, results


def _is_refused(line: dict[str, Any], use_id: str) -> bool:
    notes = [note for note in objects_in(line.get("tool_result_meta")) if note.get("id") == use_id]
    decisions = [text_at(note, "permission_decision", "decision") for note in notes]
    return bool(line.get("toolDenialKind")) or "reject" in decisions
