"""`contextloop stats`."""

import click

from contextloop._cli import output
from contextloop._cli.options import client_options, json_option
from contextloop._cli.reading import loaded_client, valid_subject
from contextloop._memory.stats.lines import format_number
from contextloop._wire.settings import Settings


@click.command()
@click.argument("subject", callback=valid_subject)
@client_options
@json_option
def stats(subject: str, settings: Settings, as_json: bool) -> None:
    """Print the statistics of SUBJECT: those of the workers' --app, and those of `metric` events."""
    with loaded_client(settings) as client:
        numbers = client.stats(subject)
    if as_json:
        output.print_json(numbers)
    elif numbers:
        rows = [(name, format_number(number)) for name, number in numbers.items()]
        output.print_table(["statistic", "value"], rows, right=["value"])
    else:
        output.note(f"No statistic of {subject} has an event in its window.")
