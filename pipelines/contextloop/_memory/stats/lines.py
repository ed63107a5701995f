"""What statistics and apps' lines offer to a context, and a subject's statistics as numbers."""

from collections.abc import Callable, Iterator

from contextloop._memory.context import ranks
from contextloop._memory.context.line import Line, named
from contextloop._memory.context.related import Related, related_subjects
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.stats import windows
from contextloop._memory.stats.records import METRIC, Stat
from contextloop._memory.view import View

MAX_SHOWN = 20
"""The most statistics, and the most lines, that one subject offers. It bounds the time of a render."""


def own_windows(view: View, subject: str, now: int) -> list[windows.Window]:
    """The subject's own statistics, as the reader of its context may see them."""
    root = related_subjects(view, view.snapshot(subject) or Snapshot(subject))[0]
    return windows.windows(view.stats(subject), _allows(view, root), now)


def stat_numbers(view: View, subject: str, now: int) -> dict[str, float]:
    found = own_windows(view, subject, now)
    return {name: number for window in found for name, number in window.numbers().items()}


def related_numbers(view: View, root: Snapshot, now: int) -> dict[str, float]:
    """The statistics of every subject in a context. Of two with one name, the nearer stands."""
    numbers: dict[str, float] = {}
    for related in related_subjects(view, root):
        bare = [(name, hops) for name, hops in _neighbours(related) if view.snapshot(name) is None]
        for name, hops in [(related.snapshot.subject, related.hops), *bare]:
            for window in windows.windows(view.stats(name), _allows(view, related._replace(hops=hops)), now):
                numbers = window.numbers() | numbers
    return numbers


def stat_lines(view: View, related: Related, now: int) -> Iterator[Line]:
    yield from _lines(view, related, now)
    # A subject that events were only regrouped to has statistics but no snapshot, so nothing has reached it.
    for subject, hops in _neighbours(related):
        if view.stats(subject) and view.snapshot(subject) is None:
            yield from _lines(view, related._replace(snapshot=Snapshot(subject), hops=hops), now)


def _allows(view: View, related: Related) -> Callable[[Stat], bool]:
    """A reader with a scope sees that scope's records and those with none. Any other reader sees all."""
    root = view.snapshot(related.root)
    scope = root.scope if root else None
    return lambda stat: related.allows(stat.owner) and (scope is None or stat.scope in (None, scope))


def _neighbours(related: Related) -> Iterator[tuple[str, int]]:
    snapshot = related.snapshot
    if snapshot.subject == related.root and snapshot.run:
        yield from ((subject, 0) for subject in (*snapshot.run.about, *snapshot.run.reads))
    if not related.hops:
        yield from (
            (link.target, 1) for link in snapshot.links if not link.removed and related.allows(link.owner)
        )


def _lines(view: View, related: Related, now: int) -> Iterator[Line]:
    subject = related.snapshot.subject
    if not (stats := view.stats(subject)):
        return
    allows = _allows(view, related)
    distance = ranks.PER_HOP * related.hops
    place = "" if subject == related.root else f" for {named(subject)}"
    for index, line in enumerate(windows.lines(stats, allows, now)[:MAX_SHOWN]):
        text = f"APP {line.name}{place}: {line.text}"
        yield Line("stat", text, ranks.APP_LINE.at(index) + distance, 0, text)
    for index, window in enumerate(windows.windows(stats, allows, now)[:MAX_SHOWN]):
        stat = window.stat
        name = named(stat.part) if stat.measure == METRIC else stat.name
        text = f"STAT {name} {stat.window_name}: {_reading(window)}{place}"
        rank = ranks.METRIC if stat.measure == METRIC else ranks.STAT
        yield Line("stat", text, rank.at(index) + distance, 1)


def _reading(window: windows.Window) -> str:
    measure, numbers = window.stat.measure, list(window.numbers().values())
    if measure == METRIC:
        return "count {}, p50 {}, p95 {}".format(*map(format_number, numbers))
    if measure == "ratio":
        return f"{_percent(numbers[0])} ({window.total:.0f} of {window.events})"
    if measure in ("count", "sum", "distinct"):
        return format_number(numbers[0])
    return f"{format_number(numbers[0])} ({measure} of {window.events})"


def _percent(ratio: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return ">99.9%" if 0.999 < ratio < 1 else f"{format_number(float(f'{100 * ratio:.3g}'))}%"


def format_number(number: float) -> str:
    """Two decimals, or four digits of a number below 100."""
    if abs(number) < 100 or abs(number) >= 1e15:
        return f"{number + 0.0:.4g}"
    return f"{number:.2f}".rstrip("0").rstrip(".")
