"""Helpers for tests on a real broker."""

import time
import uuid
from contextlib import contextmanager

from confluent_kafka.admin import NewTopic, OffsetSpec

from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

PATIENCE = 120


def unused_namespace():
    return f"t{uuid.uuid4().hex[:10]}"


@contextmanager
def fresh_namespace(brokers, partitions=2, **settings):
    """The settings of a new namespace, whose topics exist until the block ends."""
    settings = Settings(brokers=brokers, **{"namespace": unused_namespace(), **settings})
    admin = TopicAdmin(settings, PATIENCE)
    admin.create(partitions)
    try:
        yield settings
    finally:
        delete_topics(admin)


def create_topic(admin, topic, partitions=1):
    """A topic that is not one of ours, in the admin's namespace. Returns once the broker serves it."""
    name = admin.settings.name(topic)
    admin.client.create_topics([NewTopic(name, partitions)])[name].result()
    wait_until(lambda: admin.describe([topic]), f"the broker to hear of {name}")
    admin.offsets(topic, partitions, OffsetSpec.latest())


def delete_topics(admin, topics=Topic):
    """Those that exist. Returns once the broker has heard of it, so that their names can be used again."""
    names = [admin.settings.name(topic) for topic in topics]
    for future in admin.client.delete_topics(names, request_timeout=PATIENCE).values():
        future.exception()
    wait_until(lambda: not admin.describe(topics), "the topics to go")


def read_topic(settings, topic):
    """Every committed message now in the topic, heartbeats included, in order within each partition."""
    return list(clients.read_topic(settings, topic, PATIENCE))


def produce(settings, topic, values, **options):
    """Store each value, with options of `Producer.produce` such as `key`, `partition` and `headers`."""
    errors = []
    producer = clients.producer(settings)
    producer.list_topics(settings.name(topic), PATIENCE)
    for value in values:
        producer.produce(
            settings.name(topic), value, on_delivery=lambda error, _: errors.append(error), **options
        )
    assert producer.flush(PATIENCE) == 0
    assert not any(errors), errors


def wait_until(condition, what="the condition", timeout=PATIENCE, interval=0.05):
    """Return the first truthy result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(interval)
    return outcome
