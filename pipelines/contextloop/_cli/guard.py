"""`contextloop guard`."""

import click

from contextloop._advice.guard_log import LIMIT, LogRow
from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, say
from contextloop._cli.reading import loaded_client, valid_subject
from contextloop._client.impact_reads import read_guard_log
from contextloop._memory.context.line import escape
from contextloop._wire.settings import Settings


def _valid_if_given(context: click.Context, parameter: click.Parameter, subject: str | None) -> str | None:
    return None if subject is None else valid_subject(context, parameter, subject)


@click.group()
def guard() -> None:
    """See what the guard has done."""


@guard.command()
@click.argument("subject", required=False, callback=_valid_if_given)
@click.option("--scope", metavar="NAME", help="With no SUBJECT: only this scope.")
@click.option("--owner", metavar="SUBJECT", help="Also show this owner's text; '*' for everybody's.")
@click.option(
    "--limit", type=click.IntRange(1, 1_000), default=LIMIT, show_default=True, help="The most to list."
)
@client_options
@json_option
def log(
    subject: str | None, scope: str | None, owner: str | None, limit: int, settings: Settings, as_json: bool
) -> None:
    """List the warnings and blocks of SUBJECT, or of all runs, with their rules and what happened next.

    The newest comes first. Times are UTC.
    """
    with loaded_client(settings) as client:
        rows = read_guard_log(client._transport, subject, scope, owner, limit)
    if as_json:
        print_json(rows)
        return
    for row in rows:
        say("\n    ".join(map(escape, _lines(row))))
    if not rows:
        note("No warning or block is on record.")
    elif any(row.subject is None for row in rows):
        note("Some text belongs to an owner and is left out. `--owner` shows it.")


def _lines(row: LogRow) -> list[str]:
    action = "blocked" if row.enforced else "would block" if row.action == "block" else "warned"
    times = f" {row.count} times" if row.count > 1 else ""
    call = row.tool if row.subject is None else f"{row.tool}({row.arguments}) in {row.subject}"
    other = f" ({row.instead})" if row.next.startswith("other") else ""
    return [
        f"{row.time}  {action}{times} [{row.rule}]  {call}",
        *([row.reason] if row.reason else []),
        f"next: {row.next}{other}; run: {row.run}",
    ]
