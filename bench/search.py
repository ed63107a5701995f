"""The console's search among 100,000 runs, through a real gateway.

Each run has a goal of 30 words, and 8 calls of which about 2 failed. Their snapshots go straight to Kafka, so
no worker takes a share of the machine. A search's time includes its total and its first 50 rows.

    python -m bench.search
"""

import contextlib
import random
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import click
import httpx
import psutil
from msgspec.structs import replace

from bench.rig import Rig, wait_until_ready
from contextloop._events.types import Event, RunEnded, RunStarted, ToolCall
from contextloop._local.kafka import FAST_JVM, LocalKafka
from contextloop._local.process import LOOPBACK, free_ports
from contextloop._memory.episodic.fold import fold
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.observations import Observations
from contextloop._record import SECOND
from contextloop._wire import clients
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

HISTORIES = 500
"""The runs share this many series of calls, since folding each afresh would take most of the time."""
REPEATS = 9


def snapshots(count, dice, words):
    now = int(time.time()) * SECOND
    histories = [_history(dice, words, now) for _ in range(HISTORIES)]
    # As in any language, a word's frequency falls with its rank.
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    text = dice.choices(words, weights, k=30 * count)
    for number in range(count):
        history, started = histories[number % HISTORIES], now - (count - number) * SECOND
        goal = " ".join(text[30 * number : 30 * number + 30]) + " Größe" * (number % 1_000 == 0)
        subject = f"run/{uuid.UUID(int=dice.getrandbits(128))}"
        yield replace(
            history, subject=subject, version=number, run=replace(history.run, goal=goal, started=started)
        )


def _history(dice, words, now):
    snapshot, events = Snapshot("run/0"), [Event("run_started", "run/0", RunStarted())]
    for _ in range(8):
        error = f"could not {' '.join(dice.choices(words, k=6))}" if dice.random() < 0.25 else None
        events.append(
            Event("tool_call", "run/0", ToolCall(f"get_{dice.choice(words[:160])}", not error, error=error))
        )
    for event in (*events, Event("run_ended", "run/0", RunEnded(dice.random() < 0.9))):
        fold(snapshot, event, now, Observations())
    return snapshot


def load(settings, records):
    """Returns the last."""
    producer = clients.producer(settings, {"linger.ms": 20})
    writer = SchemaStore(settings).writer(Snapshot, Topic.EPISODIC)
    for count, snapshot in enumerate(records, 1):
        producer.produce(settings.name(Topic.EPISODIC), writer.encode(snapshot), snapshot.subject)
        if count % 10_000 == 0:
            producer.flush()
    producer.flush()
    return snapshot


def measure(http, process, searches):
    print(f"{'search':32}{'matches':>9}{'median ms':>11}{'worst ms':>10}{'CPU ms':>8}")
    for label, parameters in searches.items():
        times, cpu = [], _cpu(process)
        for _ in range(REPEATS):
            began = time.perf_counter()
            page = http.get("/private/runs", params=parameters).raise_for_status().json()
            times.append((time.perf_counter() - began) * 1e3)
        cpu = (_cpu(process) - cpu) * 1e3 / REPEATS
        print(f"{label:32}{page['total']:9,}{statistics.median(times):11.0f}{max(times):10.0f}{cpu:8.0f}")


def _cpu(process):
    return sum(process.cpu_times()[:2])


@click.command()
@click.option("--brokers", help="A Kafka on this machine. By default, one is started.")
@click.option("--subjects", default=100_000, show_default=True, type=click.IntRange(1))
def main(brokers, subjects):
    dice = random.Random(1)
    words = [
        "".join(dice.choices("eeettaaooiinnsshhrdlcumwfgypbvk", k=dice.randint(3, 9))) for _ in range(5_000)
    ]
    with contextlib.ExitStack() as cleanup:
        if brokers is None:
            directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="contextloop-")))
            brokers = cleanup.enter_context(LocalKafka(directory, jvm=FAST_JVM)).brokers
        rig, (port,) = cleanup.enter_context(Rig(brokers)), free_ports(1)
        last, data = load(rig.settings, snapshots(subjects, dice, words)), rig.directory / "gateway"
        began = time.monotonic()
        gateway = rig.start(sys.executable, "-m", "contextloop", "serve", "--port", port, "--data", data)
        wait_until_ready(gateway)
        process = psutil.Process(gateway.pid)
        http = cleanup.enter_context(
            httpx.Client(base_url=f"http://{LOOPBACK}:{port}", timeout=60, trust_env=False)
        )
        while http.get("/private/overview").json()["indexing"]:
            time.sleep(2)
        size = sum(path.stat().st_size for path in data.rglob("*.sqlite")) >> 20
        print(f"Loaded and indexed in {time.monotonic() - began:.0f} s, with {_cpu(process):.0f} s of CPU.")
        resident, others = process.memory_info().rss >> 20, psutil.getloadavg()[0]
        print(f"Index: {size} MiB. Resident: {resident} MiB. The machine's load: {others:.1f}.")
        searches = {
            "no search": {},
            "part of a name": {"q": last.subject[8:20].upper()},
            "a rare word": {"q": words[-1]},
            "a word outside ASCII": {"q": "GRÖSSE"},
            "a word in a few runs of 100": {"q": words[50]},
            "a word in many runs": {"q": words[10]},
            "the commonest word": {"q": words[0]},
            "part of an error": {"q": "could not"},
            "one common letter": {"q": "e"},
            "two rare letters": {"q": "rö"},
            "two absent letters": {"q": "eq"},
            "a tool, by filter": {"tool": f"get_{words[0]}"},
            "a word, an outcome and a sort": {"q": words[10], "outcome": "failed", "sort": "-failures"},
        }
        measure(http, process, searches)


if __name__ == "__main__":
    main()
