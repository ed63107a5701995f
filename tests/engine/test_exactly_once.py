"""No acknowledged record is lost or counted twice. `make chaos` does the same at random."""

import os
import shutil
import signal

import pytest

from contextloop._engine.forwarder import MAX_FORWARD_BYTES
from contextloop._wire import clients
from contextloop._wire.partitioner import partition_of
from contextloop._wire.records import DeadLetter, is_heartbeat
from contextloop._wire.topics import MAX_EVENT_BYTES, Topic, transactional_id
from tests.support.kafka import PATIENCE, produce, read_topic, wait_until
from tests.support.programs import frozen
from tests.support.workers import latest, produce_keyed, records, set_topic_config, wait_folded

KEYS = [f"key{number}" for number in range(20)]
AWAY = next(key for key in KEYS if partition_of(key, 2) == 1)


def counts(settings):
    wait_folded(settings)
    return latest(settings, Topic.EPISODIC, int)


def send_round(settings):
    """One record for each key on each partition, so that half are forwarded."""
    producer = clients.producer(settings)
    producer.list_topics(settings.name(Topic.EVENTS), PATIENCE)
    for key in KEYS:
        for partition in (0, 1):
            producer.produce(settings.name(Topic.EVENTS), b"+", key, partition)
    assert producer.flush(PATIENCE) == 0


def without_timers(counter):
    """A worker that has made each partition's first checkpoint, and whose next is due long after the test."""
    worker = counter(checkpoint_interval=600, heartbeat_interval=600).wait_ready()
    wait_until(lambda: worker.metric("checkpoint_seconds_count") == 2, "the first checkpoints")
    return worker


def test_a_crash_after_any_checkpoint_step_loses_and_repeats_nothing(settings, counter):
    steps = ["commit", "store", "confirm_forwards", "send"]
    for step in steps:
        send_round(settings)
        assert counter(crash_after=step).process.wait(PATIENCE) == -signal.SIGKILL
    worker = counter()
    assert counts(settings) == dict.fromkeys(KEYS, 2 * len(steps))
    assert worker.metric("duplicates_total") > 0
    for key in KEYS:
        history = [int(m.value()) for m in read_topic(settings, Topic.EPISODIC) if m.key() == key.encode()]
        assert history == sorted(set(history))


def test_a_wiped_or_stale_disk_is_restored_from_committed_records_only(settings, counter, tmp_path):
    worker = counter(instance_id="a")
    send_round(settings)
    wait_folded(settings)
    worker.stop()
    shutil.copytree(tmp_path / "one", tmp_path / "stale")
    worker = counter(instance_id="a")
    produce_keyed(settings, [("key0", b"delete"), ("key1", b"+")])
    wait_folded(settings)
    worker.stop()

    unfinished = clients.producer(
        settings, {"transactional.id": transactional_id(settings.namespace, "fast", 1)}
    )
    unfinished.list_topics(settings.name(Topic.EPISODIC), PATIENCE)
    unfinished.init_transactions(PATIENCE)
    unfinished.begin_transaction()
    unfinished.produce(settings.name(Topic.EPISODIC), b"1000", AWAY, 1)
    assert unfinished.flush(PATIENCE) == 0

    expected = {**dict.fromkeys(KEYS, 2), "key0": 0, "key1": 3}
    for disk in ("stale", "empty"):
        worker = counter(disk, instance_id="a")
        send_round(settings)
        expected = {key: count + 2 for key, count in expected.items()}
        assert counts(settings) == expected
        assert worker.metric("restored_records_total") > 0
        worker.stop()


def test_a_frozen_worker_is_fenced_and_exits(settings, counter):
    # It freezes with work to commit. With none, it could wake and simply join the group again.
    zombie = without_timers(counter)
    send_round(settings)
    wait_until(lambda: zombie.metric("records_total") >= 2 * len(KEYS), "the round to be folded")
    with frozen(zombie.process.pid):
        counter("two").wait_ready()
        send_round(settings)
    assert "fenced" in zombie.failure()
    send_round(settings)
    assert counts(settings) == dict.fromkeys(KEYS, 6)


def test_an_error_in_the_agent_ends_the_worker_and_commits_nothing(settings, counter):
    produce_keyed(settings, [("key0", b"+"), ("key0", b"raise")])
    reason = counter().failure()
    assert "ZeroDivisionError" in reason
    assert f"to 1 of partition {partition_of('key0', 2)}" in reason
    assert latest(settings, Topic.EPISODIC, int) in ({}, {"key0": 1})


def test_a_batch_that_faust_drops_is_fetched_again(settings, counter, tmp_path):
    produce_keyed(settings, [("key0", b"+")] * 3000)
    counter(drop_batch=2)
    assert counts(settings) == {"key0": 3000}
    assert (tmp_path / "one" / "dropped").exists()


def test_only_committed_input_counts_in_any_compression(settings, counter):
    counter()
    events = settings.name(Topic.EVENTS)
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = clients.producer(settings, {"transactional.id": events, "compression.type": codec})
        producer.list_topics(events, PATIENCE)
        producer.init_transactions(PATIENCE)
        for end in (producer.abort_transaction, producer.commit_transaction):
            producer.begin_transaction()
            producer.produce(events, b"+" * 5000, codec)
            producer.flush(PATIENCE)
            end(PATIENCE)
    assert counts(settings) == {"gzip": 1, "snappy": 1, "lz4": 1, "zstd": 1}


def test_what_cannot_be_forwarded_is_a_dead_letter_and_the_rest_goes_on(settings, counter):
    counter()
    largest = os.urandom(MAX_FORWARD_BYTES)
    producer = clients.producer(settings, {"message.max.bytes": MAX_EVENT_BYTES})
    for value in (largest + b"!", largest, b"+"):
        producer.produce(settings.name(Topic.EVENTS), value, AWAY, 0)
    assert producer.flush(PATIENCE) == 0
    produce(settings, Topic.EVENTS, [b"+"], key=AWAY, partition=1, headers={"contextloop-origin": "what"})
    assert counts(settings) == {AWAY: 2}
    letters = {
        letter.partition: letter for letter in records(settings, Topic.DEAD_LETTERS, DeadLetter).values()
    }
    assert (letters[0].value, letters[0].offset) == (largest + b"!", 0)
    assert "can be forwarded" in letters[0].reason
    assert "malformed" in letters[1].reason


@pytest.mark.parametrize("topic", [Topic.EPISODIC, Topic.EVENTS])
def test_a_write_that_kafka_refuses_ends_the_worker(settings, counter, topic):
    worker = counter().wait_ready()
    with frozen(worker.process.pid):
        produce(settings, Topic.EVENTS, [b"+"], key=AWAY, partition=0)
        set_topic_config(settings, topic, {"max.message.bytes": "10"})
    assert "too large" in worker.failure()
    assert latest(settings, Topic.EPISODIC, int) == {}


def test_a_backlog_is_folded_within_the_cache_and_skips_live_records(settings, counter):
    keys, limit = [f"key{number}" for number in range(15_000)], 1 << 20
    produce_keyed(settings, [(key, b"+") for key in keys] * 2)
    # No timer fires in this test's time, so only back-pressure can start a checkpoint.
    worker = counter(cache_bytes=limit, checkpoint_interval=600, heartbeat_interval=600).wait_ready()
    wait_until(lambda: worker.metric("records_total") == 2 * len(keys))
    assert worker.metric("checkpoint_seconds_count") > 10
    assert worker.metric("cache_bytes") <= 2 * limit
    assert 0 < worker.metric("live_records_total") < len(keys)
    worker.stop()
    assert latest(settings, Topic.EPISODIC, int) == dict.fromkeys(keys, 2)


def test_a_live_record_comes_ahead_of_its_checkpoint_and_a_graceful_stop_commits(settings, counter):
    worker = without_timers(counter)
    produce_keyed(settings, [(AWAY, b"+")])
    (live,) = wait_until(lambda: read_topic(settings, Topic.LIVE))
    assert (live.key().decode(), int(live.value()), live.partition()) == (AWAY, 1, 1)
    assert all(is_heartbeat(message.key()) for message in read_topic(settings, Topic.EPISODIC))
    worker.stop()
    assert latest(settings, Topic.EPISODIC, int) == {AWAY: 1}
