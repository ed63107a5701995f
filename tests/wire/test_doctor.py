import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.admin_requests import persist
from contextloop._wire.diagnosis import diagnose
from contextloop._wire.records import Heartbeat, heartbeat_key
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import CONTEXT_TOPICS, Loop, Topic
from tests.support.commands import run, run_json
from tests.support.kafka import PATIENCE, produce, unused_namespace, wait_until
from tests.support.workers import set_topic_config


def test_a_namespace_with_no_topics_is_told_to_create_them(brokers):
    result = run(Settings(brokers=brokers, namespace=unused_namespace()), "doctor", status=1)
    assert "contextloop topics" in result.stdout


def test_it_finds_a_changed_setting_missing_workers_their_lag_and_a_gap(settings):
    events = settings.name(Topic.EVENTS)
    set_topic_config(settings, Topic.RECEIPTS, {"segment.ms": "604800000"})
    produce(settings, Topic.EVENTS, [b"{}"] * 10, partition=0)
    admin = TopicAdmin(settings, PATIENCE)
    saved = ConsumerGroupTopicPartitions(settings.name(Loop.FAST), [TopicPartition(events, 0, 1)])

    def is_saved():
        """A new broker's coordinator refuses each partition until it has loaded."""
        (future,) = persist(lambda: admin.client.alter_consumer_group_offsets([saved])).values()
        return not any(place.error for place in future.result().topic_partitions)

    wait_until(is_saved, "the group's offset to be saved")
    for future in admin.client.delete_records([TopicPartition(events, 0, 4)]).values():
        future.result()

    findings = run_json(settings, "doctor", "--timeout", "0.2", status=1)

    def cure(status, words):
        return next(each["cure"] for each in findings if each["status"] == status and words in each["found"])

    assert "--mend" in cure("warning", "receipts has segment.ms=604800000")
    assert "worker fast" in cure("failed", "workers: 0; lag: 6 in events")
    assert "--accept-gap-until" in cure("failed", "3 offsets of events were deleted")
    assert "slow loop" in cure("failed", "context.semantic had no heartbeat in 0.2 s on partitions 0, 1")


def test_heartbeats_that_lag_are_not_fresh(settings):
    writer = SchemaStore(settings).writer(Heartbeat, Topic.EPISODIC)
    producer = clients.producer(settings)
    caught_up = dict(zip(CONTEXT_TOPICS, [999_000_000, 700_000_000, 0], strict=True))

    with ThreadPoolExecutor() as pool:
        findings = pool.submit(list, diagnose(settings, PATIENCE))
        while not findings.done():
            for topic, partition in itertools.product(CONTEXT_TOPICS, range(2)):
                beat = Heartbeat(partition=partition, position=0, time=10**9, caught_up=caught_up[topic])
                producer.produce(
                    settings.name(topic), writer.encode(beat), heartbeat_key(partition), partition
                )
            time.sleep(0.1)
    producer.flush(PATIENCE)

    assert [(each.status, each.found) for each in findings.result() if each.check == "freshness"] == [
        ("ok", "context.episodic is 1.0 s behind"),
        ("failed", "context.semantic is 300 s behind"),
        ("failed", "context.procedural has not caught up yet"),
    ]
