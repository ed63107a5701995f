"""Which format each value of a file is in, and the reader that it therefore goes to.

A value is a record that stands alone, a whole run, a row of a table of spans, or a line of a log.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from contextloop._errors import InvalidEvent
from contextloop._events.json_form import parse_event
from contextloop._events.types import Event
from contextloop._sources import alertmanager, cdevents, claude_code, cloudevents, jaeger, otlp, transcripts
from contextloop._sources.agents import (
    atif,
    codex,
    gemini_cli,
    langfuse,
    mini_swe_agent,
    openhands,
    swe_agent,
)
from contextloop._sources.documents import LIST_NAMES, ArrayEnd, Document, Unreadable
from contextloop._sources.flat_spans import FlatSpans
from contextloop._sources.spans import OddSpans
from contextloop._sources.tally import Tally

Batch = tuple[int, list[Event] | InvalidEvent]
"""The events that a value gave, or what was wrong with it, and its line."""

EVENTS, CLOUDEVENTS, ALERTS = "contextloop events", "CloudEvents", "Alertmanager notifications"
_CLAUDE_CODE, _OTLP, _JAEGER, _FLAT_SPANS = "Claude Code", "OTLP traces", "Jaeger traces", "lists of spans"
_WHOLE_RUNS = (atif, mini_swe_agent, swe_agent, openhands, langfuse)
KNOWN = (
    *(_CLAUDE_CODE, codex.NAME, gemini_cli.NAME),
    *(form.NAME for form in _WHOLE_RUNS),
    *transcripts.FORM_NAMES,
    *(_OTLP, _JAEGER, _FLAT_SPANS, CLOUDEVENTS, ALERTS, EVENTS),
)
RUN_SOURCES = frozenset(
    form.SOURCE
    for form in (claude_code, codex, gemini_cli, transcripts, atif, mini_swe_agent, swe_agent, openhands)
)
"""The sources whose events are always those of a run from its start."""


class _Log(Protocol):
    """A reader of a run whose steps are values of their own."""

    def __init__(self, tally: Tally) -> None: ...

    @staticmethod
    def opens(line: dict[str, Any], /) -> bool:
        """Whether the line can only be of this format."""

    def continues(self, line: dict[str, Any], /) -> bool:
        """Whether a line that no other log opens with is taken as the next of this one."""

    def read(self, line: dict[str, Any], /) -> list[Event]:
        """The events that are complete with this line. Raises `InvalidEvent`."""

    def close(self) -> list[Event]:
        """The events that are still held. Raises `InvalidEvent`."""


class _ClaudeCode:
    def __init__(self, tally: Tally) -> None:
        tally.formats.add(_CLAUDE_CODE)
        self._log = claude_code.SessionLog(tally)

    @staticmethod
    def opens(line: dict[str, Any]) -> bool:
        # A line of type `system` has the shape of one of LangChain's messages.
        is_message = transcripts.is_message(line) and ("role" in line or line.get("type") != "system")
        return not (is_message or gemini_cli.is_prompt_history(line)) and claude_code.SessionLog().claims(
            line
        )

    def continues(self, line: dict[str, Any]) -> bool:
        return "type" in line and "payload" not in line and not transcripts.is_message(line)

    def read(self, line: dict[str, Any]) -> list[Event]:
        return self._log.read(line)

    def close(self) -> list[Event]:
        return self._log.finish()


_AGENT_LOGS: tuple[type[_Log], ...] = (gemini_cli.Session, codex.Rollout, openhands.EventLog, _ClaudeCode)


class Formats:
    """Takes the values of one file in order. It holds one log's run, and the traces that may still grow."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._log: _Log | None = None
        self._log_line = 0
        self._spans = FlatSpans()
        self._observations = langfuse.Table(tally)

    def read(self, item: Document | Unreadable | ArrayEnd) -> Iterator[Batch]:
        if isinstance(item, Unreadable):
            self.tally.has_broken_json = True
            yield item.line, InvalidEvent(item.reason)
        elif isinstance(item, ArrayEnd):
            yield from self._close_log()
        else:
            yield from self._read_value(item.line, item.value, may_open=True)

    def read_protobuf(self, request: bytes) -> Iterator[Batch]:
        for batch in _attempt(0, lambda: otlp.from_otlp(request, protobuf=True)):
            if isinstance(batch[1], list):
                self.tally.formats.add(_OTLP)
            yield batch

    def close(self) -> Iterator[Batch]:
        yield from self._close_log()
        yield from _attempt(0, self._spans.finish)
        yield from _attempt(0, self._observations.close)

    def _read_value(self, line: int, value: Any, *, may_open: bool) -> Iterator[Batch]:
        if isinstance(value, dict) and (found := self._reader_of(value)):
            self.tally.formats.add(found[0])
            yield from _attempt(line, found[1], value)
        elif isinstance(value, dict) and (kind := self._log_of(value)):
            if not isinstance(self._log, kind):
                yield from self._close_log()
                self._log, self._log_line = kind(self.tally), line
            yield from _attempt(line, self._log.read, value)
        elif transcripts.is_transcript(value):
            yield from _attempt(line, transcripts.from_transcript, value, self.tally)
        elif may_open and (items := self._items_in(value)) is not None:
            for each in items:
                yield from self._read_value(line, each, may_open=False)
            yield from self._close_log()
        else:
            yield from _attempt(line, self._read_unknown, value)

    def _reader_of(self, value: dict[str, Any]) -> tuple[str, Callable[[Any], list[Event]]] | None:
        """The name and the reader of a value that is no line of a log."""
        if "specversion" in value or cdevents.is_cdevent(value):
            return CLOUDEVENTS, lambda event: [cloudevents.from_structured(event)]
        if "subject" in value and "type" in value:
            return EVENTS, lambda event: [parse_event(event)]
        if otlp.is_otlp(value):
            return _OTLP, otlp.from_otlp_json
        if jaeger.is_jaeger(value):
            return _JAEGER, jaeger.from_jaeger
        if "traceID" in value and "spans" in value:
            return _JAEGER, lambda trace: jaeger.from_jaeger({"data": [trace]})
        if "alerts" in value and "receiver" in value:
            return ALERTS, alertmanager.from_notification
        if form := next((form for form in _WHOLE_RUNS if form.claims(value)), None):
            return form.NAME, lambda run: form.read(run, self.tally)
        if self._observations.claims(value):
            return langfuse.NAME, self._observations.read
        if self._spans.claims(value):
            return _FLAT_SPANS, self._spans.read
        return None

    def _log_of(self, line: dict[str, Any]) -> type[_Log] | None:
        """Agents' logs hold messages too, so a message opens a transcript only where no log goes on."""
        if kind := next((kind for kind in _AGENT_LOGS if kind.opens(line)), None):
            return kind
        if self._log and self._log.continues(line):
            return type(self._log)
        return transcripts.MessageLines if transcripts.MessageLines.opens(line) else None

    def _items_in(self, value: object) -> list[Any] | None:
        """The items of a list, or of an export's list, if the first is in a format that we know."""
        for items in (
            map(value.get, LIST_NAMES) if isinstance(value, dict) and "type" not in value else [value]
        ):
            first = items[0] if isinstance(items, list) and items else None
            is_known = isinstance(first, dict) and (self._reader_of(first) or self._log_of(first))
            if isinstance(items, list) and (is_known or transcripts.is_transcript(first)):
                return items
        return None

    def _read_unknown(self, value: object) -> list[Event]:
        """It may yet be an event whose names are spelled another way."""
        if isinstance(value, dict):
            gemini_cli.refuse_stream(value)
            if not {"type", "subject"} & {name.strip().lower() for name in value}:
                found = ", ".join(name[:30] for name in list(value)[:6]) or "none"
                reason = f"is required of an event, and this is in no other known format (fields: {found})"
                raise InvalidEvent(reason, "type")
        event = parse_event(value)
        self.tally.formats.add(EVENTS)
        return [event]

    def _close_log(self) -> Iterator[Batch]:
        log, self._log = self._log, None
        if log:
            yield from _attempt(self._log_line, log.close)


def _attempt(line: int, read: Callable[..., list[Event]], *arguments: object) -> Iterator[Batch]:
    try:
        yield line, read(*arguments)
    except OddSpans as error:
        yield line, error.events
        more = f" ({error.count:,} spans are left out)" if error.count > 1 else ""
        yield line, InvalidEvent(error.reason + more, error.field)
    except InvalidEvent as error:
        yield line, error
    except RecursionError:
        yield line, InvalidEvent("the JSON is nested too deeply to read")
