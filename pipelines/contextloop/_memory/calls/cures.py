"""What an error says would let the same call work: a wait, perhaps of a stated length, or a fresh read."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from contextloop._events.types import ErrorKind, ToolCall
from contextloop._memory.calls.conduct import command_of
from contextloop._memory.calls.error_kinds import may_pass
from contextloop._memory.calls.masks import without_quotes
from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.operations import COMMAND_ARGUMENTS
from contextloop._record import HOUR, SECOND, Time

Cure = Literal["wait", "read"]

LONGEST_WAIT = HOUR
"""A longer stated wait is cut to this, so that one wrong number cannot stop a fleet for days."""
_MESSAGE_CHARS = 600
"""A text up to this long is a message to the caller. A longer one is output, which may mention anything."""

_ASKS_FOR_READ = re.compile(
    r"\b(?:modified|changed|updated|edited) (?:since|by (?:another|someone)|externally|on disk|concurrently)"
    r"|(?:not|n't) (?:yet )?(?:been )?(?:read|viewed|fetched|opened)\b(?: yet|\.|$)"
    r"|\b(?:read|view|fetch|get|list|open|load|inspect|look)\b[^.\n]{0,60}\b(?:first|again|before)\b"
    r"|\b(?:must|first) (?:read|view|fetch|get|list|open|load|inspect)\b"
    r"|\bre-?(?:read|fetch|load)\b|\brefresh\b(?! token)|\bstale\b|out[ -]of[ -]date|\betag\b"
    r"|precondition failed|(?:version|revision|edit) (?:conflict|mismatch)"
    r"|(?:new|fresh) (?:snapshot|screenshot|read|copy)"
)
_UNITS = {"s": 1, "m": 60, "h": 3600}
_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?)(?![a-z])"
_DURATION = re.compile(_AMOUNT)
_STATED = re.compile(
    r"(?:retry[-_ ]?(?:after|delay)(?P<ms>[-_]?ms)?(?:[-_]?seconds)?[\"':=, \\]{1,6}"
    r"|(?:(?:retry|try|back|resets?|available)(?: again)? (?:in|after)|wait(?: for)?) (?:about |at least )?)"
    rf"(?:(?P<duration>(?:{_AMOUNT} ?){{1,3}})"
    r"|(?P<date>[a-z]{3}, \d\d? [a-z]{3} \d{4} \d\d:\d\d:\d\d gmt)"
    r"|(?P<number>\d{1,9}(?:\.\d{1,9})?)(?![\d:/-]|\.\d| (?:days?|times|attempts|tries)))"
)
_QUOTED_SCRIPT = re.compile(r"""\s-l?c\s+["']?""")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_SLEEP = re.compile(r"(?:^|[;&|({\n]|\b(?:do|then|else)\s)[ \t]*(?:/bin/)?sleep +[\d.$]|\btime\.sleep\(")
_UNFINISHED = re.compile(r"(?i)\b(?:pending|running|queued|waiting|processing|starting|in.progress)\b")


def cure(line: str, text: str) -> Cure | None:
    """`line` names the error, and `text` is all that the tool said."""
    said = text if len(text) <= _MESSAGE_CHARS else line
    if _asks_for_read(without_quotes(said)) and not may_pass(line.replace(" yet", "")):
        return "read"
    return "wait" if may_pass(line) or may_pass(said) else None


@memoised
def _asks_for_read(unquoted: str) -> bool:
    return bool(_ASKS_FOR_READ.search(unquoted.lower()))


def retry_at(call: ToolCall, kind: ErrorKind, time: Time) -> Time | None:
    """When the service said that it would take calls again, if it did.

    The text counts only for a service that is throttling or unavailable. Elsewhere, "try again in a minute"
    is about one job or one record.
    """
    seconds = call.retry_after
    if seconds is None and kind in ("throttled", "unavailable"):
        seconds = stated_wait(call.error or call.result or "", time / SECOND)
    return Time(time + min(round(seconds * SECOND), LONGEST_WAIT)) if seconds else None


def stated_wait(text: str, now: float) -> float | None:
    """The seconds that the text says to wait. A date is counted from `now`, in seconds since the epoch."""
    if (found := _STATED.search(text.lower())) is None:
        return None
    if found["number"]:
        return float(found["number"]) / (1000 if found["ms"] else 1)
    if found["duration"]:
        return sum(float(amount) * _seconds_in(unit) for amount, unit in _DURATION.findall(found["duration"]))
    try:
        return max(0.0, parsedate_to_datetime(found["date"]).replace(tzinfo=UTC).timestamp() - now)
    except ValueError:
        return None


def sleeps(arguments: Any) -> bool:
    """Whether the call's own script waits, as a poll does. The word alone, or in quotes, is not enough."""
    script = command_of(arguments, (*COMMAND_ARGUMENTS, "script", "code"))
    return "sleep" in script and bool(_SLEEP.search(_QUOTED.sub("", _QUOTED_SCRIPT.sub(";", script))))


def is_unfinished(result: str) -> bool:
    """Whether a result says that work is under way, so that asking again is polling."""
    return bool(_UNFINISHED.search(result)) or may_pass(result)


def _seconds_in(unit: str) -> float:
    return 0.001 if unit.startswith(("ms", "milli")) else _UNITS[unit[0]]
