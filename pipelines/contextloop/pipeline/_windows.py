"""Tumbling and hopping windows over a table. One row holds all of a key's open windows, by their starts."""

import copy
import operator
from collections.abc import Callable
from types import GenericAlias
from typing import Any, Generic, Self, TypeVar

from contextloop.pipeline._checks import BadField, Duration, check_duration
from contextloop.pipeline._tables import MISSING, Key, Table, decoder
from contextloop.pipeline._turn import current

V = TypeVar("V")

MAX_OPEN = 500


class WindowedTable(Generic[V]):
    """A table with a value for each key and window, from `Table.tumbling` or `Table.hopping`.

    Windows go by event time, and start at multiples of their step since 1970.
    """

    def __init__(self, table: Table[V], size: Duration, step: Duration, expires: Duration) -> None:
        self._size, self._step = check_duration(size, "size"), check_duration(step, "step")
        life = self._size + check_duration(expires, "expires")
        if self._size % self._step:
            raise BadField("step", "expected one that divides the window's size")
        if life > MAX_OPEN * self._step:
            raise BadField("expires", f"each key would have over {MAX_OPEN} open windows; take a longer step")
        self._default = table._default
        self._table: Table[Any] = table
        table._define(self._size, self._step)
        table._default, table._life = dict, life  # type: ignore[assignment]
        table._decode = decoder(GenericAlias(dict, (int, table._value_type)))

    def __getitem__(self, key: Key) -> "Windows[V]":
        return Windows(self, key)

    def __setitem__(self, key: Key, value: "V | Windows[V]") -> None:
        """Set the value in every open window that holds the event's time."""
        if not isinstance(value, Windows):  # After `table[key] += 1`, the windows have their values.
            self[key]._update(lambda _start: copy.deepcopy(value))

    def __delitem__(self, key: Key) -> None:
        """Delete all of the key's windows."""
        del self._table[key]

    def __iter__(self) -> Any:
        return iter(self._table)


class Windows(Generic[V]):
    """One key's windows. `+=`, `-=` and `apply` change every open window that holds the event's time."""

    def __init__(self, table: WindowedTable[V], key: Key) -> None:
        self._table = table
        self._key = key
        self._turn = turn = current()
        self._closed_until = turn.now - table._table._life

    def current(self) -> V:
        """The value of the newest window that holds the event's time."""
        return self._copy(self._turn.time)

    def now(self) -> V:
        """The value of the oldest window that holds the present. If they hop, it has seen the most."""
        return self._copy(self._turn.now - self._table._size + self._table._step)

    def delta(self, ago: Duration) -> V:
        """What `current` would have been for an event that long before."""
        return self._copy(self._turn.time - check_duration(ago, "delta"))

    def apply(self, operation: Callable[[V, Any], V], operand: Any) -> Self:
        """Replace each window's value with `operation(value, operand)`, as in `apply(max, 3)`."""
        self._update(lambda start: operation(self._value(start), operand))
        return self

    def __iadd__(self, operand: Any) -> Self:
        return self.apply(operator.add, operand)

    def __isub__(self, operand: Any) -> Self:
        return self.apply(operator.sub, operand)

    def _copy(self, time: int) -> V:
        """Changing one window's value in place would leave out the others that overlap it."""
        return copy.deepcopy(self._value(time - time % self._table._step))

    def _value(self, start: int) -> V:
        windows = self._table._table[self._key]
        value: V = windows.get(start, MISSING) if start > self._closed_until else MISSING
        if value is not MISSING:
            return value
        if self._table._default is None:
            raise KeyError(self._key)
        return self._table._default()

    def _update(self, value_at: Callable[[int], Any]) -> None:
        size, step, rows = self._table._size, self._table._step, self._table._table
        newest = self._turn.time - self._turn.time % step
        changed = {
            start: value_at(start) for start in range(newest, max(newest - size, self._closed_until), -step)
        }
        if not changed:
            self._turn.skipped["late"] = 1
            return
        kept = {start: value for start, value in rows[self._key].items() if start > self._closed_until}
        rows[self._key] = kept | changed
