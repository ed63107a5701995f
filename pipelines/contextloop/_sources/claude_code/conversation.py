"""The turns of one agent in a log, whether that is the session's own or a sub-agent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from contextloop._events import types as t
from contextloop._record import MILLISECOND, Time
from contextloop._sources.claude_code import background, calls, prompts, steps
from contextloop._sources.claude_code.background import Notice
from contextloop._sources.claude_code.steps import Step
from contextloop._sources.foreign import stable_id
from contextloop._sources.tally import NEVER_RAN, NO_REQUEST, NO_RESULT, STILL_RUNNING


class Use(NamedTuple):
    """A call that has been asked for."""

    id: str
    tool: str
    arguments: dict[str, Any]
    time: Time | None


class Conversation:
    """The reader sets `time` as it goes, and takes each step from `steps` with the time that it had."""

    def __init__(self, subject: str, left_out: Counter[str], tools: Sequence[str] = ()) -> None:
        self.subject = subject
        self.time: Time | None = None
        self.steps: list[tuple[Step, Time | None]] = []
        self.delegated: dict[str, bool] = {}
        """Whether each call to a sub-agent went well, by the call's id."""
        self._left_out, self._tools = left_out, tools
        self._asked: dict[str, Use] = {}
        self._running: dict[str, Use] = {}
        self._task_of: dict[str | None, str] = {}
        self._awaited: set[str] = set()
        self._turn: str | None = None
        self._last_step_time: Time | None = None
        self._has_begun = self._is_open = self._was_prompted = False
        self._has_answered = self._last_failed = False

    def prompted(self, text: str, turn: str, id_: str, *, midway: bool = False) -> None:
        """Take a message in the user's place. One that comes `midway` leaves the turn open."""
        if background.is_notification(text):
            self.noticed(background.notices_in(text), None if midway else turn)
        elif prompts.is_interruption(text):
            self.end(None)
        elif prompt := prompts.typed(text):
            if not midway:
                self.end(self._outcome() if self._has_answered else None)
                self._turn = turn
            start = steps.started(
                self.subject, turn, prompt, prompts.goal_in(prompt, first=not self._was_prompted)
            )
            self._has_begun = self._is_open = self._was_prompted = True
            self._has_answered = False
            self._awaited.clear()
            self._add(start, Step(t.USER_TURN, t.Signal(), stable_id(id_, "turn")))
            self._add(steps.said(steps.USER_MESSAGE, prompt, id_))

    def said(self, text: str, id_: str, *, may_be_last: bool) -> None:
        self._open(id_)
        self._has_answered = may_be_last
        self._add(steps.said(steps.AGENT_MESSAGE, text, id_))

    def asked(self, use: Use) -> None:
        self._open(use.id)
        self._has_answered = False
        self._asked[use.id] = use

    def returned(self, use_id: str, output: str, response: object, *, failed: bool, refused: bool) -> None:
        """Take a call's result. `response` is the structured form that some logs keep beside its text."""
        if (use := self._asked.pop(use_id, None)) is None:
            self._left_out[NO_REQUEST] += 1
        elif failed and (refused or calls.never_ran(output)):
            self._left_out[NEVER_RAN] += 1
            self._last_failed = True
        elif not failed and (task := background.launched_task(use.tool, response, output)):
            self._running[task], self._task_of[use.id] = use, task
            self._awaited.add(task)
        else:
            self._called(use, calls.call_of(use.tool, use.arguments, output, failed))
            self.noticed(background.polled(use.tool, output))

    def noticed(self, notices: Iterable[Notice], turn: str | None = None) -> None:
        """Give background calls their outcomes. `turn` is the turn that the notices begin, if they do."""
        if turn is not None:
            self._open(turn)
            self._turn, self._has_answered = turn, False
        for notice in notices:
            task = self._task_of.get(notice.use_id, notice.task)
            if not notice.is_final or (use := self._running.pop(task, None)) is None:
                continue
            self._task_of.pop(use.id, None)
            self._awaited.discard(task)
            if call := notice.call(use.tool, use.arguments):
                self._called(use, call)
            else:
                self._left_out[STILL_RUNNING] += 1

    def stopped(self) -> None:
        """The agent has finished its turn, unless it waits for a task that it launched in it."""
        if not self._awaited:
            self.end(self._outcome())

    def end(self, ok: bool | None) -> None:
        if self._is_open:
            self._is_open = False
            self.steps.append((steps.ended(self.subject, self._turn, ok), self._last_step_time))

    def finish(self, went_well: bool | None = None) -> None:
        """The log has no more lines. `went_well` is what a sub-agent's caller was told."""
        if went_well is False:
            self.end(False)
        elif went_well or self._has_answered:
            self.stopped()
        # The turn may go on in a longer copy of the log, and its true end must not be taken for a repeat.
        self._turn = f"{self._turn} cut short"
        self.end(None)
        self._left_out.update(
            Counter({NO_RESULT: len(self._asked), STILL_RUNNING: len(self._running)}) + Counter()
        )

    def _outcome(self) -> bool | None:
        """An agent that stops on a failure may have given up."""
        return None if self._last_failed or self._awaited else True

    def _open(self, turn: str) -> None:
        """Work with no prompt before it, as in headless output, starts a turn too."""
        if not self._is_open:
            first = steps.opened(self.subject, self._tools)
            self._add(steps.started(self.subject, turn, "", None) if self._has_begun else first)
            self._turn, self._has_begun, self._is_open = turn, True, True

    def _called(self, use: Use, call: t.ToolCall) -> None:
        call.duration_ms = max(0, self.time - use.time) / MILLISECOND if self.time and use.time else None
        self._last_failed = not call.ok
        if use.tool in background.AGENT_TOOLS:
            self.delegated[use.id] = call.ok
        self._add(steps.called(call, use.id))

    def _add(self, *new: Step) -> None:
        self._last_step_time = self.time
        self.steps += [(step, self.time) for step in new]
