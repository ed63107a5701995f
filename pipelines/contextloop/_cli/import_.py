"""`contextloop import`."""

import itertools
import sys
from collections.abc import Iterator

import click

from contextloop._cli import output
from contextloop._cli.logs import Logs, counted
from contextloop._cli.options import json_option, kafka_options, share_option
from contextloop._cli.process_options import redact_option
from contextloop._client.kafka.loader import Loader
from contextloop._client.kafka.repeats import Repeats
from contextloop._events.types import Event, Share
from contextloop._sources.formats import RUN_SOURCES
from contextloop._wire.settings import Settings


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1)
@redact_option
@share_option
@json_option
@kafka_options
def import_(
    files: tuple[str, ...], redact: list[str], share: Share, as_json: bool, settings: Settings
) -> None:
    """Load files, and return once their events are in the context.

    A FILE is JSON Lines or a JSON array, gzipped or not, or a folder of them; "-", or no FILE, is standard
    input. It may hold events, traces, the messages of a model's API or a framework, or the logs of an agent
    such as Claude Code, Codex or Gemini CLI. What was recognised and left out is told on standard error.

    Each bad event is named by file, line and field on standard error. The rest are loaded, and the
    exit status is then 1.
    """
    if not files and sys.stdin.isatty():
        raise click.UsageError("name a file, or pipe events to standard input")
    logs = Logs(files or ("-",), redact=redact, share=share)
    with Loader(settings) as loader:
        with output.progress("Importing", logs.size()) as advance:
            for event in _without_repeats(logs.events(advance), Repeats(settings)):
                loader.send(event)
        with output.progress("Waiting for the loops"):
            loader.wait_until_processed()
    counts = logs.counts
    if as_json:
        output.print_json(counts)
    else:
        skipped = f" Skipped {counted(counts.problems, 'problem')}." if counts.problems else ""
        events, calls = counted(counts.events, "event"), counted(counts.tool_calls, "tool call")
        output.say(f"Imported {events}, with {calls}.{skipped}")
    logs.finish()


def _without_repeats(events: Iterator[Event], repeats: Repeats) -> Iterator[Event]:
    """A transcript or a log is a run from its start, so what precedes an event that is known is known too."""
    for run, group in itertools.groupby(events, _whole_run):
        if run is None:
            yield from group
        else:
            # A log of requests repeats the whole conversation on each line.
            yield from repeats.unseen(list({event.id: event for event in group}.values()))


def _whole_run(event: Event) -> str | None:
    return event.subject if event.id and event.source in RUN_SOURCES else None
