"""`contextloop watch`."""

import itertools
from collections.abc import Sequence

import click

from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, say
from contextloop._cli.reading import budget_option, context_json, loaded_client, valid_patterns
from contextloop._wire.settings import Settings


@click.command()
@click.argument("subjects", metavar="[SUBJECT]...", nargs=-1, callback=valid_patterns)
@click.option("--count", type=click.IntRange(min=1), metavar="N", help="Stop after N updates.")
@budget_option
@client_options
@json_option
def watch(subjects: Sequence[str], count: int | None, budget: int, settings: Settings, as_json: bool) -> None:
    """Print the context of each SUBJECT, or of every subject, whenever it changes.

    A trailing * matches a prefix, as in 'run/*'. With --json, each update is one line.
    """
    with loaded_client(settings) as client, client.watch(*subjects, budget=budget) as updates:
        note(f"Watching {', '.join(subjects) or 'every subject'}. Press Ctrl-C to stop.")
        for update in itertools.islice(updates, count):
            if as_json:
                print_json(context_json(update), one_line=True)
            else:
                say(f"{update.text or update.subject + ' is empty'}\n")
