"""Whether a call should be made.

Of what is learned, three things block: repeating a call when nothing has changed, calling what is down, and
calling what has asked for a wait. All lapse by themselves. Whatever else is known against a call is a
warning.
"""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec.structs import replace

from contextloop._advice import ruts
from contextloop._advice.backoff import find_wait
from contextloop._advice.outages import find_outage
from contextloop._events.redaction import REDACTED
from contextloop._events.types import ToolCall
from contextloop._memory import calls, keys
from contextloop._memory.calls import cures
from contextloop._memory.calls.call import Call, read_call
from contextloop._memory.calls.templates import terse
from contextloop._memory.context.line import escape
from contextloop._memory.episodic.arms import is_held_out
from contextloop._memory.episodic.ownership import audience
from contextloop._memory.episodic.records import Failure, Snapshot
from contextloop._memory.lessons import deeds
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.procedural import errors, fix_advice, rules, written
from contextloop._memory.procedural.fix_advice import Trouble
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic import suspects
from contextloop._memory.semantic.records import Suspect, Suspects
from contextloop._memory.view import View
from contextloop._record import DAY, MINUTE, SECOND

BLOCK_LASTS = 5 * MINUTE
"""The world changes unseen, so after this long a repeat is only warned of."""
WARNING_LASTS = DAY
LIKELY = 0.75
"""The chance of failure from which other runs' failures are worth a warning."""
PATIENCE = 3
"""How often one call may be throttled or find its tool unavailable before a repeat is warned of."""

Action = Literal["allow", "warn", "block"]
Ground = Literal[
    "written",
    "repeat",
    "outage",
    "back-off",
    "same error",
    "same result",
    "same subject",
    "failing call",
    "failing name",
]


@dataclass(frozen=True, slots=True)
class Verdict:
    """The guard's answer. `retry_after` is in seconds, where waiting would lift a block."""

    action: Action
    reason: str | None = None
    playbook: Playbook | None = None
    retry_after: float | None = None
    rule: str | None = field(default=None, compare=False)
    """The name of the guard's rule that decided, such as `repeat`."""

    def _stops(self, mode: str) -> bool:
        """Whether this mode of the guard stops the call. A written block holds under `warn` too."""
        return self.action == "block" and (mode == "enforce" or (mode == "warn" and self.rule == "written"))


_ALLOW = Verdict("allow")


class Proposed(NamedTuple):
    """A call to judge, as a transport takes it. `arguments` is validated JSON text."""

    tool: str
    arguments: str
    dependency: str | None = None
    scope: str | None = None

    def check(self, view: View, subject: str, now: int, stale: bool) -> Verdict:
        return check(
            view,
            subject,
            self.tool,
            self.arguments,
            now,
            stale=stale,
            dependency=self.dependency,
            scope=self.scope,
        )


def check(
    view: View,
    subject: str,
    tool: str,
    arguments: str,
    now: int,
    *,
    stale: bool = False,
    dependency: str | None = None,
    scope: str | None = None,
) -> Verdict:
    """Judge a call that `subject` is about to make. `arguments` is validated JSON text.

    With `stale`, only what the subject itself has done counts against the call. `scope` stands in for the
    subject's, if that has none.
    """
    rule, verdict = judge(
        view, subject, tool, arguments, now, stale=stale, dependency=dependency, scope=scope
    )
    return verdict if verdict.action == "allow" else dataclasses.replace(verdict, rule=rule)


def judge(
    view: View,
    subject: str,
    tool: str,
    arguments: str,
    now: int,
    *,
    stale: bool = False,
    dependency: str | None = None,
    scope: str | None = None,
) -> tuple[Ground | None, Verdict]:
    """The rule that decides `check`, and its verdict. Only a learned block outranks a written warning."""
    snapshot = view.snapshot(subject) or Snapshot(subject)
    if scope and not snapshot.scope:
        snapshot = replace(snapshot, scope=scope)
    ruling = written.rule_on(view, snapshot, tool, arguments, now)
    if ruling and ruling.action == "block":
        return "written", Verdict(*ruling)
    rule, verdict = _judge_learned(view, snapshot, tool, arguments, now, stale, dependency)
    if ruling and verdict.action != "block":
        reasons = [ruling.reason, *filter(None, [verdict.reason])]
        return "written", Verdict("warn", "; ".join(reasons), ruling.playbook)
    if ruling:
        verdict = dataclasses.replace(verdict, reason=f"{ruling.reason}; {verdict.reason}")
    if verdict.playbook:
        reader = Reader(view, snapshot, now)
        verdict = dataclasses.replace(verdict, playbook=reader.as_told(reader.screened(verdict.playbook)))
    return rule, verdict


def _judge_learned(
    view: View, snapshot: Snapshot, tool: str, arguments: str, now: int, stale: bool, dependency: str | None
) -> tuple[Ground | None, Verdict]:
    if is_held_out(snapshot):
        return None, _ALLOW
    read = read_call(ToolCall(tool, True, arguments))
    call = _Proposal(view, snapshot, tool, read.operation, arguments, read.fingerprint, read.names, now, read)
    failure = call.failure_in(snapshot)
    own = failure if failure is not None and failure.origin is None else None
    if own and own.owner and snapshot.contested:
        own = replace(own, error=terse(own.template))  # It may be the other owner who asks.
    repeat = _judge_repeat(call, own) if own else None
    if repeat and repeat.action == "block":
        return "repeat", repeat
    wait = _judge_wait(call, dependency, stale)
    if wait and wait.action == "block":
        return "back-off", wait
    if not stale and (outage := _judge_outage(call, dependency)):
        return "outage", outage
    if wait:
        return "back-off", wait
    if repeat:
        return "repeat", repeat
    if own is None and not snapshot.contested and (rut := _judge_ruts(call)):
        return rut
    if stale:
        return None, _ALLOW
    if own is None and (neighbour := _judge_neighbours(call)):
        return "same subject", neighbour
    return _judge_suspects(call, again=own is not None) or (None, _ALLOW)


@dataclass(slots=True)
class _Proposal:
    """A call that has not been made yet, and where to look up what is known of it."""

    view: View
    snapshot: Snapshot
    tool: str
    operation: str
    arguments: str
    fingerprint: bytes
    names: bytes
    now: int
    read: Call

    def failure_in(self, snapshot: Snapshot) -> Failure | None:
        for failure in snapshot.failures:
            if failure.fingerprint == self.fingerprint and failure.time > self.now - WARNING_LASTS:
                return failure
        return None

    def related_snapshots(self) -> Iterator[Snapshot]:
        """The subjects that the run writes or reads."""
        run = self.snapshot.run
        for subject in (*run.about, *run.reads) if run else ():
            if snapshot := self.view.snapshot(subject):
                yield snapshot

    def changed_around(self, since: int) -> bool:
        return any(_changed_after(each, since) for each in self.related_snapshots())

    def suspects(self) -> Suspects | None:
        record = self.view.semantic(keys.suspects_key(self.operation, self.snapshot.scope))
        return record.stats if record is not None and isinstance(record.stats, Suspects) else None

    def learned(self, error_class: str, earlier: str | None = None) -> Playbook | None:
        return errors.find(self.view, error_class, self.snapshot.scope, earlier)

    def trouble(self, error_class: str, template: str, line: str) -> Trouble:
        """The failure that this call is expected to meet."""
        call = deeds.kept(read_call(ToolCall(self.tool, True, self.arguments)))
        return Trouble(self.tool, self.operation, error_class, template, line, call)

    def verdict(
        self,
        action: Action,
        reason: str,
        trouble: Trouble | None,
        error: str,
        retry_after: float | None = None,
    ) -> Verdict:
        """Add to the reason what people wrote of the error, and what has fixed it."""
        playbook = self.learned(trouble.error_class, trouble.earlier_class) if trouble else None
        learned = trouble and fix_advice.for_trouble(Reader(self.view, self.snapshot, self.now), trouble)
        advice = [fix_advice.fixed_by(learned)] if learned else []
        if found := next(rules.matching(self.view, "error", self.tool, self.snapshot.scope, error), None):
            row, rule = found
            advice.insert(0, f"advice: {rules.describe_rule(rule)}")
            playbook = playbook if playbook and errors.best_fix(playbook) else row
        return Verdict(action, escape("; ".join([reason, *advice])), playbook, retry_after)


def _judge_repeat(call: _Proposal, failure: Failure) -> Verdict | None:
    """None if something has changed since the failure, which leaves the call to the other rules."""
    if failure.changed_since or call.changed_around(failure.time):
        return None
    if (stats := call.suspects()) and suspects.has_worked(stats, call.fingerprint, failure.time):
        return None
    times = f" {failure.count} times" if failure.count > 1 else ""
    failed = f'this {call.tool} call failed{times} with "{failure.error}"'
    why = Trouble.of(failure), failure.error
    if failure.error_kind in ("unavailable", "throttled"):
        return call.verdict("warn", f"{failed}; wait longer", *why) if failure.count >= PATIENCE else _ALLOW
    playbook = call.learned(failure.error_class, failure.earlier_class)
    if (
        _will_pass(failure)
        or cures.sleeps(call.read.arguments)
        or (playbook and errors.retries_work(playbook))
    ):
        return Verdict("allow", playbook=playbook)
    if REDACTED in call.arguments:
        return call.verdict("warn", f"{failed}, and only a secret in it can have changed", *why)
    if not call.read.arguments and calls.blames_input(failure.error):
        return call.verdict("warn", f"{failed}, and its arguments were not recorded", *why)
    left = failure.time + BLOCK_LASTS - call.now
    if left <= 0 or calls.is_garbled(failure.error):
        return call.verdict("warn", f"{failed}, and no change has been seen since", *why)
    return call.verdict("block", f"{failed}, and nothing has changed since", *why, _seconds(left))


def _changed_after(snapshot: Snapshot, time: int) -> bool:
    actions = [action for action in snapshot.actions if action.ok]
    return any(item.time > time for item in (*snapshot.changes, *actions)) or any(
        (fact.since or fact.time) > time for fact in snapshot.facts
    )


def _will_pass(failure: Failure) -> bool:
    """Whether waiting may be all that the call needs."""
    if failure.error_kind in ("unavailable", "throttled") or failure.retry_at is not None:
        return True
    # A failure stored by release 0.1.0 has no cure.
    return failure.cure == "wait" or (failure.cure is None and calls.may_pass(failure.error))


def _judge_wait(call: _Proposal, dependency: str | None, stale: bool) -> Verdict | None:
    wait = find_wait(call.view, call.snapshot, call.tool, call.operation, dependency, call.now, stale)
    if wait is None:
        return None
    whom = "callers" if wait.binds else "another owner's run"
    reason = f"{wait.name} told {whom} to wait {_seconds(wait.stated):g} s"
    if not wait.binds:
        return call.verdict("warn", reason, None, "")
    return call.verdict("block", reason, None, "", _seconds(wait.ends - call.now))


def _judge_ruts(call: _Proposal) -> tuple[Ground, Verdict] | None:
    since = call.now - BLOCK_LASTS
    series = ruts.same_error(call.snapshot, call.read, since)
    if series and not _will_pass(last := series[0]) and not call.changed_around(last.time):
        reason = f'the last {len(series)} {call.operation} calls failed with "{last.error}"'
        reason += ", whatever was varied"
        return "same error", call.verdict("warn", reason, Trouble.of(last), last.error)
    reading = ruts.same_result(call.snapshot, call.read, since)
    if reading and not call.changed_around(reading.time):
        reason = (
            f"this {call.tool} call gave the same result {reading.count} times, and no change has been seen"
        )
        return "same result", Verdict("warn", escape(reason))
    return None


def _judge_outage(call: _Proposal, dependency: str | None) -> Verdict | None:
    outage = find_outage(call.view, call.snapshot, call.tool, call.operation, dependency, call.now)
    if outage is None:
        return None
    down = (
        f"{outage.name} is down: its last {outage.calls} calls, from {outage.runs} runs, found it unavailable"
    )
    if not outage.is_sure:
        reason = (
            f"the last {outage.calls} calls to {outage.name} could not reach it, perhaps all from one host"
        )
        return call.verdict("warn", reason, None, outage.template)
    if call.now >= outage.probe_at:
        return Verdict("allow", f"{down}; this call is a probe")
    return call.verdict("block", down, None, outage.template, _seconds(outage.probe_at - call.now))


def _judge_neighbours(call: _Proposal) -> Verdict | None:
    """Warn of the same call's failure in another run, on this subject or on one around it."""
    for snapshot in (call.snapshot, *call.related_snapshots()):
        failure = call.failure_in(snapshot)
        if failure is None or failure.origin == call.snapshot.subject:
            continue
        if _will_pass(failure):
            continue
        private = not audience(call.view.snapshot, call.snapshot).sees(failure.owner)
        run = "another run" if private else failure.origin or "another run"
        error = failure.template if private else failure.error
        told = terse(error) if private else error
        reason = f'this {call.tool} call failed for {run} on {snapshot.subject} with "{told}"'
        return call.verdict("warn", reason, call.trouble(failure.error_class, failure.template, error), error)
    return None


def _judge_suspects(call: _Proposal, *, again: bool) -> tuple[Ground, Verdict] | None:
    if (stats := call.suspects()) is None:
        return None
    for sign, suspect in suspects.signs(stats, call.fingerprint, call.names, again, call.now):
        if suspects.chance_of_failure(stats, sign) >= LIKELY:
            names = calls.names_in(call.arguments)
            name = next((n for n in names if stats.names.get(calls.name_digests([n]).hex()) is suspect), None)
            return "failing name" if name else "failing call", _warn_of(call, suspect, name)
    return None


def _warn_of(call: _Proposal, suspect: Suspect, name: bytes | None) -> Verdict:
    playbook = call.learned(suspect.error_class)
    template = playbook and playbook.template
    plural = "s" if suspect.failures > 1 else ""
    if name is None:
        reason = f"this {call.tool} call failed in {suspect.failures} run{plural}"
    else:
        reason = f"`{name.decode()}` made {suspect.failures} {call.operation} call{plural} fail"
    if template and (told := Reader(call.view, call.snapshot, call.now).as_told(playbook)):
        reason += f' with "{told.template}"'
    trouble = call.trouble(suspect.error_class, template or "", name.decode() if name else "")
    return call.verdict("warn", reason, trouble, template or "")


def _seconds(microseconds: int) -> float:
    """Rounded up, so that waiting this long is enough."""
    return math.ceil(microseconds * 1000 / SECOND) / 1000
