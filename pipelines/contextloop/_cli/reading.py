"""What the commands that read context share."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from contextloop._cli.output import note, progress
from contextloop._client.client import Client
from contextloop._client.connection import connect
from contextloop._client.reading import BUDGET, Context
from contextloop._client.subjects import Subjects
from contextloop._client.transport import LocalTransport
from contextloop._errors import InvalidEvent, InvalidSetting, Unavailable
from contextloop._events.validation import check_subject
from contextloop._wire.records import STALE_SECONDS
from contextloop._wire.settings import Settings

LOAD_SECONDS = 600.0

budget_option = click.option(
    "--budget",
    type=click.IntRange(min=1),
    default=BUDGET,
    show_default=True,
    help="The most tokens to print.",
)


def valid_subject(_context: click.Context, _parameter: click.Parameter, subject: str) -> str:
    try:
        check_subject(subject)
    except InvalidEvent as error:
        raise click.BadParameter(error.reason) from None
    return subject


def valid_patterns(
    _context: click.Context, _parameter: click.Parameter, patterns: Sequence[str]
) -> Sequence[str]:
    try:
        return Subjects(patterns).patterns
    except InvalidSetting as error:
        raise click.BadParameter(str(error)) from None


@contextmanager
def loaded_client(settings: Settings, subjects: Sequence[str] | None = None) -> Iterator[Client]:
    """A client whose mirror, of these subjects or all, has loaded. Stale context gets a warning."""
    with progress("Loading the context"):
        client = connect(**dataclasses.asdict(settings), subjects=subjects, timeout=LOAD_SECONDS)
    with client:
        transport = client._transport
        if isinstance(transport, LocalTransport):
            if not transport.loaded:
                raise Unavailable(f"the context did not load in {LOAD_SECONDS:g} s; ask a gateway instead")
            if (age := transport.age()) > STALE_SECONDS:
                state = "have not caught up yet" if math.isinf(age) else f"last caught up {age:,.0f} s ago"
                note(f"Warning: this may be stale: the loops {state}. `contextloop doctor` can tell why.")
        yield client


def note_unknown(subject: str) -> None:
    hint = "" if "/" in subject else f" If that is a run's id, its subject is run/{subject}."
    note(f"Nothing is known about {subject}.{hint}")


def context_json(context: Context) -> dict[str, Any]:
    """`age` is null where the loops have never caught up."""
    return {field.name: getattr(context, field.name) for field in dataclasses.fields(context)}
