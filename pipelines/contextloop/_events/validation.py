"""The one gate for events, whatever form they came in: refuse what is invalid, redact, and cut.

Validating an event twice gives what validating it once did, so the client and the fast loop both do it.
Redaction comes before cutting, which could leave half a secret that no pattern matches.
"""

import re
from collections.abc import Callable, Sequence, Sized
from typing import Any, get_args

from contextloop._errors import InvalidEvent
from contextloop._events import conditions, limits
from contextloop._events import types as t
from contextloop._events.redaction import Redactor
from contextloop._events.text import (
    cut,
    cut_json,
    from_json,
    may_be_deep,
    prose,
    pruned,
    to_json,
    well_formed,
)
from contextloop._events.times import LATEST

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_PLAIN_SUBJECT = re.compile(rf"(?!_)[!-~]{{1,{limits.SUBJECT_CHARS}}}").fullmatch
_ERROR_KINDS = (None, *get_args(t.ErrorKind))
_SHARES = (None, *get_args(t.Share))
_CLEAN_CHARS = 512
_CLEAN_TEXTS = 4096


def check_subject(subject: str, field: str = "subject") -> None:
    """Raise `InvalidEvent` unless this can name a subject."""
    if _PLAIN_SUBJECT(subject):
        return
    _check_identifier(subject, field, limits.SUBJECT_CHARS)
    if subject[0] == "_":
        raise InvalidEvent("starts with `_`, which is kept for heartbeats", field)
    if subject != subject.strip():
        raise InvalidEvent("starts or ends with white space; remove it", field)


class Validator:
    """Admits events, redacting the built-in secrets and whatever matches `patterns`."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._redactor = Redactor(patterns)
        # What has lately come through unchanged, and so holds no secret. Much of it comes again.
        self._clean_text: set[str] = set()
        self._clean_json: set[str] = set()
        self._clean_names: set[str] = set()
        self._payloads: dict[type, Callable[[Any], None]] = {
            t.RunStarted: self._run_started,
            t.RunEnded: self._run_ended,
            t.RunCheckpoint: self._run_checkpoint,
            t.ToolCall: self._tool_call,
            t.Fact: self._fact,
            t.Link: self._link,
            t.Task: self._task,
            t.Change: self._change,
            t.Incident: self._incident,
            t.WrittenPlaybook: self._playbook,
            t.Forget: lambda _: None,
            t.Signal: self._signal,
        }

    def validate(self, event: t.Event) -> t.Event:
        """Make the event fit to store, in place, and return it. Raises `InvalidEvent`."""
        kind = type(event.payload)
        if kind is not t.PAYLOADS.get(event.type):
            _check_signal(event, kind)
        check_subject(event.subject)
        if event.about:
            event.about = [
                other for other in _subjects(event.about, "about", limits.ABOUT) if other != event.subject
            ]
        if event.id:
            _check_identifier(event.id, "id", limits.ID_CHARS)
        else:
            event.id = None
        if event.scope:
            _check_identifier(event.scope, "scope", limits.SUBJECT_CHARS)
        else:
            event.scope = None
        if event.owner:
            check_subject(event.owner, "owner")
        else:
            event.owner = None
        if event.timestamp is not None:
            _check_time(event.timestamp, "timestamp")
        if event.source:
            event.source = _short(event.source)
        if event.labels:
            _check_count(event.labels, "labels", limits.LABELS)
            labels = self._redactor.value(pruned(event.labels, limits.EVENT_BYTES))
            event.labels = pruned(labels, limits.NAME_CHARS)
        if event.share not in _SHARES:
            raise InvalidEvent("expected `values` or `common`", "share")
        if event.type == t.NOTE and isinstance(event.payload, t.Signal):
            self._note(event.payload)
        self._payloads[kind](event.payload)
        if event.type == t.REVIEW and isinstance(event.payload, t.Signal):
            conditions.read_review(event.payload.data)
        return event

    def json(self, text: str, field: str = "payload.arguments") -> str:
        """JSON text as it is stored: canonical, redacted and bounded."""
        if text in self._clean_json:
            return text
        value = _decode(text, field)
        if may_be_deep(text):
            value = pruned(value, limits.EVENT_BYTES)
        value = self._redactor.value(value)
        validated = to_json(value)
        if len(validated) > limits.JSON_CHARS:
            validated = cut_json(value, limits.JSON_CHARS)
        if validated == text:
            _remember(self._clean_json, text)
        return validated

    def _text(self, text: str | None, limit: int = limits.SUMMARY_CHARS) -> str | None:
        if not text:
            return None
        if text not in self._clean_text:
            redacted = self._redactor.text(well_formed(text))
            if redacted == text:
                _remember(self._clean_text, text)
            text = redacted
        return text if len(text) <= limit else cut(text, limit)

    def _name(self, name: str, field: str) -> str:
        validated = self._text(name.strip(), limits.NAME_CHARS)
        if validated is None:
            raise InvalidEvent("is empty", f"payload.{field}")
        if validated == name:
            _remember(self._clean_names, name)
        return validated

    def _run_started(self, run: t.RunStarted) -> None:
        run.intent = self._text(run.intent, limits.NAME_CHARS)
        run.reads = _subjects(run.reads, "payload.reads", limits.READS)
        run.goal = self._text(run.goal and run.goal.strip())
        _check_range(run.holdout, "holdout", 0, 1)
        tools = run.tools if len(run.tools) <= limits.TOOLS else []
        run.tools = list(dict.fromkeys(self._name(tool, "tools") for tool in tools))

    def _run_ended(self, run: t.RunEnded) -> None:
        run.summary = self._text(run.summary)

    def _run_checkpoint(self, checkpoint: t.RunCheckpoint) -> None:
        size = len(checkpoint.state.encode())
        if size > limits.STATE_BYTES:
            reason = f"is {size:,} bytes; the limit is {limits.STATE_BYTES:,}. Store a reference instead"
            raise InvalidEvent(reason, "payload.state")
        _decode(checkpoint.state, "payload.state")
        _check_range(checkpoint.step, "step", 0, 2**53)
        _check_range(checkpoint.attempt, "attempt", 0, 2**53)
        if checkpoint.holder is not None:
            _check_identifier(checkpoint.holder, "payload.holder", limits.ID_CHARS)

    def _tool_call(self, call: t.ToolCall) -> None:
        if call.tool not in self._clean_names:
            call.tool = self._name(call.tool, "tool")
        call.arguments = self.json(call.arguments)
        if call.error is not None:
            call.error = self._text(call.error, limits.ERROR_CHARS)
        if call.result is not None:
            # Memory keeps only a glimpse of a result, unless it has to stand in for the error.
            limit = limits.RESULT_CHARS if call.ok or call.error else limits.ERROR_CHARS
            call.result = self._text(call.result, limit)
        if call.code:
            call.code = self._text(call.code, limits.NAME_CHARS)
        if call.dependency is not None:
            call.dependency = self._text(call.dependency, limits.NAME_CHARS)
        if call.receipt:
            call.receipt = _short(call.receipt)
        if call.error_kind not in _ERROR_KINDS:
            raise InvalidEvent(f"expected one of {', '.join(get_args(t.ErrorKind))}", "payload.error_kind")
        if call.duration_ms is not None:
            _check_range(call.duration_ms, "duration_ms", 0, limits.SECONDS * 1000)
        if call.retry_after is not None:
            _check_range(call.retry_after, "retry_after", 0, limits.SECONDS)

    def _fact(self, fact: t.Fact) -> None:
        fact.name = self._name(fact.name, "name")
        if fact.value is not None:
            # A fact's name says whether its value is a secret, as a key of an object does.
            value = pruned(_decode(fact.value, "payload.value"), limits.EVENT_BYTES)
            (redacted,) = self._redactor.value({fact.name: value}).values()
            fact.value = None if value is None else cut_json(redacted, limits.JSON_CHARS)
        _check_range(fact.ttl_seconds, "ttl_seconds", 0, limits.SECONDS)

    def _link(self, link: t.Link) -> None:
        link.relation = self._name(link.relation, "relation")
        check_subject(link.target, "payload.target")

    def _task(self, task: t.Task) -> None:
        task.name = self._name(task.name, "name")
        _check_range(task.priority, "priority", -(2**53), 2**53)
        _check_time(task.due, "payload.due")

    def _change(self, change: t.Change) -> None:
        change.kind = self._name(change.kind, "kind")
        change.version = self._text(change.version, limits.NAME_CHARS)
        change.previous = self._text(change.previous, limits.NAME_CHARS)
        change.summary = self._text(change.summary)

    def _incident(self, incident: t.Incident) -> None:
        if incident.status not in ("open", "resolved"):
            raise InvalidEvent("expected `open` or `resolved`", "payload.status")
        incident.kind = self._text(incident.kind, limits.NAME_CHARS)
        if incident.id is not None:
            _check_identifier(incident.id, "payload.id", limits.ID_CHARS)
        if incident.kind is None and (incident.status == "open" or incident.id is None):
            raise InvalidEvent("is required, except to resolve an incident by its `id`", "payload.kind")
        incident.cause = self._text(incident.cause)
        incident.summary = self._text(incident.summary)

    def _playbook(self, playbook: t.WrittenPlaybook) -> None:
        when = playbook.when
        when.tool, when.error, when.incident, when.signal = (
            self._text(text, limits.NAME_CHARS)
            for text in (when.tool, when.error, when.incident, when.signal)
        )
        if [when.tool, when.incident, when.signal].count(None) != 2 or (when.error and not when.tool):
            reason = "expected one of `tool` (with an optional `error`), `incident` and `signal`"
            raise InvalidEvent(reason, "payload.when")
        if when.condition and self._redactor.text(well_formed(when.condition)) != when.condition:
            raise InvalidEvent("holds what looks like a secret, which no rule can see", "payload.when.if")
        conditions.validate_condition(playbook)
        playbook.advice = self._text(playbook.advice)
        if not (playbook.advice or playbook.steps or playbook.removed):
            raise InvalidEvent("is required where there are no `steps`", "payload.advice")
        _check_count(playbook.steps, "payload.steps", limits.STEPS)
        for step in playbook.steps:
            step.tool = self._name(step.tool, "steps.tool")
            if step.arguments is not None:
                step.arguments = self.json(step.arguments, "payload.steps.arguments")

    def _note(self, signal: t.Signal) -> None:
        """A note with no text stays an ordinary signal."""
        data = _decode(signal.data, "payload")
        if text := data if isinstance(data, str) else prose(data):
            signal.data = to_json({"text": self._text(text.strip())})

    def _signal(self, signal: t.Signal) -> None:
        signal.data = self.json(signal.data, "payload")


def _remember(clean: set[str], text: str) -> None:
    if len(text) <= _CLEAN_CHARS:
        if len(clean) >= _CLEAN_TEXTS:
            clean.clear()
        clean.add(text)


def _check_signal(event: t.Event, kind: type) -> None:
    name = event.type
    _check_identifier(name, "type", limits.NAME_CHARS)
    if event.subject in t.PAYLOADS and "/" in name:
        raise InvalidEvent(f"is `{name}`, and the subject is `{event.subject}`; swap the two", "type")
    expected = t.PAYLOADS.get(name, t.Signal)
    if kind is not expected:
        raise InvalidEvent(f"type `{name}` takes a {expected.__name__}, not a {kind.__name__}", "payload")


def _short(name: str) -> str:
    if name.isascii() and len(name) <= limits.NAME_CHARS:
        return name
    return cut(well_formed(name), limits.NAME_CHARS)


def _decode(text: str, field: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InvalidEvent(f"expected JSON text: {error}", field) from None
    except RecursionError:
        raise InvalidEvent("is nested too deeply to read", field) from None


def _subjects(subjects: list[str], field: str, limit: int) -> list[str]:
    _check_count(subjects, field, limit)
    for subject in subjects:
        check_subject(subject, field)
    return list(dict.fromkeys(subjects))


def _check_identifier(text: str, field: str, limit: int) -> None:
    if not 0 < len(text) <= limit:
        raise InvalidEvent(f"has {len(text):,} characters; expected 1 to {limit}", field)
    if not text.isprintable() and (found := _CONTROL.search(text)):
        raise InvalidEvent(f"holds the control character {found[0]!a}", field)


def _check_count(items: Sized, field: str, limit: int) -> None:
    if len(items) > limit:
        raise InvalidEvent(f"has {len(items):,} items; the limit is {limit}", field)


def _check_range(number: float | None, field: str, low: int, high: int) -> None:
    if number is not None and not low <= number <= high:
        raise InvalidEvent(f"is {number}; expected {low} to {high}", f"payload.{field}")


def _check_time(time: int | None, field: str) -> None:
    if time is not None and not 0 <= time <= LATEST:
        raise InvalidEvent("is before 1970 or after 9000", field)
