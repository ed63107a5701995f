"""`contextloop tools`."""

import click

from contextloop._advice.reports import ToolRow, tool_rows
from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, print_table, styled
from contextloop._cli.reading import loaded_client
from contextloop._events.text import clip
from contextloop._memory.semantic import windows
from contextloop._wire.settings import Settings

_COLOURS = {"healthy": "green", "degraded": "yellow", "down": "bold red"}
_FIGURES = ("calls", "failures", "rate", "blocked", "p95 ms")
_OPTIONAL = ("scope", "blocked", "p95 ms")


@click.command()
@click.option(
    "--window",
    type=click.Choice(windows.NAMES, case_sensitive=False),
    default="24h",
    show_default=True,
    help="The calls to count, by event time.",
)
@click.option("--scope", metavar="NAME", help="Only this scope.")
@click.option("--dependencies", is_flag=True, help="List the services behind the tools instead.")
@client_options
@json_option
def tools(window: str, scope: str | None, dependencies: bool, settings: Settings, as_json: bool) -> None:
    """List the tools, with their health now and their calls and failures, most failures first.

    A tool has one row for each scope that it was called in.
    """
    with loaded_client(settings, subjects=[]) as client:
        transport = client._transport
        rows = tool_rows(transport.semantics(), transport.now(), window, dependencies=dependencies)
    rows = [row for row in rows if scope in (None, row.scope)]
    kind = "dependency" if dependencies else "tool"
    if as_json:
        print_json(rows)
    elif not rows:
        where = f" in scope {scope}" if scope else ""
        note(f"No {kind} has been called{where}. Calls come from `run.call`, or from `contextloop import`.")
    else:
        table = [_cells(kind, row) for row in rows]
        headings = [name for name in table[0] if name not in _OPTIONAL or any(row[name] for row in table)]
        print_table(headings, ([row[name] for name in headings] for row in table), right=_FIGURES)
        if window != "last100" and not any(row.calls for row in rows):
            note(f"No call is dated within {window}. Older ones count with --window last100.")


def _cells(kind: str, row: ToolRow) -> dict[str, object]:
    return {
        kind: row.tool,
        "scope": row.scope or "",
        "health": styled(row.health, _COLOURS.get(row.health, "")),
        "calls": f"{row.calls:,}",
        "failures": f"{row.failures:,}",
        "rate": f"{row.failure_rate:.0%}",
        "blocked": f"{row.blocked:,}" if row.blocked else "",
        "p95 ms": "" if row.p95_ms is None else f"{row.p95_ms:,.{1 if row.p95_ms < 10 else 0}f}",
        "commonest error": clip(row.errors[0].template, 70) if row.errors else "",
    }
