import logging
import random
import socket
from concurrent.futures import Future

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewPartitions, OffsetSpec

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.catalog import schema_files
from contextloop._wire.partitioner import partition_of
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic
from tests.support.commands import run, run_json
from tests.support.kafka import (
    PATIENCE,
    delete_topics,
    fresh_namespace,
    produce,
    read_topic,
    unused_namespace,
    wait_until,
)
from tests.support.workers import set_topic_config


def test_topics_creates_once_and_publishes_the_schemas(brokers):
    settings = Settings(brokers=brokers, namespace=unused_namespace())
    admin = TopicAdmin(settings, PATIENCE)
    try:
        assert {row["status"] for row in run_json(settings, "topics", "--check", status=1)} == {"failed"}
        with pytest.raises(InvalidSetting, match="contextloop topics"):
            admin.verify()
        created = {row["topic"]: row for row in run_json(settings, "topics", "--partitions", "3")}
        assert {row["status"] for row in created.values()} == {"created"}
        assert created[settings.name("context.episodic")]["partitions"] == 3
        assert {row["status"] for row in run_json(settings, "topics")} == {"ok"}
        assert len(read_topic(settings, Topic.SCHEMAS)) == len(schema_files())
        assert "has 3 partitions, not 4" in run(settings, "topics", "--partitions", "4", status=1).stderr
    finally:
        delete_topics(admin)


def test_a_missing_topic_is_made_with_the_partitions_of_the_others(settings):
    admin = TopicAdmin(settings, PATIENCE)
    before = admin.describe()[Topic.EVENTS]
    delete_topics(admin, [Topic.EVENTS])
    assert admin.create() == [Topic.EVENTS]
    after = admin.verify()[Topic.EVENTS]
    assert after.partitions == 2
    assert after.id != before.id


def refuse_offsets(admin, monkeypatch, codes):
    """Each request for offsets gets the next of these errors for its last partition, while they last."""

    def list_offsets(wanted, ask=admin.client.list_offsets, **options):
        futures = ask(wanted, **options)
        if codes:
            refusal = futures[list(futures)[-1]] = Future()
            refusal.set_exception(KafkaException(KafkaError(codes.pop(0))))
        return futures

    monkeypatch.setattr(admin.client, "list_offsets", list_offsets)


def test_create_waits_for_a_leader_that_does_not_serve_its_partition_yet(settings, monkeypatch):
    admin = TopicAdmin(settings, PATIENCE)
    delete_topics(admin, [Topic.EVENTS])
    refusals = [KafkaError.UNKNOWN_TOPIC_OR_PART, *[KafkaError.NOT_LEADER_FOR_PARTITION] * 2]
    refuse_offsets(admin, monkeypatch, refusals)
    assert admin.create() == [Topic.EVENTS]
    assert refusals == []


def test_only_an_error_that_passes_is_asked_about_again_and_not_for_ever(settings, monkeypatch):
    admin = TopicAdmin(settings, PATIENCE)
    produce(settings, Topic.EVENTS, [b"x"] * 3, partition=1)
    refusals = [KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.LEADER_NOT_AVAILABLE]
    refuse_offsets(admin, monkeypatch, refusals)
    with pytest.raises(Unavailable, match="this user's ACLs"):
        admin.offsets(Topic.EVENTS, 2, OffsetSpec.latest())
    assert admin.offsets(Topic.EVENTS, 2, OffsetSpec.latest()) == {0: 0, 1: 3}

    refusals += [KafkaError.NOT_LEADER_FOR_PARTITION] * 1000
    monkeypatch.setattr("contextloop._wire.admin_requests.TIMEOUT", 0.5)
    with pytest.raises(Unavailable, match=r"could not list the offsets of \w+\.events"):
        admin.offsets(Topic.EVENTS, 2, OffsetSpec.latest())
    assert refusals


def test_a_longer_retention_warns_a_wrong_cleanup_fails_and_mend_puts_both_back(settings):
    admin = TopicAdmin(settings, PATIENCE)
    set_topic_config(settings, Topic.EVENTS, {"retention.ms": "-1"})
    assert "retention.ms=-1, expected 604800000" in run(settings, "topics").stderr
    admin.verify()

    set_topic_config(settings, Topic.EPISODIC, {"cleanup.policy": "delete"})
    run(settings, "topics", status=1)
    with pytest.raises(InvalidSetting, match=r"cleanup\.policy=delete, expected compact"):
        admin.verify()

    assert {row["status"] for row in run_json(settings, "topics", "--mend")} == {"ok"}


def test_partitions_added_to_one_topic_are_fatal(settings):
    admin = TopicAdmin(settings, PATIENCE)
    name = settings.name(Topic.EPISODIC)
    admin.client.create_partitions([NewPartitions(name, 5)])[name].result()
    wait_until(admin.problems)
    with pytest.raises(InvalidSetting, match="has 5 partitions but events has 2"):
        admin.verify()


def test_more_replicas_than_brokers_is_refused_with_the_brokers_reason(brokers):
    settings = Settings(brokers=brokers, namespace=unused_namespace())
    assert "replication factor" in run(settings, "topics", "--replicas", "9", status=1).stderr.lower()


def test_the_partitioner_agrees_with_librdkafkas_murmur2(brokers):
    rng = random.Random(1)
    keys = [rng.randbytes(length) for length in range(1, 40) for _ in range(5)] + ["run/é".encode()]
    with fresh_namespace(brokers, partitions=3) as settings:
        producer = clients.producer(settings)
        for key in keys:
            producer.produce(settings.name(Topic.EVENTS), b"", key)
        producer.flush(PATIENCE)
        homes = {message.key(): message.partition() for message in read_topic(settings, Topic.EVENTS)}
    assert homes == {key: partition_of(key, 3) for key in keys}
    assert partition_of("run/é", 3) == homes["run/é".encode()]


@pytest.mark.parametrize(
    ("listens", "cause"), [(False, "refused.*contextloop dev"), (True, "no answer.*Kafka listener")]
)
def test_a_wrong_address_fails_and_says_what_was_tried(listens, cause, caplog):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(Unavailable, match=rf"Kafka at {address} \(PLAINTEXT\).*{cause}"):
            clients.reach(Settings(brokers=address), 2)
    assert sum(message.startswith("FAIL ") for message in caplog.messages) <= 1


def test_an_outage_is_logged_once_as_a_remark_and_once_as_an_error():
    levels = [logging.INFO, logging.ERROR] * 20
    records = [logging.LogRecord("", level, "", 0, "FAIL [client] no broker", (), None) for level in levels]
    passed = filter(clients._OneFailureAtATime().filter, records)
    assert [record.levelno for record in passed] == [logging.INFO, logging.ERROR]
