"""Times as people and programs write them."""

import re
from datetime import UTC, datetime, timedelta

from contextloop._record import MILLISECOND, SECOND, Time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"\d{9,19}(\.\d{1,9})?")
_ZONE_NAME = re.compile(r" ?(UTC|GMT)$")
LATEST = Time((datetime(9000, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND)


def parse_time(value: object) -> Time:
    """Read a `datetime`, ISO 8601, RFC 2822, or Unix time. Raises `ValueError` with the cure."""
    if isinstance(value, str):
        text = value.strip()
        value = float(text) if _NUMBER.fullmatch(text) else _parse_date(text)
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError(f"{value.isoformat()} has no time zone; add Z for UTC, or an offset")
        return Time((value - _EPOCH) // _MICROSECOND)
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e20:
        return _from_unix(value)
    raise ValueError("expected a time such as 2026-07-01T14:32:00Z, or Unix time")


def format_time(time: int) -> str:
    """The time in RFC 3339, in UTC."""
    return to_datetime(time).isoformat().replace("+00:00", "Z")


def to_datetime(time: int) -> datetime:
    return _EPOCH + time * _MICROSECOND


def _parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(_ZONE_NAME.sub("Z", text.upper()))
    except ValueError:
        from email.utils import parsedate_to_datetime  # Slow to import, and few times are in this form.
    try:
        return parsedate_to_datetime(text[:64])
    except (ValueError, OverflowError):
        raise ValueError(f"cannot read {text[:40]!r} as a time; write it as 2026-07-01T14:32:00Z") from None


def _from_unix(number: float) -> Time:
    """The size gives the unit: from 1973 to 5138, seconds, ms, µs and ns do not overlap."""
    for below, unit in ((1e11, SECOND), (1e14, MILLISECOND), (1e17, 1)):
        if number < below:
            return Time(round(number * unit))
    return Time(int(number // 1000))
