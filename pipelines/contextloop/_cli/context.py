"""`contextloop context`."""

import click

from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, say
from contextloop._cli.reading import budget_option, context_json, loaded_client, note_unknown, valid_subject
from contextloop._wire.settings import Settings


@click.command()
@click.argument("subject", callback=valid_subject)
@budget_option
@client_options
@json_option
def context(subject: str, budget: int, settings: Settings, as_json: bool) -> None:
    """Print what an agent would be told about SUBJECT, such as run/4711 or ticket/42.

    With --json, it also gives the status, the tokens and the whole snapshot.
    """
    with loaded_client(settings) as client:
        found = client.context(subject, budget=budget)
    if as_json:
        print_json(context_json(found))
    elif found.text:
        say(found.text)
    elif found.snapshot is None:
        note_unknown(subject)
    else:
        note(f"Nothing about {subject} fits in {budget} tokens; raise --budget.")
