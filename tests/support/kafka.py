"""Helpers for tests on a real broker."""

import time
import uuid
from contextlib import contextmanager

from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

PATIENCE = 60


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


def delete_topics(admin, topics=Topic):
    names = [admin.settings.name(topic) for topic in topics]
    for future in admin.client.delete_topics(names, request_timeout=PATIENCE).values():
        future.exception()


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
