"""Events per second beside the peers. Every run's final state is read back from Kafka and checked."""

import functools
import sys
import time

from confluent_kafka import TopicPartition

from bench import peers
from bench.draining import drain, group_position, our_position
from bench.rig import Rig
from bench.systems import small_fold
from bench.systems.product_fold import FRAME_BYTES
from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.fast import FastMemory
from contextloop._memory.table import DictTable
from contextloop._wire import clients, codec, framing
from contextloop._wire.records import is_heartbeat
from contextloop._wire.schema import schema_of
from contextloop._wire.topics import Topic

# Each system gets about 15 seconds of work.
EVENTS = {
    "engine": 1_500_000,
    "kafka_streams": 1_500_000,
    "product": 200_000,
    "quix": 70_000,
    "faust": 20_000,
}
RATIOS = {
    "engine_vs_kafka_streams": ("engine", "kafka_streams"),
    "product_vs_quix": ("product", "quix"),
    "product_vs_faust": ("product", "faust"),
}


def framed(events):
    prefix = framing.by_fingerprint(schema_of(Event).fingerprint)
    return ((event.subject, codec.encode(event, prefix)) for event in events)


class Throughput:
    def __init__(self, brokers, workload, scale, systems=tuple(EVENTS)):
        self._brokers, self._scale, self._systems = brokers, scale, systems
        self._installed = functools.cache(lambda install: install())
        self._small_job = functools.cache(functools.partial(_small_job, workload))
        self._product_job = functools.cache(functools.partial(_product_job, workload))

    def round(self):
        figures = {}
        for system in self._systems:
            measure = self._small if system in RATIOS["engine_vs_kafka_streams"] else self._product
            with Rig(self._brokers) as rig:
                result = measure(rig, system, int(EVENTS[system] * self._scale))
            figures |= {f"{system}_{name}": value for name, value in result._asdict().items()}
        for ratio, pair in RATIOS.items():
            if all(system in self._systems for system in pair):
                ours, theirs = (figures[f"{system}_events_per_second"] for system in pair)
                figures[ratio] = ours / theirs
        return figures

    def _small(self, rig, system, count):
        records, expected = self._small_job(count)
        rig.load(records)
        if system == "engine":
            child = rig.start_system(sys.executable, "-m", "bench.systems.engine")
            result = drain([child], our_position(rig), count)
        else:
            for record in (small_fold.Call, small_fold.Tally):
                (rig.directory / f"{record.__name__}.avsc").write_text(schema_of(record).text)
            result = drain(
                [rig.start_system(*self._installed(peers.kafka_streams))], group_position(rig), count
            )
        _check(system, _final_rows(rig), expected)
        return result

    def _product(self, rig, system, count):
        records, expected = self._product_job(count)
        rig.load(records)
        if system == "product":
            result = drain([rig.start_worker("fast")], our_position(rig), count)
        else:
            faust = [sys.executable, "-m", "bench.systems.stock_faust"]
            child = rig.start_system(*(self._installed(peers.quix) if system == "quix" else faust))
            result = drain([child], group_position(rig), count)
            time.sleep(2)  # Stock Faust commits offsets without waiting for its changelog.
        frame = FRAME_BYTES if system == "product" else 0
        snapshots = (codec.decode(Snapshot, value, frame) for value in _final_rows(rig).values())
        _check(system, {each.subject: _essence(each) for each in snapshots}, expected)
        return result


def _small_job(workload, count):
    """The input, and the state that it should end in."""
    records, tallies = [], {}
    for call in workload.small_calls(count):
        records.append((call.subject, codec.encode(call)))
        small_fold.fold(tallies.setdefault(call.subject.encode(), small_fold.Tally()), call)
    return records, {subject: codec.encode(tally) for subject, tally in tallies.items()}


def _product_job(workload, count):
    snapshots = DictTable()
    memory = FastMemory(snapshots, DictTable())
    for index, event in enumerate(workload.events(count)):
        memory.apply(event, event.subject, index, index)
    expected = {subject: _essence(snapshot) for subject, snapshot in snapshots.rows.items()}
    return list(framed(workload.events(count))), expected


def _essence(snapshot):
    """What does not depend on the broker's clock."""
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
