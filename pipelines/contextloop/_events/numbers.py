"""A quick test for lists of numbers. It stands alone so that a hook can redact without loading msgspec."""

from collections.abc import Iterable

_NUMBERS = frozenset({int, float})


def are_numbers(items: Iterable[object]) -> bool:
    """An image or an embedding holds a great many, and this spares a step in Python for each."""
    return _NUMBERS.issuperset(map(type, items))
