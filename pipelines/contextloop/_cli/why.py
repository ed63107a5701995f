"""`contextloop why`."""

import dataclasses
import textwrap

import click

from contextloop._advice.timeline import Moment, timeline
from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, say
from contextloop._cli.reading import loaded_client, note_unknown, valid_subject
from contextloop._events.times import format_time, to_datetime
from contextloop._memory.context.line import escape
from contextloop._wire.settings import Settings

_MARGIN = " " * len("14:32:00.000  ") + "  | "


@click.command()
@click.argument("subject", callback=valid_subject)
@client_options
@json_option
def why(subject: str, settings: Settings, as_json: bool) -> None:
    """Show what the agent of SUBJECT, such as run/4711, was told, what it did, and what came of it.

    Each context is the exact text of its receipt. Times are UTC.
    """
    # Every subject is loaded, since a receipt is shown only while all that it drew on still stands.
    with loaded_client(settings) as client:
        snapshot = client._transport.snapshot(subject)
        moments = timeline(snapshot, client._transport.receipts(subject))
    if as_json:
        print_json([dataclasses.asdict(each) | {"time": format_time(each.time)} for each in moments])
    elif snapshot is None:
        note_unknown(subject)
    else:
        _print(subject, moments)
        if dropped := snapshot.dropped.get("recent"):
            note(f"{dropped:,} earlier events have left the snapshot.")


def _print(subject: str, moments: list[Moment]) -> None:
    day = told = None
    for moment in moments:
        time = to_datetime(moment.time)
        if day != time.date():
            day = time.date()
            say(f"{subject}, {day} UTC")
        clock = time.time().isoformat("milliseconds")
        if moment.kind != "told":
            say(f"{clock}  {_describe(moment)}")
        elif moment.text in ("", told):
            say(f"{clock}  told {'the same' if moment.text else 'nothing'} ({moment.name})")
        else:
            told = moment.text
            say(f"{clock}  told ({moment.name})\n{textwrap.indent(told, _MARGIN)}")


def _describe(moment: Moment) -> str:
    line = f"called {moment.name}({moment.text})" if moment.kind == "call" else f"{moment.name} {moment.text}"
    line = line.rstrip() + (f" in {moment.origin}" if moment.origin else "")
    if moment.outcome:
        line += f" -> {moment.outcome if moment.outcome == 'ok' else moment.outcome.upper()}"
    return escape(f"{line}: {moment.detail}" if moment.detail else line)
