"""`contextloop advice`."""

import getpass
import uuid
from collections.abc import Callable
from typing import Any, get_args
from urllib.parse import urlencode

import click

from contextloop._advice.inventory import AdviceList, AdviceRow, Inventory
from contextloop._cli.options import ROWS, client_options, json_option, limit_option
from contextloop._cli.output import note, print_json, print_table, say
from contextloop._cli.reading import loaded_client
from contextloop._cli.writing import deliver, timeout_option
from contextloop._client.client import Client
from contextloop._client.http.connection import GatewayConnection
from contextloop._client.http.transport import GatewayTransport
from contextloop._client.kafka.transport import KafkaTransport
from contextloop._events.conditions import WHOLE_SCOPE
from contextloop._events.text import clip
from contextloop._events.types import ReviewState
from contextloop._events.validation import Validator
from contextloop._memory.procedural.fixes import describe_counts
from contextloop._memory.procedural.gists import Kind
from contextloop._memory.procedural.screen import State
from contextloop._wire.settings import Settings

_ROUTE = "/v1/advice"
_SECONDS = 30.0


@click.group()
def advice() -> None:
    """List the examples, fixes and notes that were learned, and approve, pin or retire them."""


@advice.command("list")
@click.argument("text", default="")
@click.option("--scope", metavar="NAME", help="Only this scope.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only this kind.")
@click.option(
    "--state",
    type=click.Choice([state.replace(" ", "-") for state in get_args(State)]),
    help="Only this state.",
)
@limit_option
@client_options
@json_option
def list_(
    text: str,
    scope: str | None,
    kind: str | None,
    state: str | None,
    limit: int | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """List learned advice with its id, evidence and state. What is held back comes first.

    TEXT keeps only the advice that mentions it. The list shows every owner's values.
    """
    found = _listed(settings, scope, kind, state and state.replace("-", " "), text)
    del found.advice[limit or (found.total if as_json else ROWS) :]
    if as_json:
        print_json(found)
        return
    if found.advice:
        headings = ("id", "kind", "scope", "worked", "state", "advice")
        print_table(headings, [_cells(row) for row in found.advice], right=["worked"])
    if len(found.advice) < found.total or not found.total:
        note(f"{len(found.advice)} of {found.total:,}; --limit shows more." if found.total else "None found.")
    if found.approved_only:
        note(f"Approved advice only: {', '.join(each or '(no scope)' for each in found.approved_only)}.")


def _deciding(command: Callable[..., None]) -> Callable[..., None]:
    options: list[Any] = [
        click.option("--scope", metavar="NAME", help="The scope that it holds in."),
        click.option("--why", required=True, metavar="TEXT", help="The reason, which is kept."),
        click.option("--who", metavar="NAME", default=getpass.getuser, help="[default: the login name]"),
        timeout_option,
        client_options,
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _add_decision(name: str, state: ReviewState, summary: str) -> None:
    @advice.command(name, help=summary)
    @click.argument("advice_id", metavar="ID")
    @_deciding
    def decide(advice_id: str, **given: Any) -> None:
        if advice_id.strip().lower() == WHOLE_SCOPE:
            raise click.BadParameter("for a whole scope, use `advice approved-only`", param_hint="ID")
        _decide(advice_id, state, f"{advice_id} is {state}.", **given)


_add_decision("approve", "approved", "Let agents be told this advice, though it would be held back.")
_add_decision("pin", "pinned", "Approve this advice, and put it before other advice that fits.")
_add_decision("retire", "retired", "Never tell or replay this advice, however often it is learned again.")
_add_decision("clear", "cleared", "Take back the decision about this advice.")


@advice.command("approved-only")
@click.argument("setting", type=click.Choice(["on", "off"]))
@_deciding
def approved_only(setting: str, **given: Any) -> None:
    """Make a scope show only approved and pinned advice. With no --scope, it is for runs that have none."""
    state: ReviewState = "approved" if setting == "on" else "cleared"
    _decide(WHOLE_SCOPE, state, f"Approved advice only is {setting}.", **given)


def _decide(
    name: str,
    state: ReviewState,
    done: str,
    *,
    scope: str | None,
    who: str,
    why: str,
    timeout: float,
    settings: Settings,
    as_json: bool,
) -> None:
    decision = {"id": name, "state": state, "who": who, "why": why, "scope": scope}
    with loaded_client(settings, subjects=[]) as client:
        if settings.uses_gateway:
            _connection(client).call(f"{_ROUTE}?wait=true", decision, dict[str, Any], _SECONDS)
        else:
            try:
                event = Validator().validate(_inventory(client).review(name, scope, state, who, why))
            except LookupError as error:
                raise click.ClickException(f"{error}; `contextloop advice list` shows the ids") from None
            event.id = uuid.uuid4().hex
            deliver(settings, event, wait=True, timeout=timeout)
    if state != "cleared":
        after = _listed(settings, scope, None, state, name.strip())
        if not (scope in after.approved_only if name == WHOLE_SCOPE else after.advice):
            raise click.ClickException(
                "the decision did not take effect: either the scope has too many, so clear some, "
                "or a worker is older than 0.2.0"
            )
    if as_json:
        print_json(decision)
    else:
        say(done)


def _listed(
    settings: Settings, scope: str | None, kind: str | None, state: str | None, text: str
) -> AdviceList:
    with loaded_client(settings, subjects=[]) as client:
        if not settings.uses_gateway:
            return _inventory(client).listed(scope, kind, state, text)
        query = {"scope": scope or "", "kind": kind or "", "state": state or "", "text": text}
        return _connection(client).call(f"{_ROUTE}?{urlencode(query)}", None, AdviceList, _SECONDS)


def _inventory(client: Client) -> Inventory:
    transport = client._transport
    assert isinstance(transport, KafkaTransport)
    return Inventory(transport.mirror.all_playbooks(), transport.now())


def _connection(client: Client) -> GatewayConnection:
    assert isinstance(client._transport, GatewayTransport)
    return client._transport._connection


def _cells(row: AdviceRow) -> list[str]:
    reasons = [f"{row.who}: {row.why}"] if row.who else row.risks
    reasons = [*reasons, *(["a written rule blocks it"] if row.blocked else [])]
    state = f"{row.state} ({'; '.join(reasons)})" if reasons else row.state
    text = f"{clip(row.about, 80)} => {row.advice}" if row.about else row.advice
    return [row.id, row.kind, row.scope or "", describe_counts(row), state, text]
