"""`contextloop import`."""

import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from contextloop._cli import output
from contextloop._cli.options import json_option, kafka_options
from contextloop._cli.process_options import redact_option
from contextloop._client.loader import Loader
from contextloop._client.repeats import Repeats
from contextloop._events.admission import Admission
from contextloop._events.types import Event
from contextloop._sources import claude_code, transcripts
from contextloop._sources.files import Problem, read_file
from contextloop._wire.settings import Settings


@dataclass
class _Counts:
    events: int = 0
    tool_calls: int = 0
    problems: int = 0


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1)
@redact_option
@json_option
@kafka_options
def import_(files: tuple[str, ...], redact: list[str], as_json: bool, settings: Settings) -> None:
    """Load files, and return once their events are in the context.

    A FILE is JSON Lines or a JSON array, gzipped or not; "-", or no FILE, is standard input. It may hold
    events, OpenAI or Anthropic transcripts, Claude Code's logs, or OTLP traces (also in protobuf).

    Each bad event is named by file, line and field on standard error. The rest are loaded, and the
    exit status is then 1.
    """
    if not files and sys.stdin.isatty():
        raise click.UsageError("name a file, or pipe events to standard input")
    files = files or ("-",)
    counts = _Counts()
    with Loader(settings) as loader:
        with output.progress("Importing", _size(files)) as advance:
            events = _read(files, Admission(redact), advance, counts)
            for event in _without_repeats(events, Repeats(settings)):
                loader.send(event)
        with output.progress("Waiting for the loops"):
            loader.settle()
    if as_json:
        output.print_json(counts)
    else:
        summary = f"Imported {_count(counts.events, 'event')}, with {_count(counts.tool_calls, 'tool call')}."
        output.say(f"{summary} Skipped {_count(counts.problems, 'problem')}." if counts.problems else summary)
    if counts.problems:
        raise SystemExit(1)


def _read(
    files: tuple[str, ...], admission: Admission, advance: Callable[[int], None], counts: _Counts
) -> Iterator[Event]:
    """The events of the files. Problems are printed as they are met."""
    for file in files:
        item = None
        for item in read_file(file, advance, admission):
            if isinstance(item, Problem):
                output.note(item)
                counts.problems += 1
            else:
                counts.events += 1
                counts.tool_calls += item.type == "tool_call"
                yield item
        if item is None:
            output.note(f"{'<stdin>' if file == '-' else file}: holds no events")


def _without_repeats(events: Iterator[Event], repeats: Repeats) -> Iterator[Event]:
    """A transcript or a log is a run from its start, so what precedes an event that is known is known too."""
    for run, group in itertools.groupby(events, _whole_run):
        if run is None:
            yield from group
        else:
            # A log of requests repeats the whole conversation on each line.
            yield from repeats.unseen(list({event.id: event for event in group}.values()))


def _whole_run(event: Event) -> str | None:
    return event.subject if event.id and event.source in (transcripts.SOURCE, claude_code.SOURCE) else None


def _size(files: tuple[str, ...]) -> int | None:
    """None if one of them is a pipe, whose length nobody knows."""
    paths = [Path(file) for file in files]
    if "-" in files or not all(path.is_file() for path in paths):
        return None
    return sum(path.stat().st_size for path in paths)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
