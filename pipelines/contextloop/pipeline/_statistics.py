"""Statistics, as agents of the app: those that a file defines, and those of plain `metric` events."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from contextloop._events.expressions import Expression, Template
from contextloop._events.text import to_json
from contextloop._memory.stats import metrics, windows
from contextloop._memory.stats.records import MEASURES, METRIC, OTHERS
from contextloop.pipeline._checks import BadField, Duration, check_duration, check_type, duration_name
from contextloop.pipeline._streams import Event, Stream
from contextloop.pipeline._tables import MAX_ROWS, Declared
from contextloop.pipeline._turn import current

if TYPE_CHECKING:
    from contextloop.pipeline._app import App

T = TypeVar("T")

METRIC_WINDOW = "1h"

_FIELDS = tuple(Event.__dataclass_fields__)
_EVERY_EVENT = ("", "true", "yes", "null", "~", "*", "@")


class Statistic(Declared):
    """A published table whose rows are sliding windows."""

    _kind = "stat"

    def __init__(self, name: str, measure: str, window: Duration, shared: bool, max_rows: int) -> None:
        super().__init__(name, shared, max_rows)
        self._measure = measure
        self._window = check_duration(window, "window")
        self._window_name = duration_name(window, self._window)

    def add(self, subject: str, value: float | str, part: str = "") -> None:
        turn = current()
        if turn.time <= turn.now - self._window:
            turn.skipped["late"] = 1
            return
        place = self._place(turn, subject)._replace(part=part)
        if not turn.has_room(place, self._max_rows):
            turn.skipped["over_cap"] = 1
            # The total stays right for those who may see every owner's events.
            place = place._replace(owner=place.owner and OTHERS)
            if not turn.has_room(place, self._max_rows):
                return
        old = turn.read(place)
        buckets = windows.added(
            old.buckets if old else [], self._measure, self._window, value, turn.time, turn.now
        )
        stat = self._stat(
            turn,
            place,
            buckets[-1].time + self._window,
            measure=self._measure,
            window=self._window,
            window_name=self._window_name,
            buckets=buckets,
        )
        turn.write(place, stat, self._max_rows)


def declare_metrics(app: "App") -> None:
    table = app._declare(Statistic(METRIC, METRIC, METRIC_WINDOW, False, MAX_ROWS))

    @app.agent(metrics.TYPE, name=table._id)
    async def summarise(stream: Stream[Any]) -> None:
        async for subject, event in stream.group_by(lambda each: [each.subject, *each.about]).items():
            for name, value in metrics.readings(event.payload).items():
                table.add(subject, value, name)


def declare(
    app: "App",
    name: str,
    types: str | Sequence[str],
    window: Duration,
    by: str | None,
    when: str | None,
    shared: bool,
    max_rows: int,
    measures: Mapping[str, str | bool],
) -> None:
    """Raises `BadField`."""
    measure, text = _only(measures)
    wanted = sorted(map(check_type, types if isinstance(types, list | tuple) and types else [types]))
    if by is not None and "{" not in str(by) and str(by).partition(".")[0] in _FIELDS:
        raise BadField("by", f'expected a subject with expressions in braces, such as "name/{{{by}}}"')
    subject = _parsed(Template, "by", "{subject}" if by is None else by)
    condition = _parsed(Expression, "when", "@" if when is None else when)
    counts_all = measure == "count" and str(text).strip().lower() in _EVERY_EVENT
    expression = _parsed(Expression, measure, "@" if counts_all else text)
    table = app._declare(Statistic(name, measure, window, shared, max_rows))
    pieces = [piece if isinstance(piece, str) else piece.tree for piece in subject.pieces]
    table._define(wanted, table._window, pieces, condition.tree, measure, expression.tree)

    def key(event: Event[Any]) -> str | None:
        document = _document(event)
        return subject.fill(document) if condition.holds(document) else None

    @app.agent(*wanted, name=table._id)
    async def measure_each(stream: Stream[Any]) -> None:
        async for found, event in stream.group_by(key).items():
            if (value := _value(measure, expression, _document(event))) is not None:
                table.add(found, value)


def _only(measures: Mapping[str, str | bool]) -> tuple[str, str | bool]:
    for unknown in measures.keys() - MEASURES:
        known = "name, type, window, by, when, shared, max_rows"
        raise BadField(unknown, f"is not one of {known}, nor a measure: {', '.join(MEASURES)}")
    if len(measures) != 1:
        raise BadField([*measures, "measure"][-2:][0], f"expected exactly one of {', '.join(MEASURES)}")
    return next(iter(measures.items()))


def _parsed(kind: Callable[[str, Sequence[str]], T], field: str, text: object) -> T:
    if not isinstance(text, str) or not text.strip():
        raise BadField(field, f"expected an expression, found {text!r}")
    try:
        return kind(text.strip(), _FIELDS)
    except ValueError as error:
        raise BadField(field, str(error)) from None


def _document(event: Event[Any]) -> dict[str, Any]:
    return {name: getattr(event, name) for name in _FIELDS}


def _value(measure: str, expression: Expression, document: dict[str, Any]) -> float | str | None:
    """What the event adds to the statistic, or None for nothing."""
    if measure == "ratio":
        return float(expression.holds(document))
    if measure == "count":
        return 1.0 if expression.holds(document) else None
    value = expression.value(document)
    if value is None:
        return None
    if measure == "distinct":
        return to_json(value)
    if not metrics.is_number(value):
        hint = "; wrap it in to_number()" if isinstance(value, str) else ""
        raise ValueError(f"`{expression.text}` is not a number up to {metrics.LARGEST:g}{hint}")
    return float(value)
