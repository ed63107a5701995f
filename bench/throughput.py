"""Catch-up rates beside the peers: one worker folds a backlog, with no slow loop, live record or reader.

Every run's final state is read back from Kafka and checked. The Python peers fold all that we do, but are
spared two things: they get the copies for other subjects ready-made, and keep the owners' index in memory.
"""

import functools
import sys
import time

from confluent_kafka import TopicPartition

from bench import peers, release
from bench.draining import drain, group_position, our_position
from bench.rig import ROOT, Rig
from bench.systems import small_fold
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.fast import FastMemory, targets
from contextloop._memory.table import DictTable
from contextloop._wire import clients, codec
from contextloop._wire.records import is_heartbeat
from contextloop._wire.schema import schema_of
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

# Each system gets 10 to 15 seconds of work. With less, Java would be timed while it still compiles.
EVENTS = {
    "engine": 1_500_000,
    "kafka_streams": 1_500_000,
    "product": 50_000,
    "release": 50_000,
    "quix": 50_000,
    "faust": 10_000,
}
SMALL_FOLD = ("engine", "kafka_streams")
RATIOS = (SMALL_FOLD, ("product", "quix"), ("product", "release"))


class Throughput:
    def __init__(self, brokers, workload, scale):
        self._brokers, self._workload, self._scale = brokers, workload, scale
        self._installed = functools.cache(lambda install: install())
        self._small_job = functools.cache(functools.partial(_small_job, workload))
        self._product_state = functools.cache(functools.partial(_product_state, workload))

    def round(self, *systems):
        results = {}
        for system in systems:
            measure = self._small if system in SMALL_FOLD else self._product
            with Rig(self._brokers, checkout=release.checkout() if system == "release" else ROOT) as rig:
                results[system] = measure(rig, system, int(EVENTS[system] * self._scale))
        figures = {
            f"{system}_{name}": value
            for system in systems
            for name, value in results[system]._asdict().items()
        }
        rates = {system: result.catch_up_events_per_second for system, result in results.items()}
        pairs = [pair for pair in RATIOS if set(pair) <= rates.keys()]
        return figures | {f"{ours}_vs_{theirs}": rates[ours] / rates[theirs] for ours, theirs in pairs}

    def _small(self, rig, system, count):
        records, expected = self._small_job(count)
        rig.load(records)
        if system == "engine":
            child = rig.start_system(sys.executable, "-m", "bench.systems.engine")
            result = drain(rig, [child], our_position(rig), count)
        else:
            for record in (small_fold.Call, small_fold.Tally):
                (rig.directory / f"{record.__name__}.avsc").write_text(schema_of(record).text)
            result = drain(
                rig, [rig.start_system(*self._installed(peers.kafka_streams))], group_position(rig), count
            )
        _check(system, _final_rows(rig), expected)
        return result

    def _product(self, rig, system, count):
        events, expected = list(self._workload.events(count)), self._product_state(count)
        records = rig.framed(events)
        if system in ("product", "release"):
            rig.load(records)
            result = drain(rig, [rig.start_worker("fast")], our_position(rig), count)
            with SchemaStore(rig.settings) as schemas:
                snapshots = list(map(schemas.reader(Snapshot).decode, _final_rows(rig).values()))
        else:
            pairs = zip(events, records, strict=True)
            rig.load((subject, value) for event, (_, value) in pairs for subject in targets(event))
            faust = [sys.executable, "-m", "bench.systems.stock_faust"]
            child = rig.start_system(*(self._installed(peers.quix) if system == "quix" else faust))
            result = drain(rig, [child], group_position(rig), count)
            time.sleep(2)  # Stock Faust commits offsets without waiting for its changelog.
            snapshots = [codec.decode(Snapshot, value) for value in _final_rows(rig).values()]
        found, expected = (
            {each.subject: _essence(each, system) for each in side} for side in (snapshots, expected)
        )
        _check(system, found, expected)
        return result


def _small_job(workload, count):
    """The input, and the state that it should end in."""
    records, tallies = [], {}
    for call in workload.small_calls(count):
        records.append((call.subject, codec.encode(call)))
        small_fold.fold(tallies.setdefault(call.subject.encode(), small_fold.Tally()), call)
    return records, {subject: codec.encode(tally) for subject, tally in tallies.items()}


def _product_state(workload, count):
    """The snapshots that the input should end in."""
    snapshots = DictTable()
    memory = FastMemory(snapshots, DictTable())
    for index, event in enumerate(workload.events(count)):
        for subject in targets(event):
            memory.apply(event, subject, index, index)
    return list(snapshots.rows.values())


def _essence(snapshot, system):
    """What does not depend on the broker's clock, the order in which copies arrive, or the version."""
    if system == "release" or not snapshot.subject.startswith("run/"):
        return snapshot.events
    entries = [(entry.name, entry.text, entry.outcome) for entry in snapshot.recent]
    return snapshot.events, snapshot.seen, entries


def _final_rows(rig):
    """The last value of each key, in the changelog that the peer made for itself or else in ours."""
    topic = next((name for name in rig.topics() if "changelog" in name), rig.settings.name(Topic.EPISODIC))
    reader = clients.consumer(rig.settings, {"enable.partition.eof": True})
    starts = [TopicPartition(topic, number, 0) for number in range(rig.partitions)]
    messages = clients.read_to_end(reader, starts, 30)
    rows = {message.key(): message.value() for message in messages if not is_heartbeat(message.key())}
    reader.close()
    return rows


def _check(system, found, expected):
    wrong = sum(found.get(key) != expected.get(key) for key in found.keys() | expected.keys())
    if wrong:
        raise SystemExit(f"{system} ended with {wrong:,} of {len(expected):,} subjects wrong")
