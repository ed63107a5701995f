"""The replies to Claude Code's hooks, whether they come by the SDK, the command or the gateway.

Claude Code keeps whatever a hook adds in its transcript. So a reply holds only what the session cannot know
by itself and has not been told, and most replies are empty.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from contextloop._client import impact_events
from contextloop._client.client import Client, check_budget
from contextloop._client.reading import BUDGET
from contextloop._client.run import Blocked, GuardMode, check_guard, check_share
from contextloop._errors import InvalidEvent, InvalidSetting
from contextloop._events.text import to_json
from contextloop._events.types import USER_TURN, Event, RunStarted, Share, Signal, ToolCall
from contextloop._events.validation import Validator
from contextloop._memory.context.line import escape
from contextloop._memory.context.tokens import estimate
from contextloop._memory.episodic.arms import arm_of
from contextloop._memory.keys import digest
from contextloop._memory.receipts import Receipt
from contextloop._sources.claude_code import SOURCE, Hook, disk, from_hook, steps
from contextloop._sources.claude_code.memo import Memo, memo_subject
from contextloop._sources.foreign import stable_id
from contextloop.integrations._session import PREAMBLE, refusal

_OPENINGS = ("UserPromptSubmit", "SubagentStart")
_AFTER_CALLS = ("PostToolUseFailure", "PostToolBatch")
_NO_NEWS = re.compile(r"(?:MESSAGE|EVENT) [\d :-]+ (?:user|agent)_message_sent(?::|$)|\(")
_TROUBLE = ("DOWN ", "DEGRADED ")
_REMEDIES = ("FIX ", "RULE ")
_TALLIES = ("FLEET ", *_TROUBLE)
_NUMBER = re.compile(r"\d+")
_OWN_LINES_TOKENS = 1_000
"""The session's own lines are dropped after rendering, so they get this much on top of the budget."""
_MOST_TOLD = 200


@dataclass(frozen=True)
class HookOptions:
    """`is_local` says that the session runs on this machine, so that its paths may be looked at.

    A hook that may be answered twice is given an `id`, so that its events count once.
    With a `goal`, which is empty for none, nothing of the user's prompts is recorded.
    """

    guard: GuardMode = "warn"
    budget: int = BUDGET
    share: Share | None = None
    scope: str | None = None
    about: Sequence[str] = ()
    is_local: bool = False
    holdout: float = 0.0
    id: str | None = None
    goal: str | None = None

    def __post_init__(self) -> None:
        check_guard(self.guard)
        check_budget(self.budget)
        impact_events.check_holdout(self.holdout)
        if self.share is not None:
            check_share(self.share)
        try:
            Validator().validate(
                Event(USER_TURN, "run/any", Signal(), about=list(self.about), scope=self.scope)
            )
        except InvalidEvent as error:
            raise InvalidSetting(str(error)) from None


def reads_context(hook: Hook) -> bool:
    return hook.needs_memory or hook.hook_event_name in ("PreToolUse", *_OPENINGS, *_AFTER_CALLS)


def is_idle(hook: Hook, guard: GuardMode) -> bool:
    """Whether the hook has nothing to record and nothing to ask."""
    if hook.hook_event_name == "PreToolUse":
        return guard == "off"
    return not hook.needs_memory and not from_hook(hook)


def subjects_read(hook: Hook, options: HookOptions) -> list[str]:
    return [hook.subject, memo_subject(hook.subject), *options.about]


def answer(client: Client, hook: Hook, options: HookOptions) -> dict[str, Any]:
    """Record what the hook reports, and return its output.

    It never says `allow`, which would grant a permission on the user's behalf.
    """
    output = {} if is_idle(hook, options.guard) else _Exchange(client, hook, options).output()
    return {"hookSpecificOutput": {"hookEventName": hook.hook_event_name, **output}} if output else {}


class _Exchange:
    def __init__(self, client: Client, hook: Hook, options: HookOptions) -> None:
        self._client, self._hook, self._options = client, hook, options
        self._scope = options.scope or (
            disk.repository_scope(hook.project) if options.is_local else hook.scope
        )

    def output(self) -> dict[str, str]:
        hook, transport = self._hook, self._client._transport
        if hook.hook_event_name == "PreToolUse":
            return self._judge()
        snapshot = transport.snapshot(hook.subject) if hook.needs_memory else None
        memo = Memo(
            hook.subject, transport.snapshot(memo_subject(hook.subject)) if reads_context(hook) else None
        )
        events = from_hook(hook, snapshot, memo, disk.with_output if self._options.is_local else None)
        for event in events:
            self._send(event)
        if any(isinstance(event.payload, ToolCall) and not event.payload.ok for event in events):
            return self._after_failure(memo) if reads_context(hook) else {}
        return self._at_opening(memo) if hook.hook_event_name in _OPENINGS else {}

    def _send(self, event: Event) -> None:
        event.scope, event.about, event.share = self._scope, list(self._options.about), self._options.share
        if event.subject == memo_subject(self._hook.subject):
            event.scope, event.about = None, []
        if self._options.holdout and isinstance(event.payload, RunStarted):
            event.payload.holdout = self._options.holdout
        if self._options.goal is not None:
            self._leave_out_prompt(event, self._options.goal)
        self._emit(event)

    def _leave_out_prompt(self, event: Event, goal: str) -> None:
        """The message itself stays, with no text, since it marks where a turn began."""
        if isinstance(event.payload, RunStarted):
            is_session = event.subject == steps.subject_of(self._hook.session_id, None)
            event.payload.goal = goal if goal and is_session else None
        elif event.type == steps.USER_MESSAGE:
            event.payload = Signal()

    def _report(self, event: Event) -> None:
        """Send an event that concerns the session alone, and not the subjects that it is about."""
        event.scope, event.share, event.source = self._scope, self._options.share, SOURCE
        self._emit(event)

    def _emit(self, event: Event) -> None:
        if self._options.id and not event.id:
            event.id = stable_id(self._options.id, event.type, event.payload)
        self._client._send_or_drop(event)

    def _judge(self) -> dict[str, str]:
        hook, tool = self._hook, self._hook.tool_name or ""
        verdict = self._client._check(hook.subject, tool, hook.arguments, hook.dependency, self._scope)
        enforced = verdict._stops(self._options.guard)
        if verdict.action != "allow":
            validator = self._client._validator
            self._report(
                impact_events.ruling(validator, hook.subject, tool, hook.arguments, verdict, enforced)
            )
        if enforced:
            call = ToolCall(tool, False, to_json(hook.arguments), error=verdict.reason, blocked=True)
            call.dependency = hook.dependency
            self._send(Event("tool_call", hook.subject, call, source=SOURCE))
            return {"permissionDecision": "deny", "permissionDecisionReason": refusal(Blocked(verdict))}
        return self._tell([] if verdict.action == "allow" else [f"WARNING {escape(verdict.reason or '')}"])

    def _at_opening(self, memo: Memo) -> dict[str, str]:
        """The news. The memo forgets a line that has gone, so that it is told again if it comes back."""
        if (lines := self._lines(news_only=True)) is None:
            return {}
        marks = {line: _mark(line) for line in lines if not _NO_NEWS.match(line)}
        told = memo.told()
        news = self._within_budget([line for line, mark in marks.items() if mark not in told])
        self._remember(memo, [mark for line, mark in marks.items() if mark in told or line in news])
        return self._tell(news)

    def _after_failure(self, memo: Memo) -> dict[str, str]:
        """A remedy that came with the prompt is worth one reminder when its error is met."""
        told = memo.told()
        lines = _about_last_failure(self._lines(news_only=False) or [])
        news = self._within_budget([line for line in lines if _mark(line, "failure") not in told])
        self._remember(memo, [*told, *(_mark(line, *when) for line in news for when in ((), ("failure",)))])
        return self._tell(news)

    def _lines(self, *, news_only: bool) -> list[str] | None:
        """The context without its heading; None if it is out of date, as the transcript would keep it."""
        budget = self._options.budget + _OWN_LINES_TOKENS
        context = self._client._read(self._hook.subject, budget, news_only=news_only).context
        return context.text.split("\n")[1:] if context.status == "fresh" else None

    def _within_budget(self, lines: list[str]) -> list[str]:
        kept, room = [], self._options.budget
        for line in lines:
            if (cost := estimate(line) + 1) <= room:
                kept.append(line)
                room -= cost
        return kept

    def _remember(self, memo: Memo, marks: list[str]) -> None:
        if set(marks) != set(memo.told()):
            self._send(memo.set_told(list(dict.fromkeys(marks))[-_MOST_TOLD:]))

    def _tell(self, lines: list[str]) -> dict[str, str]:
        if not lines:
            return {}
        client, text = self._client, "\n".join([PREAMBLE, *lines])
        if arm_of(client._transport.snapshot(self._hook.subject)):
            self._report(impact_events.tokens_told(self._hook.subject, estimate(text)))
        if client._receipts:
            receipt = Receipt(
                client._new_id(), self._hook.subject, client._next_time(), text, estimate(text), "fresh", {}
            )
            client._transport.send_receipt(receipt)
        return {"additionalContext": text}


def _about_last_failure(lines: list[str]) -> list[str]:
    """What has fixed the error, and which tools are in trouble. The session has the error itself."""
    last = max((index for index, line in enumerate(lines) if line.startswith("FAILED ")), default=len(lines))
    remedies = list(takewhile(lambda line: line.startswith(_REMEDIES), lines[last + 1 :]))
    return [*remedies, *(line for line in lines if line.startswith(_TROUBLE))]


def _mark(line: str, *when: str) -> str:
    """A line's digest. The fleet's counts and times move all the time, and that is no news."""
    return digest(_NUMBER.sub("", line) if line.startswith(_TALLIES) else line, *when).hex()[:8]
