"""`python -m bench.mirror_memory`: what a mirror takes once 1,000 scopes have filled every cap on records.

Both loops fold a sample of runs in memory. Their records are then copied under new keys, kind by kind, until
the namespace's cap for that kind is reached, and given to a real mirror.
"""

import itertools
import multiprocessing
from collections import defaultdict

import click
import psutil
from msgspec.structs import replace

from bench.workload import Workload
from contextloop import testing
from contextloop._client.kafka.mirror import Mirror
from contextloop._client.subjects import Subjects
from contextloop._events.validation import Validator
from contextloop._memory.room import CAPS, kind_of
from contextloop._wire import codec, framing
from contextloop._wire.schema import schema_of
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

_SCOPES = 1_000
_EVENTS = 6_000
_CASES = 20
_MIB = 2**20


@click.command()
@click.option("--events", multiple=True, type=click.Path(exists=True), help="Agent runs to measure with.")
def main(events):
    """Print, for each kind of record, its cap, its mean size and the resident memory that it adds."""
    # Another process folds them, since memory freed here would hide some of the growth.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        samples = pool.apply(_samples, [events])
    mirror, process = Mirror(SchemaStore(Settings()), Subjects([])), psutil.Process()
    start = before = process.memory_info().rss
    for kind, cap in CAPS.items():
        size = 0
        for number, rows in zip(range(cap.namespace), itertools.cycle(samples[kind].values())):
            for topic, key, value in rows:
                key = f"{key}{number // _SCOPES}@scope{number % _SCOPES}"
                # A record from Kafka is a new object, and shares its bytes with no other.
                mirror.apply(topic, 0, key.encode(), bytes(memoryview(value)))
                size += len(value)
        now = process.memory_info().rss
        added, before = (now - before) / _MIB, now
        click.echo(
            f"{kind:9} {cap.namespace:8,} records of {size // cap.namespace:6,} bytes: {added:5,.0f} MiB"
        )
    click.echo(f"in all: {(before - start) / _MIB:,.0f} MiB")


def _samples(files):
    """The encoded records of each kind, by key. An incident kind has one in each topic."""
    client, validator = testing.connect(), Validator()
    for event in Workload(files).events(_EVENTS, 10):
        client._transport.send(validator.validate(replace(event, share="values")))
    _add_other_kinds(client)
    memory, samples = client._transport._pipeline, {kind: defaultdict(list) for kind in CAPS}
    for topic, table in (Topic.SEMANTIC, memory.semantics), (Topic.PROCEDURAL, memory.playbooks):
        for key, row in table.rows.items():
            value = codec.encode(row, framing.by_fingerprint(schema_of(type(row)).fingerprint))
            samples[kind_of(key)][key].append((topic, key.partition("@")[0], value))
    return samples


def _add_other_kinds(client):
    """Logs of agents' runs hold no incidents, written rules or holdout."""
    for when in {"tool": "refund"}, {"signal": "cart_abandoned"}:
        client.emit("playbook", "runbook", {"when": when, "advice": "Ask the customer before you go on."})
    for number in range(_CASES):
        client.advance(3600)
        client.emit("change", "service/shop", {"kind": "deploy", "version": f"v{number}"})
        client.emit("incident", "service/shop", {"id": f"i{number}", "kind": "errors"})
        client.emit("run_started", f"run/h{number}", {"intent": "mend", "holdout": 0.5})
        client.emit("tool_call", f"run/h{number}", {"tool": "roll_back", "ok": True}, about=["service/shop"])
        client.emit("run_ended", f"run/h{number}", {"ok": True})
        client.emit("incident", "service/shop", {"id": f"i{number}", "kind": "errors", "status": "resolved"})


if __name__ == "__main__":
    main()
