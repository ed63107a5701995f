"""Bounded text, and JSON values as text."""

import zlib
from collections.abc import Mapping
from typing import Any

import msgspec

from contextloop._events import limits
from contextloop._events.numbers import are_numbers

_PROSE_KEYS = ("message", "text", "content", "msg", "line", "body")
_INT_BITS = 14_000  # Python writes no integer of over 4,300 digits in decimal.

_encode = msgspec.json.Encoder(enc_hook=str, order="sorted").encode
from_json = msgspec.json.Decoder().decode


def clip(text: str, limit: int) -> str:
    """Shorten text for display, keeping its start and a little of its end."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    return f"{text[: limit - tail - 1]}…{text[len(text) - tail :]}"


def cut(text: str, limit: int) -> str:
    """Shorten text, keeping both ends and a checksum, so that texts which differed still differ."""
    if len(text) <= limit:
        return text
    mark = f"…[cut {zlib.crc32(text.encode()):08x}]…"
    end = (limit - len(mark)) // 2
    return text[:end] + mark + text[-end:]


def well_formed(text: str) -> str:
    """Replace lone surrogates, which a subprocess's output can hold and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def to_json(value: object) -> str:
    """Any value as canonical JSON text. What JSON cannot hold is written as its `str`."""
    try:
        return _encode(value).decode()
    except (TypeError, ValueError, RecursionError):
        return _encode(pruned(value, limits.EVENT_BYTES)).decode()


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON text."""
    return value if isinstance(value, str) else to_json(value)


def describe(value: Any) -> str:
    """A JSON value as an agent reads it best: an object as `name=value, ...`, text as itself."""
    if not isinstance(value, dict):
        return "" if value is None else as_text(value)
    if len(value) == 1:
        ((name, item),) = value.items()
        if isinstance(item, str):
            return item if item and name in _PROSE_KEYS else f"{name}={item}"
    return ", ".join([f"{name}={as_text(item)}" for name, item in value.items()])


def prose(value: Any) -> str | None:
    """The text of a JSON object that is a message."""
    if isinstance(value, dict):
        for key in _PROSE_KEYS:
            if isinstance(text := value.get(key), str):
                return text
    return None


def pruned(value: Any, chars: int) -> Any:
    """A copy with text keys, no string longer than `chars`, and no nesting past the depth limit."""
    ancestors: set[int] = set()

    def copy(item: Any) -> Any:
        if isinstance(item, str):
            return cut(well_formed(item), chars)
        if not isinstance(item, Mapping | list | tuple | set):
            if isinstance(item, int) and item.bit_length() > _INT_BITS:
                return copy(hex(item))
            return item if item is None or isinstance(item, int | float) else copy(str(item))
        if len(ancestors) == limits.JSON_DEPTH or id(item) in ancestors:
            return "…[too deep]"
        if type(item) is list and are_numbers(item) and max(map(abs, item), default=0) < 1 << _INT_BITS:
            return item.copy()
        ancestors.add(id(item))
        try:
            if isinstance(item, Mapping):
                return {copy(str(key)): copy(child) for key, child in item.items()}
            return [copy(child) for child in item]
        finally:
            ancestors.remove(id(item))

    return copy(value)


def may_be_deep(text: str) -> bool:
    """False if this JSON text is surely within the depth limit."""
    return len(text) > 2 * limits.JSON_DEPTH and text.count("[") + text.count("{") > limits.JSON_DEPTH


def _has_more_items(value: Any, most: int) -> bool:
    """Whether it has too many items for `most` characters, however short its strings are made."""
    level, count = [value], 0
    for _ in range(limits.JSON_DEPTH):
        groups = [
            each.values() if type(each) is dict else each for each in level if type(each) in (dict, list)
        ]
        count += sum(map(len, groups))
        if count > most:
            return True
        level = [item for group in groups for item in group]
    return False


def cut_json(value: object, limit: int) -> str:
    """Canonical JSON text within `limit`. Long strings are cut first, so that the shape survives."""
    text = to_json(value)
    if len(text) <= limit and not may_be_deep(text):
        return text
    tries = () if _has_more_items(value, limit) else (limit, limit * 3 // 4, limit // 4, limit // 16)
    for chars in tries:
        shorter = to_json(pruned(value, chars))
        if len(shorter) <= limit:
            return shorter
    # JSON text holds no control character, so quoting it at most doubles it.
    return to_json(cut(text, limit // 2 - 2))
