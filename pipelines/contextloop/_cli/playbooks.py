"""`contextloop playbooks`."""

import click

from contextloop._advice.reports import PlaybookRow, playbook_rows
from contextloop._cli.options import ROWS, client_options, json_option, limit_option
from contextloop._cli.output import note, print_json, print_table
from contextloop._cli.reading import loaded_client
from contextloop._events.text import clip
from contextloop._memory.procedural.fixes import describe_counts
from contextloop._memory.procedural.screen import all_screened
from contextloop._wire.settings import Settings

_FIXES = 2


@click.command()
@click.argument("text", required=False)
@click.option("--scope", metavar="NAME", help="Only this scope.")
@limit_option
@client_options
@json_option
def playbooks(
    text: str | None, scope: str | None, limit: int | None, settings: Settings, as_json: bool
) -> None:
    """List what has fixed each error and incident, with successes over tries, commonest first.

    TEXT keeps only the playbooks that mention it, in any letter case.
    """
    with loaded_client(settings, subjects=[]) as client:
        known = playbook_rows(all_screened(client._transport.playbooks()))
    wanted = (text or "").casefold()
    rows = [
        row
        for row in known
        if scope in (None, row.scope) and wanted in f"{_problem(row)}\n{row.summary}".casefold()
    ]
    if as_json:
        print_json(rows[:limit])
    elif not rows:
        note(
            f"None of the {len(known):,} playbooks matches."
            if known
            else "No playbooks yet. They are learned from failed calls and incidents, or written as events."
        )
    else:
        shown = rows[: limit or ROWS]
        table = [
            (f"{row.occurrences:,}" if row.occurrences else "", _problem(row), _fix(row)) for row in shown
        ]
        print_table(("seen", "problem", "what works"), table, right=["seen"])
        if len(shown) < len(rows):
            note(f"{len(shown)} of {len(rows):,} playbooks; --limit shows more.")


def _problem(row: PlaybookRow) -> str:
    problem = row.name or row.key
    if row.kind == "incident":
        problem = f"incident {problem}" + (f" on {row.subject_class}" if row.subject_class else "")
    if row.scope:
        problem += f" in {row.scope}"
    return f"{problem}: {clip(row.template, 100)}" if row.template else problem


def _fix(row: PlaybookRow) -> str:
    fixes = [f"{fix.fix} {describe_counts(fix)}" for fix in row.fixes[:_FIXES] if fix.successes]
    return "; ".join([*(f"written: {rule}" for rule in row.rules), *fixes]) or "nothing yet"
