"""`contextloop emit`."""

import difflib
import sys
import uuid
from typing import Any

import click

from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, say
from contextloop._cli.process_options import redact_option
from contextloop._cli.reading import loaded_client
from contextloop._cli.writing import deliver, timeout_option, wait_option
from contextloop._errors import InvalidEvent
from contextloop._events import limits
from contextloop._events.json_form import parse_event
from contextloop._events.text import from_json
from contextloop._events.types import PAYLOADS, Event, WrittenPlaybook
from contextloop._events.validation import Validator
from contextloop._memory.episodic.rules import place_of
from contextloop._memory.procedural.caps import RULES_PER_ROW
from contextloop._wire.settings import Settings


def _payload(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    data = sys.stdin.buffer.read(limits.EVENT_BYTES + 1) if text == "-" else text.encode(errors="replace")
    if len(data) > limits.EVENT_BYTES:
        raise click.BadParameter(f"is over the limit of {limits.EVENT_BYTES:,} bytes")
    try:
        return from_json(data.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError) as error:
        example = """'{"name": "status", "value": "open"}'"""
        raise click.BadParameter(f"{error}. Quote JSON for the shell, as in {example}") from None


def _labels(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair[1:]:
            raise click.BadParameter(f"expected NAME=VALUE, found {pair!r}")
    return dict(pair.split("=", 1) for pair in pairs)


def _remark_on_typo(event: Event) -> None:
    """Any type makes a valid signal, so the event's own checks let a misspelt one through."""
    if event.type in PAYLOADS:
        return
    if close := difflib.get_close_matches(event.type, PAYLOADS, n=1, cutoff=0.8):
        note(f"{event.type!r} is no built-in type, so it is sent as a signal. Did you mean {close[0]!r}?")


def _check_rule_was_taken(settings: Settings, subject: str, written: WrittenPlaybook) -> None:
    key, identity = place_of(subject, written.when, None)
    with loaded_client(settings, subjects=[]) as client:
        rows = client._transport.playbooks_under(key)
    if not any(rule.id == identity for row in rows for rule in row.rules):
        raise click.ClickException(
            f"the rule is not in force. A tool, incident kind or signal type takes {RULES_PER_ROW} rules; "
            "`contextloop dead-letters` gives the reason for a refusal"
        )


@click.command()
@click.argument("type")
@click.argument("subject")
@click.argument("payload", metavar="[JSON]", required=False, callback=_payload)
@click.option("--about", multiple=True, metavar="SUBJECT", help="Also apply it to this subject. Repeatable.")
@click.option("--id", metavar="ID", help="Makes a repeat of the event count once. [default: a new one]")
@click.option("--source", metavar="NAME", help="Who produced the event.")
@click.option(
    "--timestamp", metavar="TIME", help="When it happened, as in 2026-07-01T14:32:00Z. [default: now]"
)
@click.option("--scope", metavar="NAME", help="Keeps statistics and playbooks apart, such as by repository.")
@click.option("--owner", metavar="SUBJECT", help="Whose data this is, for `forget`.")
@click.option("--label", "labels", multiple=True, metavar="NAME=VALUE", callback=_labels, help="Repeatable.")
@redact_option
@wait_option
@timeout_option
@client_options
@json_option
def emit(
    settings: Settings, redact: list[str], wait: bool, timeout: float, as_json: bool, **fields: Any
) -> None:
    """Send one event, wait until it is in the context, and print its id.

    TYPE is tool_call, fact, link, task, change, incident, playbook, run_started, run_ended, or any other name
    for a signal. JSON is the payload; "-" reads it from standard input.

    \b
    contextloop emit fact doc/pricing '{"name": "pro plan", "value": "$49"}'
    contextloop emit change service/checkout '{"kind": "deploy", "version": "v2.1.3"}'
    """
    try:
        event = Validator(redact).validate(parse_event(fields | {"id": fields["id"] or uuid.uuid4().hex}))
    except InvalidEvent as error:
        raise click.ClickException(f"the event is invalid: {error}") from None
    _remark_on_typo(event)
    deliver(settings, event, wait=wait, timeout=timeout)
    if wait and isinstance(event.payload, WrittenPlaybook) and not event.payload.removed:
        _check_rule_was_taken(settings, event.subject, event.payload)
    if as_json:
        print_json({"id": event.id, "subject": event.subject})
    else:
        say(event.id)
