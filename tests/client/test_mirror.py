"""The mirror and own writes, fed by hand with the records that the loops write."""

import math
import time

import pytest

from contextloop import Unavailable
from contextloop._client.kafka.mirror import Mirror
from contextloop._client.kafka.view import MirrorView
from contextloop._client.outbox import Position
from contextloop._client.subjects import ALL, Subjects
from contextloop._events.types import Event, Fact
from contextloop._memory import keys
from contextloop._memory.episodic.fold import fold
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.observations import Observations
from contextloop._memory.semantic.records import Semantic, ToolStats
from contextloop._memory.stats.records import Stat
from contextloop._record import SECOND
from contextloop._wire import codec, framing
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import Heartbeat, heartbeat_key
from contextloop._wire.schema import schema_of
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import CONTEXT_TOPICS, Topic


@pytest.fixture
def mirror():
    mirror = Mirror(SchemaStore(Settings()), ALL)
    mirror.partitions, mirror.loaded = 2, True
    return mirror


def framed(record):
    return codec.encode(record, framing.by_fingerprint(schema_of(type(record)).fingerprint))


def publish(mirror, topic, version, **fields):
    mirror.apply(topic, 0, b"doc/a", framed(Snapshot("doc/a", version, **fields)))


def beat(mirror, topic, partition=0, position=0, seconds_ago=0):
    then = time.time_ns() // 1000 - seconds_ago * SECOND
    heartbeat = Heartbeat(partition=partition, position=position, time=then, caught_up=then)
    mirror.apply(topic, partition, heartbeat_key(partition), framed(heartbeat))


def fact(number):
    return Event("fact", "doc/a", Fact("n", str(number)), id=str(number), timestamp=number)


def test_the_highest_version_wins_and_a_committed_record_wins_a_tie(mirror):
    shown = []
    for topic, version, scope in [
        (Topic.LIVE, 5, "live"),
        (Topic.EPISODIC, 4, "older"),
        (Topic.EPISODIC, 5, "committed"),
        (Topic.LIVE, 5, "late"),
        (Topic.LIVE, 6, "newer"),
    ]:
        publish(mirror, topic, version, scope=scope)
        shown.append(mirror.snapshot("doc/a").scope)
    assert shown == ["live", "live", "committed", "committed", "newer"]


def test_the_commit_of_a_live_record_is_no_news(mirror):
    heard = []
    mirror.listeners.add(lambda *change: heard.append(change), ALL)
    publish(mirror, Topic.LIVE, 5)
    publish(mirror, Topic.EPISODIC, 5)
    assert heard == [(Topic.EPISODIC, "doc/a")]


def test_a_late_live_record_cannot_bring_back_an_erased_subject(mirror):
    publish(mirror, Topic.EPISODIC, 7, erased=True)
    publish(mirror, Topic.LIVE, 6)
    assert mirror.snapshot("doc/a") is None
    mirror.apply(Topic.EPISODIC, 0, b"doc/a", None)
    assert list(mirror.snapshots.rows) == []


def test_a_record_that_is_not_ours_leaves_the_last_good_one(mirror):
    publish(mirror, Topic.EPISODIC, 1)
    with pytest.raises(BadRecord):
        mirror.apply(Topic.EPISODIC, 0, b"doc/a", b"{}")
    assert mirror.snapshot("doc/a").version == 1


def test_a_listener_that_fails_does_not_stop_the_others(mirror, caplog):
    heard = []
    mirror.listeners.add(lambda *change: 1 / 0, ALL)
    mirror.listeners.add(lambda *change: heard.append(change), ALL)
    publish(mirror, Topic.LIVE, 1)
    assert heard
    assert "ZeroDivisionError" in caplog.text


def test_the_age_is_that_of_the_oldest_partition_of_either_loop(mirror):
    for topic in CONTEXT_TOPICS:
        beat(mirror, topic, 0)
    assert mirror.age() == math.inf
    for topic in CONTEXT_TOPICS:
        beat(mirror, topic, 1, seconds_ago=1000 if topic is Topic.PROCEDURAL else 0)
    assert 1000 <= mirror.age() < 1100


def test_statistics_are_waited_for_only_while_the_workers_write_them(mirror):
    beat(mirror, Topic.SEMANTIC, position=9)
    positions = [mirror.position(Topic.STATS, 0)]
    for seconds_ago in (1, 100):
        beat(mirror, Topic.STATS, position=5, seconds_ago=seconds_ago)
        positions.append(mirror.position(Topic.STATS, 0))
    assert positions == [9, 5, 9]


def test_a_mirror_of_some_subjects_keeps_anothers_statistics_only_while_it_is_held():
    mirror = Mirror(SchemaStore(Settings()), Subjects(["run/*"]))
    stat = Stat(version=1, subject="a", name="n", definition="", updated=0, expires=0, measure="count")
    mirror.apply(Topic.STATS, 0, b"stat/n\ta\t", framed(stat))
    assert mirror.stats("a") == []
    release = mirror.hold(["a"])
    mirror.apply(Topic.STATS, 0, b"stat/n\ta\t", framed(stat))
    assert mirror.stats("a") == [stat]
    release()
    assert (mirror.stats("a"), mirror.stat_records.rows) == ([], {})


def test_an_own_write_counts_once_whether_its_snapshot_or_its_acknowledgement_comes_first(mirror):
    own, folded = MirrorView(mirror).own_writes, Snapshot("doc/a", 10)
    first, _second = own.add(fact(1), 1), own.add(fact(2), 2)
    assert own.snapshot("doc/a").events == 2
    fold(folded, fact(1), 1, Observations())
    mirror.apply(Topic.LIVE, 0, b"doc/a", framed(folded))
    assert own.snapshot("doc/a").events == 2
    own.on_delivery(first, Position(0, 10))
    assert own.snapshot("doc/a").events == 2
    assert mirror.snapshot("doc/a").events == 1


@pytest.mark.parametrize("cause", ["version", "heartbeat", "failure"])
def test_an_own_write_is_dropped_though_its_id_never_appears(mirror, cause):
    own = MirrorView(mirror).own_writes
    publish(mirror, Topic.EPISODIC, 9)
    beat(mirror, Topic.EPISODIC, position=10)
    write = own.add(fact(1), 1)
    if cause != "failure":
        own.on_delivery(write, Position(0, 10))
    assert own.snapshot("doc/a").events == 1
    if cause == "version":
        publish(mirror, Topic.LIVE, 400)
    elif cause == "heartbeat":
        beat(mirror, Topic.EPISODIC, position=11)
    else:
        own.on_delivery(write, Unavailable("refused"))
    assert own.snapshot("doc/a").events == 0


def test_writes_that_two_threads_stored_out_of_order_are_both_dropped(mirror):
    own = MirrorView(mirror).own_writes
    first, second = own.add(fact(1), 1), own.add(fact(2), 2)
    own.on_delivery(second, Position(0, 10))
    own.on_delivery(first, Position(0, 11))
    assert own.snapshot("doc/a").events == 2
    beat(mirror, Topic.EPISODIC, position=12)
    assert (own.subjects(), own.snapshot("doc/a")) == ([], None)


def test_only_a_subjects_newest_writes_are_kept_and_an_older_one_may_still_be_reported(mirror, monkeypatch):
    monkeypatch.setattr("contextloop._client.own_writes.PER_SUBJECT", 2)
    own = MirrorView(mirror).own_writes
    stored, late = own.add(fact(1), 1), own.add(fact(2), 2)
    own.on_delivery(stored, Position(0, 10))
    kept = [own.add(fact(number), number) for number in (3, 4)]
    for offset, write in enumerate([late, *kept], 11):
        own.on_delivery(write, Position(0, offset))
    assert own.snapshot("doc/a").events == 2
    own.drop_through("doc/a", 12)
    assert (own.snapshot("doc/a").events, own.last_stored("doc/a")) == (1, kept[1])


def test_past_the_bound_each_partition_keeps_its_newest_writes(mirror, monkeypatch):
    monkeypatch.setattr("contextloop._client.own_writes.STORED", 4)
    own = MirrorView(mirror).own_writes
    writes = [own.add(fact(number), number) for number in range(20)]
    for partition in (1, 0):
        for offset, write in enumerate(writes[partition::2]):
            own.on_delivery(write, Position(partition, offset))
    assert [write for write in writes if not write.dropped] == writes[-4:]


def test_only_the_readers_own_scope_of_failing_tools_is_decoded(mirror):
    for scope in (None, "ours@eu", *(f"repo{number}" for number in range(600))):
        key = keys.tool_key("get@home", scope)
        record = Semantic(key, 0, 9, 5, scope, 5, "", ToolStats("get@home"))
        mirror.apply(Topic.SEMANTIC, 0, key.encode(), framed(record))
    assert [[each.scope for each in mirror.failing(5, scope)] for scope in (None, "ours@eu")] == [
        [None],
        ["ours@eu"],
    ]
    assert len(mirror.semantics._decoded) == 2
    assert (len(mirror.failing_keys(5)), mirror.failing_keys(6)) == (602, [])
