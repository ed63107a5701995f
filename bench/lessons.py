"""`python -m bench.lessons`: whether examples stay capped and quick to find, and are the right ones."""

import gzip
import json
import random
import re
import statistics
import string
import time
from itertools import accumulate
from pathlib import Path

import click

from contextloop import testing
from contextloop._memory.keys import LESSON
from contextloop._wire import codec

_WORDS = 5_000
_TOOLS = [f"tool_{letter}" for letter in string.ascii_lowercase[:20]]
_READS = 500
_TABLE = re.compile(r"(?i)\b(?:from|join)\s+`?(\w+)")
_MINUTES_10 = 600_000_000


@click.group()
def main() -> None:
    pass


@main.command()
@click.option("--runs", default=100_000, show_default=True)
def scale(runs: int) -> None:
    """Time a first context as runs pile up. Nearly every goal differs, and one run in five has a fix."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(_WORDS)]
    frequencies = list(accumulate(1 / rank for rank in range(1, _WORDS + 1)))
    client = testing.connect(share="values", receipts=False)
    transport = client._transport

    def goal() -> list[str]:
        return rng.choices(words, cum_weights=frequencies, k=8)

    click.echo("runs\tlesson rows\tKiB\tfirst context: median ms\tp95 ms\twith an example")
    for done in range(1, runs + 1):
        said, tool = goal(), rng.choice(_TOOLS)
        with client.run(goal=" ".join(said), tools=_TOOLS) as run:
            if rng.random() < 0.2:
                run.record(
                    tool, {"what": said[0], "mode": "plain"}, ok=False, error="400 invalid_request: mode"
                )
            run.record(tool, {"what": said[0], "mode": rng.choice(words)}, ok=True)
        transport._pipeline.snapshots.delete(run.subject)  # Only to spare this process's memory.
        if done in (runs // 100, runs // 10, runs):
            transport._ahead += _MINUTES_10
            times, found = [], 0
            for _ in range(2 * _READS):
                run = client.run(goal=" ".join(goal()), tools=_TOOLS)
                start = time.perf_counter()
                text = run.context().text
                times.append((time.perf_counter() - start) * 1000)
                found += "WORKED" in text
            times = sorted(times[_READS:])
            rows = [row for key, row in transport._pipeline.playbooks.rows.items() if key.startswith(LESSON)]
            size = sum(len(codec.encode(row)) for row in rows) // 1024
            figures = (
                f"{statistics.median(times):.2f}\t{times[_READS * 95 // 100]:.2f}\t{found / _READS / 2:.0%}"
            )
            click.echo(f"{done}\t{len(rows)}\t{size}\t{figures}")


@main.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=3, show_default=True)
def tables(file: Path, seeds: int) -> None:
    """How often a good run's first context names its tables. FILE has InterCode's SQL runs, gzipped."""
    for seed in range(1, seeds + 1):
        whole, examples, good = tables_named(file, seed)
        click.echo(f"seed {seed}: {whole / good:.1%} of {good} runs; {examples / good:.1%} by examples alone")


def tables_named(file: Path, seed: int) -> tuple[int, int, int]:
    """Counts of the good runs whose context named their tables, of those whose examples did, and of all."""
    runs = list(json.loads(gzip.decompress(file.read_bytes())).values())
    random.Random(seed).shuffle(runs)
    client = testing.connect(share="values", receipts=False)
    whole = examples = good = 0
    for each in runs:
        run, turns = client.run(goal=each["query"], tools=["sql"]), each["turn_history"]
        text = run.context(budget=250).text.lower()
        for query, output in zip(turns["actions"], map(str, turns["observations"]), strict=True):
            failed = output.startswith("Error executing query")
            run.record("sql", {"query": query}, ok=not failed, **{"error" if failed else "result": output})
        run.end(ok := each["summary"]["max_reward"] == 1)
        client._transport._ahead += _MINUTES_10
        if ok:
            wanted = {name.lower() for name in _TABLE.findall(turns["actions"][-1])}
            calls = " ".join(re.findall(r"runs\): (.*)", text))
            good += 1
            whole += wanted <= set(re.findall(r"\w+", text))
            examples += wanted <= set(re.findall(r"\w+", calls))
    return whole, examples, good


if __name__ == "__main__":
    main()
