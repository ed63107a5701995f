"""What `contextloop backtest --app` adds to its report."""

from collections import Counter
from pathlib import Path
from typing import Any

from contextloop._cli import output
from contextloop._memory.stats import windows
from contextloop._memory.stats.lines import format_number, stat_numbers
from contextloop._topology.in_memory import Pipeline
from contextloop.pipeline._loading import load

_ROWS_SHOWN = 40
_REASONS_SHOWN = 5


class AppTrial:
    """Raises `InvalidSetting` for a bad file. With no file, it reports nothing."""

    def __init__(self, path: Path | None) -> None:
        self._has_app = path is not None
        self._dead_letters: Counter[str] = Counter()
        self.pipeline = Pipeline(
            (), load(path) if path else None, lambda why: self._dead_letters.update([why])
        )

    def report(self, now: int) -> dict[str, Any]:
        """The statistics and lines by subject, as they stood at the last event, and what was left out."""
        if not self._has_app:
            return {}
        stats, lines = {}, {}
        for subject in sorted(self.pipeline.published.by_subject):
            if numbers := stat_numbers(self.pipeline, subject, now):
                stats[subject] = numbers
            if found := windows.lines(self.pipeline.stats(subject), lambda _line: True, now):
                lines[subject] = [f"{line.name}: {line.text}" for line in found]
        skipped, dead_letters = dict(self.pipeline.skipped), dict(self._dead_letters.most_common())
        return {"stats": stats, "lines": lines, "skipped": skipped, "dead_letters": dead_letters}

    def print(self, now: int) -> None:
        if not (report := self.report(now)):
            return
        rows = [
            (subject, f"{name}: {format_number(number)}")
            for subject, numbers in report["stats"].items()
            for name, number in numbers.items()
        ]
        rows += [(subject, line) for subject, lines in report["lines"].items() for line in lines]
        output.say()
        if rows:
            output.print_table(["subject", "at the end of the log"], rows[:_ROWS_SHOWN])
        else:
            output.say("At the end of the log, the app has no statistic or line to show.")
        if len(rows) > _ROWS_SHOWN:
            output.say(f"... and {len(rows) - _ROWS_SHOWN:,} more; --json lists them all.")
        for reason, count in report["skipped"].items():
            output.say(f"{count:,} left out: {reason}")
        for reason, count in self._dead_letters.most_common(_REASONS_SHOWN):
            output.say(f"{count:,} dead letters: {reason}")
        if len(self._dead_letters) > _REASONS_SHOWN:
            output.say(f"{self._dead_letters.total():,} dead letters in all; --json gives every reason.")
