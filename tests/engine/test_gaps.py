"""A worker stops at what Kafka has lost, until an operator accepts the loss."""

import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from contextloop._wire.admin import TopicAdmin
from contextloop._wire.partitioner import partition_of
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE, delete_topics, produce, wait_until
from tests.support.workers import heartbeats, latest, produce_keyed, wait_folded

HOME = partition_of("key", 2)


def count_after(settings, more):
    produce(settings, Topic.EVENTS, [b"+"] * more, key="key", partition=1 - HOME)
    wait_folded(settings)
    return latest(settings, Topic.EPISODIC, int)["key"]


def create_again(settings, topic):
    admin = TopicAdmin(settings, PATIENCE)
    delete_topics(admin, [topic])
    admin.create()


def test_records_deleted_unread_are_a_gap(settings, counter):
    worker = counter()
    assert count_after(settings, 2) == 2
    worker.stop()
    produce_keyed(settings, [("key", b"+")] * 5)
    admin = TopicAdmin(settings, PATIENCE).client
    for future in admin.delete_records([TopicPartition(settings.name(Topic.EVENTS), HOME, 5)]).values():
        future.result()

    reason = counter(accept_gap_until=time.time() - 1).failure()
    assert "offsets 2 to 4" in reason
    assert "--accept-gap-until 2" in reason

    worker = counter(accept_gap_until=time.time() + 600)
    assert count_after(settings, 1) == 5
    assert any("accepted a gap" in entry["message"] for entry in worker.log())


def test_a_source_that_was_created_again_is_a_gap_and_its_marks_start_afresh(settings, counter):
    worker = counter()
    assert count_after(settings, 3) == 3
    create_again(settings, Topic.EVENTS)
    worker.failure()
    produce_keyed(settings, [("key", b"+")] * 10)
    assert "was deleted and created again" in counter().failure()
    counter(accept_gap_until=time.time() + 600)
    # Until then, a heartbeat from the old topic would pass for one from the new.
    wait_until(lambda: heartbeats(settings, Topic.EPISODIC)[1 - HOME].position == 0, "the new start")
    assert count_after(settings, 2) == 15


def test_a_changelog_that_was_created_again_wipes_the_disk(settings, counter):
    worker = counter()
    assert count_after(settings, 3) == 3
    worker.stop()
    create_again(settings, Topic.EPISODIC)
    worker = counter(accept_gap_until=time.time() + 600)
    assert count_after(settings, 1) == 1
    assert worker.metric("store_wipes_total") == 2


def test_added_partitions_stop_a_running_worker(settings, counter):
    worker = counter().wait_ready()
    admin = TopicAdmin(settings, PATIENCE).client
    for future in admin.create_partitions([NewPartitions(settings.name(Topic.EVENTS), 3)]).values():
        future.result()
    assert "has 3 partitions" in worker.failure()
