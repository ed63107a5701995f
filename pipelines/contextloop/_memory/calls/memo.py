"""A cache for functions of text that is bounded in bytes, not only in entries."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

_Result = TypeVar("_Result")

_SHORT_TEXT = 512
_SHORT_ENTRIES = 2048
_LONG_TEXT = 32_768
_LONG_ENTRIES = 8


def memoised(function: Callable[[str], _Result]) -> Callable[[str], _Result]:
    """Remember results for many short texts, and for the few long ones that the current events ask about."""
    short = lru_cache(_SHORT_ENTRIES)(function)
    long = lru_cache(_LONG_ENTRIES)(function)

    @wraps(function)
    def remembered(text: str) -> _Result:
        if len(text) <= _SHORT_TEXT:
            return short(text)
        return long(text) if len(text) <= _LONG_TEXT else function(text)

    return remembered
