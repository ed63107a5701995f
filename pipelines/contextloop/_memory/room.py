"""Which row of the slow loop goes when a cap on rows is passed. Each memory's `caps` has the numbers.

A scope that passes its own cap loses one of its own rows. When all scopes together pass theirs, the scope
with the most rows loses one, so no scope is pushed below an equal share by another's noise.
"""

import random
from collections import defaultdict
from collections.abc import Callable

from contextloop._memory import keys
from contextloop._memory.impact import caps as impact
from contextloop._memory.lessons import caps as lessons
from contextloop._memory.procedural import caps as procedural
from contextloop._memory.semantic import caps as semantic
from contextloop._memory.sizes import Cap

CAPS = semantic.ROWS | procedural.ROWS | lessons.ROWS | impact.ROWS

_SAMPLE = 256
_SAMPLED_PER_VICTIM = 16

Worth = Callable[[str], int | None]
"""Gives the worth of the row with a key, or None if that row must stay."""


def kind_of(key: str) -> str:
    first, _, rest = key.partition("/")
    if rest.startswith("(written)/"):
        return "signal" if first == "signal" else "rule"
    if key.startswith(keys.IMPACT):
        return "impact"
    return "suspects" if key.startswith(keys.SUSPECTS) else first


class Room:
    """The keys of one kind in one partition, which has an equal share of each cap."""

    def __init__(self, cap: Cap, partitions: int) -> None:
        self._cap = Cap(*(-(-most // partitions) for most in cap))
        self._keys: set[str] = set()
        self._counts: dict[str | None, int] = {}
        self._by_count: defaultdict[int, dict[str | None, None]] = defaultdict(dict)
        self._candidates: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
        self._victims: dict[str | None, list[tuple[int, str]]] = {}
        self._chance = random.Random(0)

    def add(self, key: str) -> None:
        if key not in self._keys:
            self._keys.add(key)
            self._count(scope := keys.scope_of(key), 1)
            if not keys.is_indexed(key):
                self._candidates[scope][key] = None

    def remove(self, key: str) -> None:
        if key in self._keys:
            self._keys.remove(key)
            self._candidates[scope := keys.scope_of(key)].pop(key, None)
            self._count(scope, -1)

    def is_full(self, scope: str | None) -> bool:
        return self._counts.get(scope, 0) >= self._cap.scope or len(self._keys) >= self._cap.namespace

    def victim(self, scope: str | None, worth: Worth) -> str | None:
        """The row to evict now that this scope has gained one, or None if no cap is passed."""
        own = self._counts.get(scope, 0)
        if own <= self._cap.scope:
            if len(self._keys) <= self._cap.namespace:
                return None
            if (most := max(self._by_count)) > own or own == 1:
                scope = next(iter(self._by_count[most]))
        victims = self._victims.get(scope, [])
        while victims:
            reckoned, key = victims.pop()
            if key in self._keys and worth(key) == reckoned:
                return key
        victims = self._victims[scope] = self._least_useful(scope, worth)
        return victims.pop()[1] if victims else None

    def _least_useful(self, scope: str | None, worth: Worth) -> list[tuple[int, str]]:
        """The worst of a sample, the very worst last. Reading every row would hold the loop up."""
        names = list(self._candidates[scope])
        sample = self._chance.sample(names, min(_SAMPLE, len(names)))
        ranked = sorted((value, key) for key in sample if (value := worth(key)) is not None)
        return ranked[: len(ranked) // _SAMPLED_PER_VICTIM or 1][::-1]

    def _count(self, scope: str | None, change: int) -> None:
        if before := self._counts.pop(scope, 0):
            del self._by_count[before][scope]
            if not self._by_count[before]:
                del self._by_count[before]
        if after := before + change:
            self._counts[scope] = after
            self._by_count[after][scope] = None
        else:
            self._candidates.pop(scope, None)
            self._victims.pop(scope, None)
