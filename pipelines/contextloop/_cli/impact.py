"""`contextloop impact`."""

from typing import get_args

import click

from contextloop._advice.impact import CONFIDENCE, DAYS, LEAST_RUNS, Comparison, Difference, Grouping
from contextloop._cli.options import client_options, json_option
from contextloop._cli.output import note, print_json, print_table, say
from contextloop._cli.reading import loaded_client
from contextloop._client.impact_reads import read_impact
from contextloop._memory.impact.records import KEPT_DAYS
from contextloop._wire.settings import Settings

_HEADINGS = ("a run's", "advised", "held out", "difference", f"{CONFIDENCE:.0%} interval", "with advice")
_LABELS = {"tokens": "tokens of context"}


@click.command()
@click.option("--scope", metavar="NAME", help="Only this scope.")
@click.option(
    "--days",
    type=click.IntRange(1, KEPT_DAYS),
    default=DAYS,
    show_default=True,
    help="The runs that started in this many days, by UTC, with today.",
)
@click.option(
    "--by",
    type=click.Choice(get_args(Grouping), case_sensitive=False),
    default="all",
    show_default=True,
    help="Compare each scope, day or week apart.",
)
@client_options
@json_option
def impact(scope: str | None, days: int, by: Grouping, settings: Settings, as_json: bool) -> None:
    """Compare the runs that got learned advice with those that `holdout` kept from it."""
    with loaded_client(settings, subjects=[]) as client:
        found = read_impact(client._transport, scope, days, by)
    if as_json:
        print_json(found)
    elif not found:
        where = f" in scope {scope}" if scope else ""
        note(f"Too few runs: none{where} started in a holdout in this period. Pass holdout=0.1 to `connect`.")
    else:
        for index, comparison in enumerate(found):
            say(("\n" if index else "") + _heading(comparison, by))
            print_table(_HEADINGS, map(_cells, comparison.measures), right=_HEADINGS[1:-1])


def _heading(comparison: Comparison, by: Grouping) -> str:
    advised, held = comparison.advised_runs, comparison.held_out_runs
    group = "" if by == "all" else f"{by} {comparison.group or '(none)'}, "
    heading = f"{group}holdout {comparison.holdout:g}: {advised:,} advised, {held:,} held out"
    return heading + (
        f"; too few runs, as each arm needs {LEAST_RUNS}" if min(advised, held) < LEAST_RUNS else ""
    )


def _cells(each: Difference) -> list[str]:
    def shown(number: float | None, sign: str = "") -> str:
        form = {"success": ".1%", "tokens": ",.0f"}.get(each.measure, ",.2f")
        return "" if number is None else format(number, sign + form)

    interval = "" if each.low is None else f"{shown(each.low, '+')} to {shown(each.high, '+')}"
    label = _LABELS.get(each.measure, each.measure.replace("_", " "))
    return [
        label,
        shown(each.advised),
        shown(each.held_out),
        shown(each.difference, "+"),
        interval,
        each.finding,
    ]
