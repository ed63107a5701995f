"""`contextloop forget`."""

import uuid

import click

from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import print_json, say
from contextloop._cli.reading import valid_subject
from contextloop._cli.writing import deliver, timeout_option, wait_option
from contextloop._events.types import Event, Forget
from contextloop._wire.settings import Settings


@click.command()
@click.argument("subject", callback=valid_subject)
@wait_option
@timeout_option
@client_options
@json_option
def forget(subject: str, settings: Settings, wait: bool, timeout: float, as_json: bool) -> None:
    """Erase SUBJECT, the subjects that it owns, and its entries in other subjects.

    This cannot be undone. The context drops them at once; the topics' logs do as their retention passes.
    """
    if subject.endswith("*"):
        raise click.BadParameter("takes one subject, not a pattern", param_hint="SUBJECT")
    deliver(settings, Event("forget", subject, Forget(), id=uuid.uuid4().hex), wait=wait, timeout=timeout)
    if as_json:
        print_json({"subject": subject, "erased": wait})
    else:
        say(f"Erased {subject} and all that it owned." if wait else f"{subject} will be erased.")
