"""`contextloop import`."""

import collections
import sys
from collections.abc import Callable
from pathlib import Path

import click

from contextloop._cli import output
from contextloop._cli.options import json_option, kafka_options
from contextloop._cli.process_options import redact_option
from contextloop._client.loader import Loader
from contextloop._events.admission import Admission
from contextloop._sources.files import Problem, read_file
from contextloop._wire.settings import Settings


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
    admission = Admission(redact)
    types: collections.Counter[str] = collections.Counter()
    problems = 0
    with Loader(settings) as loader:
        with output.progress("Importing", _size(files)) as advance:
            for file in files:
                sent, refused = _load(file, loader, admission, advance)
                types += sent
                problems += refused
        with output.progress("Waiting for the loops"):
            loader.settle()
    if as_json:
        output.print_json({"events": types.total(), "tool_calls": types["tool_call"], "problems": problems})
    else:
        summary = (
            f"Imported {_count(types.total(), 'event')}, with {_count(types['tool_call'], 'tool call')}."
        )
        output.say(f"{summary} Skipped {_count(problems, 'problem')}." if problems else summary)
    if problems:
        raise SystemExit(1)


def _load(
    file: str, loader: Loader, admission: Admission, advance: Callable[[int], None]
) -> tuple[collections.Counter[str], int]:
    """The number of calls and of other events that were sent, and the number of problems."""
    sent: collections.Counter[str] = collections.Counter()
    problems = 0
    for item in read_file(file, advance, admission):
        if isinstance(item, Problem):
            output.note(item)
            problems += 1
        else:
            loader.send(item)
            sent["tool_call" if item.type == "tool_call" else "other"] += 1
    if not (sent or problems):
        output.note(f"{'<stdin>' if file == '-' else file}: holds no events")
    return sent, problems


def _size(files: tuple[str, ...]) -> int | None:
    """None if one of them is a pipe, whose length nobody knows."""
    paths = [Path(file) for file in files]
    if "-" in files or not all(path.is_file() for path in paths):
        return None
    return sum(path.stat().st_size for path in paths)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
