"""`contextloop tools`."""

import click

from contextloop._advice.reports import ToolRow, tool_rows
from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, print_table, styled
from contextloop._cli.reading import loaded_client
from contextloop._events.text import clip
from contextloop._memory.semantic import windows
from contextloop._wire.settings import Settings

_COLOURS = {"healthy": "green", "idle": "dim", "down": "bold red", "last seen down": "red"}
_FIGURES = ("calls", "failures", "rate", "blocked", "p95 ms")
_OPTIONAL = ("scope", "since", "window", "blocked", "p95 ms")


@click.command()
@click.option(
    "--window",
    type=click.Choice(windows.NAMES, case_sensitive=False),
    help="The calls to count, by event time. By default 24h, or all of a tool's calls if none is that young.",
)
@click.option("--scope", metavar="NAME", help="Only this scope.")
@click.option("--dependencies", is_flag=True, help="List the services behind the tools instead.")
@client_options
@json_option
def tools(
    window: str | None, scope: str | None, dependencies: bool, settings: Settings, as_json: bool
) -> None:
    """List the tools, with their state now and their calls and failures, most failures first.

    A tool has one row for each scope that it was called in. The error is that of its outage or warning,
    or else its commonest.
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
        table = [_cells(kind, row, window or "24h") for row in rows]
        headings = [name for name in table[0] if name not in _OPTIONAL or any(row[name] for row in table)]
        print_table(headings, ([row[name] for name in headings] for row in table), right=_FIGURES)
        if window not in (None, "last100") and not any(row.calls for row in rows):
            note(f"No call is dated within {window}. Older ones count with no --window.")


def _cells(kind: str, row: ToolRow, window: str) -> dict[str, object]:
    error = row.error or next(iter(row.errors), None)
    return {
        kind: row.tool,
        "scope": row.scope or "",
        "state": styled(row.state, _COLOURS.get(row.state, "yellow")),
        "since": f"{row.since[:10]} {row.since[11:16]}Z" if row.since and row.state != "healthy" else "",
        "window": "" if row.window == window else row.window,
        "calls": f"{row.calls:,}",
        "failures": f"{row.failures:,}",
        "rate": _percent(row.failure_rate),
        "blocked": f"{row.blocked:,}" if row.blocked else "",
        "p95 ms": "" if row.p95_ms is None else f"{row.p95_ms:,.{1 if row.p95_ms < 10 else 0}f}",
        "error": clip(error.template, 70) if error else "",
    }


def _percent(rate: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return ">99%" if 0.99 < rate < 1 else "<1%" if 0 < rate < 0.01 else f"{rate:.0%}"
