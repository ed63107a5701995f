"""`make bench`: every measurement, in rounds on one broker, so that a ratio's two sides share their noise."""

import json
import os
import platform
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import psutil
from rich.console import Console
from rich.table import Table

from bench.client_cost import client_round, neighbours_round
from bench.growth import growth_round
from bench.latency import latency_round
from bench.rig import ROOT, spread
from bench.stages import stages_round
from bench.throughput import Throughput
from bench.workload import Workload
from contextloop._local.kafka import FAST_JVM, LocalKafka

PARTS = ("throughput", "stages", "latency", "client", "neighbours", "growth")
RESULTS = ROOT / "bench" / "results.json"
TARGETS = {
    "engine_vs_kafka_streams": "0.8 or more",
    "product_vs_quix": "3 or more",
    "product_vs_faust": "20 or more",
    "latency_p50_vs_floor": "2 or less",
    "latency_p99_vs_floor": "2 or less",
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
@click.option("--scale", default=1.0, help="Multiplies the backlogs. Raise it on a fast machine.")
@click.option("--events", multiple=True, type=click.Path(exists=True), help="Agent runs to measure with.")
def main(parts, rounds, scale, events):
    """Run these parts, or all. Prints each figure's median and range, and writes bench/results.json."""
    console, workload, figures = Console(), Workload(events), defaultdict(list)
    with tempfile.TemporaryDirectory() as directory, LocalKafka(Path(directory), jvm=FAST_JVM) as kafka:
        measures = {
            "throughput": Throughput(kafka.brokers, workload, scale).round,
            "stages": lambda: stages_round(workload),
            "latency": lambda: latency_round(kafka.brokers, workload),
            "client": lambda: client_round(kafka.brokers, workload),
            "neighbours": lambda: neighbours_round(kafka.brokers, workload),
            "growth": lambda: growth_round(kafka.brokers, workload, scale),
        }
        for number in range(1, rounds + 1):
            for part in parts or PARTS:
                console.print(f"round {number} of {rounds}: {part}")
                for name, value in measures[part]().items():
                    figures[name].append(value)
                spreads = _save(figures, workload)
    console.print(_table(spreads, f"{_hardware()}; {workload.name}"))


def _save(figures, workload):
    spreads = {name: spread(values) for name, values in figures.items()}
    medians = {name: each["median"] for name, each in spreads.items()}
    results = {**medians, "spread": spreads, "hardware": _hardware(), "events": workload.name}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    return spreads


def _table(spreads, caption):
    table = Table("figure", "median", "min", "max", "target", caption=caption, box=None)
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
