"""The lines that a context is made of, and how event text is kept from passing for one.

Every line starts with a word of ours, and `escape` leaves nothing in it that could end it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from contextloop._events.text import clip
from contextloop._events.times import to_datetime
from contextloop._record import HOUR

_ERROR_CHARS = 100


class Line(NamedTuple):
    """A candidate for the context.

    Lines are chosen by `rank`, lowest first, and shown in the order of `SECTIONS` and then of `order`.
    `news` identifies what the line tells, if it is worth marking when a run has not seen that before.
    `own` marks what the run's transcript holds already.
    """

    section: str
    text: str
    rank: float
    order: float = 0
    news: object = None
    own: bool = False


SECTIONS = (
    "warning",
    "health",
    "incident",
    "failure",
    "example",
    "change",
    "lesson",
    "fact",
    "stat",
    "link",
    "task",
    "fleet",
    "summary",
    "history",
    "log",
)


def escape(text: str) -> str:
    """The text on one line, with nothing invisible, and nothing that closes a tag or opens a chat token."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text.replace("</", "<\\/").replace("<|", "<\\|") if "<" in text else text


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def fix_text(error: str, fixes: Iterable[tuple[str, str]]) -> str:
    """Each fix is its words and its counts. The line names its error, so it can stand alone."""
    told = ", or ".join(f"{how} ({counts})" for how, counts in fixes)
    return f"FIX {quoted(clip(error, _ERROR_CHARS))}: {told}"


def named(subject: str) -> str:
    """A subject as one word."""
    return quoted(subject) if " " in subject or '"' in subject else subject


def clock(time: int, now: int) -> str:
    """The time in UTC, with its date unless it is within 12 hours of now."""
    if abs(now - time) < 12 * HOUR:
        minutes = time // 60_000_000
        return f"{minutes // 60 % 24:02}:{minutes % 60:02}"
    return f"{to_datetime(time):%Y-%m-%d %H:%M}"
