"""The files that `import` and `backtest` are given: their events, and an account of how they were read."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from contextloop._cli import output
from contextloop._events.types import Event, Share
from contextloop._events.validation import Validator
from contextloop._sources import formats
from contextloop._sources.files import Problem, name_of, read_log
from contextloop._sources.folders import logs_under
from contextloop._sources.tally import Tally

_EXAMPLES = 3
# Until a file shows a known format, this many of its problems are held back.
_HELD = 100
# A file in a folder that is named so, and is not JSON, may be a log that was cut short.
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson", ".traj"}
_WITHOUT_CALLS = {formats.EVENTS, formats.CLOUDEVENTS, formats.ALERTS}


@dataclass
class Counts:
    events: int = 0
    tool_calls: int = 0
    problems: int = 0


@dataclass
class _Files:
    """Some files of one kind: how many, and the first few names."""

    count: int = 0
    tool_calls: int = 0
    names: list[str] = field(default_factory=list)

    def add(self, name: str, tool_calls: int = 0) -> None:
        self.count += 1
        self.tool_calls += tool_calls
        self.names = [*self.names, name][:_EXAMPLES]

    def listed(self) -> str:
        more = self.count - len(self.names)
        return ", ".join(self.names) + (f" and {more:,} more" if more else "")


class Logs:
    """Read `events()` to its end, print the command's result, and then call `finish()`.

    A path may be a folder. Events that do not say what they share get `share`.
    Problems are printed on standard error as they are met, up to `problems_shown` if that is given.
    """

    def __init__(
        self,
        paths: Sequence[str],
        *,
        redact: Sequence[str] = (),
        share: Share = "common",
        problems_shown: int | None = None,
    ) -> None:
        self.counts = Counts()
        self._logs = [
            (path, list(logs_under(path)) if path != "-" and Path(path).is_dir() else None) for path in paths
        ]
        self._validator = Validator(redact)
        self._share = share
        self._problems_shown = problems_shown
        self._unshown = 0
        self._read: dict[str, _Files] = {}
        self._left_out: Counter[str] = Counter()
        self._without_calls, self._unknown = _Files(), _Files()
        self._lists_formats = False

    def size(self) -> int | None:
        """The bytes to be read, or None if some come from a pipe."""
        logs = (log for path, found in self._logs for log in ([[path]] if found is None else found))
        files = [file for log in logs for file in log]
        if "-" in files or not all(Path(file).is_file() for file in files):
            return None
        return sum(Path(file).stat().st_size for file in files)

    def events(self, advance: Callable[[int], None] = lambda _: None) -> Iterator[Event]:
        """The validated events of each file in turn. `advance` is told of the bytes that are read."""
        for path, found in self._logs:
            if found is None:
                yield from self._events_of([path], advance, is_named=True)
                continue
            before = self._recognised()
            for log in found:
                yield from self._events_of(log, advance, is_named=False)
            if self._recognised() == before:
                self._lists_formats = True
                self._report(Problem(path, 0, "", "holds no file in a known format"))

    def finish(self) -> None:
        """Say what is still to be said, and exit with status 1 if there was a problem."""
        if self._unshown:
            output.note(f"... and {self._unshown:,} more")
        # Our own events are read as they are written, so a report on them alone would say nothing.
        for name, files in self._read.items() if self._read.keys() != {formats.EVENTS} else ():
            output.note(
                f"Read {name}: {counted(files.count, 'file')}, {counted(files.tool_calls, 'tool call')}."
            )
        if left_out := +self._left_out:
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.most_common())
            output.note(f"Left out: {reasons}.")
        if self._without_calls.count:
            output.note(f"No tool call was found in {self._without_calls.listed()}.")
        if self._unknown.count:
            output.note(f"Passed over, as in no known format: {self._unknown.listed()}.")
        if self._lists_formats:
            output.note(f"The known formats are {', '.join(formats.KNOWN)}.")
        if self.counts.problems:
            raise SystemExit(1)

    def _events_of(
        self, log: list[str], advance: Callable[[int], None], *, is_named: bool
    ) -> Iterator[Event]:
        """A folder may hold anything, so a file of no known format there is given up, and is no problem."""
        tally, calls = Tally(), self.counts.tool_calls
        name = name_of(log[0]) if len(log) == 1 else str(Path(log[0]).parent)
        held: list[Problem] = []
        unheld = 0
        with contextlib.closing(read_log(log, tally, advance, self._validator)) as items:
            for item in items:
                if tally.formats or tally.is_unreadable:
                    self._release(held, unheld)
                    held, unheld = [], 0
                    yield from self._take(item)
                elif isinstance(item, Problem) and len(held) < _HELD:
                    held.append(item)
                elif is_named:
                    unheld += 1
                else:
                    break
        if tally.formats:
            self._release(held, unheld)
            self._count(name, tally, self.counts.tool_calls - calls)
        elif held and (is_named or (tally.has_broken_json and _JSON_SUFFIXES & set(Path(name).suffixes))):
            self._lists_formats = True
            self._release(held[:_EXAMPLES], len(held[_EXAMPLES:]) + unheld)
        elif held:
            self._unknown.add(name)
        elif is_named and not tally.is_unreadable:
            output.note(f"{name}: holds no events")
        elif not tally.is_unreadable:
            self._without_calls.add(name)

    def _take(self, item: Event | Problem) -> Iterator[Event]:
        if isinstance(item, Problem):
            self._report(item)
        else:
            self.counts.events += 1
            self.counts.tool_calls += item.type == "tool_call"
            item.share = item.share or self._share
            yield item

    def _count(self, name: str, tally: Tally, tool_calls: int) -> None:
        self._read.setdefault(" and ".join(sorted(tally.formats)), _Files()).add(name, tool_calls)
        self._left_out.update(tally.left_out)
        if not tool_calls and not tally.formats <= _WITHOUT_CALLS:
            self._without_calls.add(name)

    def _recognised(self) -> int:
        return sum(files.count for files in self._read.values())

    def _release(self, problems: list[Problem], unshown: int) -> None:
        for problem in problems:
            self._report(problem)
        self.counts.problems += unshown
        self._unshown += unshown

    def _report(self, problem: Problem) -> None:
        shown = self.counts.problems - self._unshown
        self.counts.problems += 1
        if self._problems_shown is None or shown < self._problems_shown:
            output.note(problem)
        else:
            self._unshown += 1


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
