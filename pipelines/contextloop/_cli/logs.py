"""The files that `import` and `backtest` are given: their events, and a report of what gave none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from contextloop._cli import output
from contextloop._events.admission import Admission
from contextloop._events.types import Event, Share
from contextloop._sources.files import Problem, read_file


@dataclass
class Counts:
    events: int = 0
    tool_calls: int = 0
    problems: int = 0


class Logs:
    """Read `events()` to its end, print the command's result, and then call `finish()`.

    Events that do not say what they share get `share`.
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
        self._files = paths
        self._admission = Admission(redact)
        self._share = share
        self._problems_shown = problems_shown

    def size(self) -> int | None:
        """The bytes to be read, or None if some come from a pipe."""
        paths = [Path(file) for file in self._files]
        if "-" in self._files or not all(path.is_file() for path in paths):
            return None
        return sum(path.stat().st_size for path in paths)

    def events(self, advance: Callable[[int], None] = lambda _: None) -> Iterator[Event]:
        """The admitted events of each file in turn. `advance` is told of the bytes that are read."""
        for file in self._files:
            item = None
            for item in read_file(file, advance, self._admission):
                if isinstance(item, Problem):
                    self._report(item)
                else:
                    self.counts.events += 1
                    self.counts.tool_calls += item.type == "tool_call"
                    item.share = item.share or self._share
                    yield item
            if item is None:
                output.note(f"{'<stdin>' if file == '-' else file}: holds no events")

    def finish(self) -> None:
        """Say what is still to be said, and exit with status 1 if there was a problem."""
        if self._problems_shown is not None and self.counts.problems > self._problems_shown:
            output.note(f"... and {self.counts.problems - self._problems_shown:,} more")
        if self.counts.problems:
            raise SystemExit(1)

    def _report(self, problem: Problem) -> None:
        self.counts.problems += 1
        if self._problems_shown is None or self.counts.problems <= self._problems_shown:
            output.note(problem)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
