"""What every source needs to read another program's data: checked shapes, safe names and stable ids."""

import contextlib
import hashlib
import re
from typing import Any, TypeVar

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events.text import cut, from_json, to_json, well_formed
from contextloop._events.times import LATEST, parse_time
from contextloop._record import Time

_Shape = TypeVar("_Shape")
_MISSING = re.compile(r"Object missing required field `(\w+)`")


def decode(body: bytes, field: str = "") -> Any:
    """The JSON value in `body`. Raises `InvalidEvent`."""
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InvalidEvent(f"not JSON: {error}", field) from None
    except RecursionError:
        raise InvalidEvent("the JSON is nested too deeply to read", field) from None


def shaped(value: object, shape: type[_Shape], field: str = "") -> _Shape:
    """`value` as an instance of `shape`. Raises `InvalidEvent` with the path, below `field`, at fault."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at ")
        path = field + place.rpartition("$")[2].rstrip("`")
        if missing := _MISSING.fullmatch(reason):
            reason, path = "is required", f"{path}.{missing[1]}"
        raise InvalidEvent(reason[:200], path.lstrip(".")) from None
    except UnicodeError:
        raise InvalidEvent("holds a lone surrogate, which is not Unicode text", field) from None
    except RecursionError:
        raise InvalidEvent("is nested too deeply to read", field) from None


def time_at(value: object, field: str) -> Time | None:
    """The time in a field that may be absent. Raises `InvalidEvent`."""
    if value is None or value == "":
        return None
    try:
        time = parse_time(value)
    except ValueError as error:
        raise InvalidEvent(str(error), field) from None
    if time > LATEST:
        raise InvalidEvent("is after the year 9000", field)
    # Go programs write a time that is not set as the year 1.
    return time if time > 0 else None


def identifier(text: str, limit: int = limits.SUBJECT_CHARS) -> str:
    """Foreign text made fit to be a subject or a scope, which its sender cannot be asked to repair."""
    printable = "".join(char if char.isprintable() else " " for char in well_formed(text))
    return cut(printable.strip().lstrip("_ "), limit) or "unknown"


def stable_id(*parts: object) -> str:
    """An id that depends only on `parts`, so that data which is sent twice counts once."""
    return hashlib.blake2b(to_json(parts).encode(), digest_size=12).hexdigest()


def loose_time(value: object, *, assume_utc: bool = False) -> Time | None:
    """The time in a field that a log can do without, or None if it is absent, unreadable or ambiguous."""
    zoned = [f"{value.strip()}Z"] if assume_utc and isinstance(value, str) else []
    for spelling in (value, *zoned):
        with contextlib.suppress(InvalidEvent):
            return time_at(spelling, "")
    return None


def object_at(value: object, *path: str) -> dict[str, Any]:
    """The object at the end of a path of names, or an empty one where the data has another shape."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def text_at(value: object, *path: str) -> str:
    """As `object_at`, for text."""
    text = object_at(value, *path[:-1]).get(path[-1])
    return text if isinstance(text, str) else ""


def word_at(value: object, *path: str) -> str:
    """As `text_at`, for a word from a fixed set, such as a role: in lower case, with no spaces around it."""
    return text_at(value, *path).strip().lower()


def whole_number(value: object) -> int | None:
    """A number such as an exit code, which a pass through a table may have turned into `1.0` or `"1"`."""
    with contextlib.suppress(InvalidEvent):
        return shaped(value, int)
    return None


def objects_in(value: object) -> list[dict[str, Any]]:
    """The objects in a list; none if the value is no list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
