"""Checks of what an app declares."""

import re
from datetime import timedelta

from contextloop._errors import InvalidSetting
from contextloop._events import limits
from contextloop._events.types import PAYLOADS
from contextloop._record import DAY, HOUR, MINUTE, SECOND

Duration = float | timedelta | str
"""Seconds, a `timedelta`, or text such as `90s`, `5m`, `1h` or `7d`."""

LONGEST = 400 * DAY

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_DURATION = re.compile(r"(\d{1,12}(?:\.\d{1,6})?) ?([smhd]?)")
_UNITS = {"": SECOND, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}


class BadField(InvalidSetting):
    """`field` lets the reader of a file name the line."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field}: {reason}")
        self.field = field


def check_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise BadField("name", f"expected a letter and up to 63 letters, digits, `_` and `-`; found {name!r}")
    return name


def check_type(name: object) -> str:
    """An event type, spelled as events have it."""
    if not isinstance(name, str) or not 0 < len(name.strip()) <= limits.NAME_CHARS or "*" in name:
        raise BadField("type", f"expected an event type such as `tool_call`, found {name!r}")
    name = name.strip()
    if name.lower() == "forget":
        raise BadField("type", "`forget` reaches an app's tables by itself, and is not given to agents")
    return name.lower() if name.lower() in PAYLOADS else name


def check_duration(duration: object, field: str) -> int:
    """The duration in microseconds."""
    length = 0.0
    if isinstance(duration, timedelta):
        length = duration.total_seconds() * SECOND
    elif found := _DURATION.fullmatch(str(duration).strip().lower()):
        length = float(found[1]) * _UNITS[found[2]]
    if not SECOND <= length <= LONGEST:
        raise BadField(field, f"expected a time from 1s to 400d, such as 90s, 5m or 1h; found {duration!r}")
    return round(length)


def duration_name(duration: Duration, length: int) -> str:
    """The duration as it was written if that had a unit, or else in the largest unit that divides it."""
    if isinstance(duration, str) and (text := "".join(duration.lower().split()))[-1] in "smhd":
        return text
    unit = next((unit for unit in "dhm" if not length % _UNITS[unit]), "s")
    return f"{length / _UNITS[unit]:.12g}{unit}"
