"""Printing. Whatever is passed in is shown as text: never as markup, nor as a terminal's escape codes."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
import msgspec
from rich.console import Console
from rich.text import Text

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_WIDTH = 100_000


def printable(value: object) -> str:
    """The value as text, with control characters other than newline and tab spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def styled(value: object, style: str) -> Text:
    """A table cell in a rich style, such as `red`."""
    return Text(printable(value), style)


def say(text: object = "") -> None:
    """Print a result on standard output."""
    click.echo(printable(text))


def note(text: object) -> None:
    """Print a remark on standard error, where it stays out of a pipe."""
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: object, *, one_line: bool = False) -> None:
    """Print plain values, dataclasses or records as JSON."""
    encoded = msgspec.json.encode(value)
    click.echo(encoded if one_line else msgspec.json.format(encoded, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """Print a table, aligning the columns named in `right` to the right. In a pipe, no row is wrapped."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(Text(heading), justify="right" if heading in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar on standard error, if that is a terminal, and yield the function that advances it.

    With no total, the bar only shows that work goes on. Call `note` freely meanwhile.
    """
    if not sys.stderr.isatty():
        yield lambda _amount: None
        return
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda amount: bar.advance(task, amount)
