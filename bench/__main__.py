"""`make bench`: every measurement, in rounds on one broker, so that a ratio's two sides share their noise."""

import contextlib
import json
import os
import platform
import time
from collections import defaultdict

import click
import psutil
from rich.console import Console
from rich.table import Column, Table

from bench.client_cost import client_round, neighbours_round
from bench.gateway_readers import gateways_round
from bench.growth import growth_round
from bench.hook import hook_round
from bench.latency import latency_round
from bench.readers import readers_round
from bench.rig import ROOT, spread, start_kafka
from bench.stages import stages_round
from bench.steady import rate_round, steady_round
from bench.throughput import SMALL_FOLD, Throughput
from bench.workload import Workload

WITH_TARGETS = ("readers", "steady", "rate", "latency", "engine", "catch-up", "hook")
PARTS = (*WITH_TARGETS, "gateways", "faust", "stages", "client", "neighbours", "growth")
RESULTS = ROOT / "bench" / "results.json"
TARGETS = {
    "lean_cpu_ms_vs_release": "0.3 or less",
    "lean_cpu_growth_10x_open_runs": "about 1",
    "lean_connect_time_growth_10x_runs": "about 1",
    "lean_connect_memory_growth_10x_runs": "about 1",
    "steady_cpu_us_vs_release": "0.6 or less",
    "highest_rate_vs_release": "2 or more",
    "latency_p50_vs_floor": "2 or less",
    "latency_p99_vs_floor": "3 or less",
    "engine_vs_kafka_streams": "0.8 or more",
    "product_vs_quix": "2 or more",
    "hook_cpu_ms_vs_release": "0.33 or less",
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(("targets", *PARTS)))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
@click.option(
    "--scale",
    default=1.0,
    type=click.FloatRange(0.1),
    help="Multiplies the backlogs and the times. Raise it on a fast machine.",
)
@click.option("--events", multiple=True, type=click.Path(exists=True), help="Agent runs to measure with.")
@click.option("--brokers", help="A Kafka on this machine. By default, one is started.")
def main(parts, rounds, scale, events, brokers):
    """Run these parts, or all; `targets` stands for those that have a target.

    Prints each figure's median and range, and writes them to bench/results.json, beside other parts' last.
    """
    parts = dict.fromkeys(
        each for part in parts or PARTS for each in (WITH_TARGETS if part == "targets" else [part])
    )
    console, workload, figures = Console(), Workload(events), defaultdict(list)
    with contextlib.ExitStack() as cleanup:
        measures = _measures(brokers or start_kafka(cleanup), workload, scale)
        for number in range(1, rounds + 1):
            for part in parts:
                began = time.monotonic()
                for name, value in measures[part]().items():
                    figures[name].append(value)
                spreads = {name: spread(values) for name, values in figures.items()}
                _save(spreads, workload)
                console.print(f"round {number} of {rounds}: {part} took {time.monotonic() - began:.0f} s")
    console.print(_table(spreads, f"{_hardware()}; {workload.name}"))


def _measures(brokers, workload, scale):
    catch_up = Throughput(brokers, workload, scale).round
    return {
        "readers": lambda: readers_round(brokers, workload),
        "steady": lambda: steady_round(brokers, workload, scale),
        "rate": lambda: rate_round(brokers, workload, scale),
        "latency": lambda: latency_round(brokers, workload, scale),
        "engine": lambda: catch_up(*SMALL_FOLD),
        "catch-up": lambda: catch_up("product", "release", "quix"),
        "hook": lambda: hook_round(brokers, workload, scale),
        "gateways": lambda: gateways_round(brokers, workload, scale),
        "faust": lambda: catch_up("faust"),
        "stages": lambda: stages_round(workload),
        "client": lambda: client_round(brokers, workload),
        "neighbours": lambda: neighbours_round(brokers, workload),
        "growth": lambda: growth_round(brokers, workload, scale),
    }


def _save(spreads, workload):
    """Earlier figures are kept if they are of the same hardware and events."""
    setting = {"hardware": _hardware(), "events": workload.name}
    earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    if setting.items() <= earlier.items():
        spreads = earlier["spread"] | spreads
    medians = {name: each["median"] for name, each in spreads.items()}
    RESULTS.write_text(json.dumps({**medians, "spread": spreads, **setting}, indent=1) + "\n")


def _table(spreads, caption):
    table = Table(Column("figure", no_wrap=True), "median", "min", "max", "target", caption=caption, box=None)
    for name in sorted(spreads, key=lambda name: name in TARGETS):
        numbers = (f"{value:,.0f}" if value >= 100 else f"{value:.2f}" for value in spreads[name].values())
        table.add_row(name, *numbers, TARGETS.get(name, ""), style="bold" if name in TARGETS else None)
    return table


def _hardware():
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} {platform.machine()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
    )


if __name__ == "__main__":
    main()
