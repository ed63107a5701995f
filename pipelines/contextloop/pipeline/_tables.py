"""Tables and lines. They are declarations: the rows belong to whichever runtime is running the agent."""

import contextlib
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec
from msgspec import msgpack

from contextloop._events.limits import SUBJECT_CHARS
from contextloop._events.text import clip, to_json, well_formed
from contextloop._memory.keys import digest
from contextloop._memory.stats.app_records import AppRow
from contextloop._memory.stats.records import LINE, Stat
from contextloop._record import Time
from contextloop.pipeline._checks import BadField, Duration, check_duration, check_name
from contextloop.pipeline._storage import Place
from contextloop.pipeline._turn import Turn, current

if TYPE_CHECKING:
    from contextloop.pipeline._windows import WindowedTable

V = TypeVar("V")
Key = str | tuple[Any, ...]

MAX_ROWS = 100_000
ROW_BYTES = 64 << 10
LINE_CHARS = 500

MISSING: Any = object()
_PLAIN = (int, float, str, bool, list, dict, type(None))
_WHITE_SPACE = re.compile(r"\s+")


def decoder(value_type: Any) -> Callable[[bytes], Any]:
    """A subclass of a plain type, such as `Counter`, is made from the plain value that was stored."""
    return msgpack.Decoder(value_type, dec_hook=lambda kind, plain: kind(plain)).decode


def _type_of(default: object) -> Any:
    """What values are read back as. Plain data is left open, so that a count may become a float."""
    kind = type(default)
    if kind in _PLAIN:
        return Any
    with contextlib.suppress(TypeError, msgspec.MsgspecError):
        if type(decoder(kind)(msgpack.encode(default))) is kind:
            return kind
    raise BadField("default", f"a {kind.__name__} cannot be stored; use plain data, a Counter or a dataclass")


class Declared:
    """What tables, lines and statistics have in common."""

    _kind: str

    def __init__(self, name: str, shared: bool, max_rows: int) -> None:
        if not isinstance(shared, bool):
            raise BadField("shared", f"expected true or false, found {shared!r}")
        if type(max_rows) is not int or max_rows < 1:
            raise BadField("max_rows", f"expected a whole number, 1 or more; found {max_rows!r}")
        self._name = check_name(name)
        self._shared = shared
        self._max_rows = max_rows
        self._define()

    def _define(self, *meaning: object) -> None:
        """The rows are stored under a digest of their meaning, so a changed definition starts afresh."""
        self._digest = digest(to_json([self._shared, *meaning])).hex()
        self._id = f"{self._kind}/{self._name}/{self._digest}"

    def _place(self, turn: Turn, key: Key) -> Place:
        """A partition sees only its own keys' events, so any other row would depend on the partitioning."""
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        if str(first) != turn.key:
            raise ValueError(
                f"{self._name}[{key!r}] is not under the stream's key, {turn.key!r}. "
                "Use that key or a tuple that starts with it, or regroup the stream with `group_by`"
            )
        part = msgspec.json.encode(rest).decode() if rest else ""
        if len(part) > SUBJECT_CHARS:
            raise ValueError(
                f"a key of {self._name} has over {SUBJECT_CHARS} characters after its first item"
            )
        if self._shared:
            return Place(self._id, turn.key, "", "", part)
        return Place(self._id, turn.key, turn.owner or "", turn.scope or "", part)

    def _stat(self, turn: Turn, place: Place, expires: int, **fields: Any) -> Stat:
        return Stat(
            version=turn.version,
            subject=place.key,
            name=self._name,
            owner=place.owner or None,
            scope=place.scope or None,
            definition=self._digest,
            updated=turn.now,
            expires=Time(expires),
            **{"part": place.part, **fields},
        )


class Cell:
    """A row's value during a turn. `unchanged` is the encoding that needs no write."""

    __slots__ = ("unchanged", "value")

    def __init__(self, value: Any, unchanged: bytes | None) -> None:
        self.value = value
        self.unchanged = unchanged


class Table(Declared, Generic[V]):
    """Values by key, from `App.Table`. A value may also be changed in place."""

    _kind = "table"

    def __init__(
        self,
        name: str,
        default: Callable[[], V] | None,
        value_type: Any,
        expires: Duration,
        shared: bool,
        max_rows: int,
    ) -> None:
        super().__init__(name, shared, max_rows)
        if default is not None and not callable(default):
            raise BadField("default", f"expected what makes a value, such as `int`; found {default!r}")
        if value_type is None:
            value_type = Any if default is None else _type_of(default())
        self._default = default
        self._value_type = value_type
        self._decode = decoder(value_type)
        self._life = check_duration(expires, "expires")

    def __getitem__(self, key: Key) -> V:
        cell = self._cell(key)
        if cell.value is MISSING:
            if self._default is None:
                raise KeyError(key)
            cell.value = self._default()
            if cell.unchanged == b"":  # Only reading a default makes no row.
                cell.unchanged = msgpack.encode(cell.value)
        value: V = cell.value
        return value

    def __setitem__(self, key: Key, value: V) -> None:
        cell = self._cell(key)
        cell.value, cell.unchanged = value, None

    def __delitem__(self, key: Key) -> None:
        """Unlike a dict, it does not mind a missing key."""
        self[key] = MISSING

    def __contains__(self, key: Key) -> bool:
        return self._cell(key).value is not MISSING

    def __iter__(self) -> Any:
        raise TypeError("a table is spread over the workers, so an agent cannot list its keys")

    def get(self, key: Key, default: Any = None) -> Any:
        return default if self._cell(key).value is MISSING else self[key]

    def tumbling(self, size: Duration, expires: Duration | None = None) -> "WindowedTable[V]":
        """Keep a value for each window of `size`. A window takes late events until `expires` past its end."""
        return self.hopping(size, size, expires)

    def hopping(self, size: Duration, step: Duration, expires: Duration | None = None) -> "WindowedTable[V]":
        """As `tumbling`, with windows that overlap: one starts every `step`."""
        from contextloop.pipeline._windows import WindowedTable

        return WindowedTable(self, size, step, size if expires is None else expires)

    def _cell(self, key: Key) -> Cell:
        turn = current()
        place = self._place(turn, key)
        cell: Cell | None = turn.values.get(place)
        if cell is None:
            row = turn.read(place)
            cell = Cell(MISSING, b"") if row is None else Cell(self._checked(row.value), row.value)
            turn.values[place] = held = cell
            turn.savers.append(lambda: self._save(turn, place, held))
        return cell

    def _save(self, turn: Turn, place: Place, cell: Cell) -> None:
        data = b"" if cell.value is MISSING else msgpack.encode(cell.value)
        if data == cell.unchanged:
            return
        if len(data) > ROW_BYTES:
            raise ValueError(f"a row of {self._name} takes {len(data):,} bytes; the limit is {ROW_BYTES:,}")
        if data:
            self._checked(data)  # The event that wrote a bad value fails, and not every later one.
        turn.write(place, AppRow(Time(turn.now + self._life), data) if data else None, self._max_rows)

    def _checked(self, data: bytes) -> Any:
        try:
            return self._decode(data)
        except msgspec.DecodeError as error:
            raise ValueError(
                f"a value of {self._name} does not fit its type: {error}. A new type needs a new table name"
            ) from None


class Lines(Declared):
    """Lines of context by subject, from `App.Lines`. Whoever reads a subject is shown its lines."""

    _kind = "lines"

    def __init__(self, name: str, expires: Duration, shared: bool, max_rows: int) -> None:
        super().__init__(name, shared, max_rows)
        self._life = check_duration(expires, "expires")

    def __setitem__(self, key: Key, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a line of {self._name} is text, not {type(text).__name__}")
        turn = current()
        place = self._place(turn, key)
        text = clip(_WHITE_SPACE.sub(" ", well_formed(text)).strip(), LINE_CHARS)
        line = self._stat(turn, place, turn.now + self._life, measure=LINE, text=text)
        turn.write(place, line if text else None, self._max_rows)

    def __delitem__(self, key: Key) -> None:
        """Unlike a dict, it does not mind a missing key."""
        self[key] = ""
