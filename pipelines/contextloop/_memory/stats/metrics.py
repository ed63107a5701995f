"""The readings that a plain `metric` event holds."""

from typing import Any

from contextloop._events import limits
from contextloop._events.text import clip

TYPE = "metric"
MAX_READINGS = 8
LARGEST = 1e100
"""No sum of values up to this size overflows a float."""

_TIME_FIELDS = frozenset({"time", "timestamp", "ts"})


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= LARGEST


def readings(payload: Any) -> dict[str, float]:
    """By name: the `value` under the payload's `name`, or else each field that is a number."""
    if not isinstance(payload, dict):
        payload = {"value": payload}
    if is_number(payload.get("value")):
        name = payload.get("name") or payload.get("metric")
        payload = {name if isinstance(name, str) else "value": payload["value"]}
    numbers = [pair for pair in payload.items() if is_number(pair[1]) and pair[0] not in _TIME_FIELDS]
    return {
        clip("_".join(name.split()), limits.NAME_CHARS) or "value": float(value)
        for name, value in numbers[:MAX_READINGS]
    }
