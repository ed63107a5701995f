"""The floor for latency: a consumer that passes each record's offset to a producer, and does nothing else."""

import sys

from confluent_kafka import TopicPartition

from contextloop._wire import clients
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

QUICK_PRODUCER = {"linger.ms": 0, "acks": 1, "enable.idempotence": False}


def quick_consumer(settings, topic):
    reader = clients.consumer(settings, {"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 1})
    name = settings.name(topic)
    reader.assign(
        [TopicPartition(name, number, 0) for number in reader.list_topics(name).topics[name].partitions]
    )
    return reader


if __name__ == "__main__":
    settings = Settings(brokers=sys.argv[1], namespace=sys.argv[2])
    source, sink = quick_consumer(settings, Topic.EVENTS), clients.producer(settings, QUICK_PRODUCER)
    live = settings.name(Topic.LIVE)
    while True:
        if (message := source.poll(0.1)) is not None and not message.error():
            sink.produce(live, b"%d" % message.offset(), message.key(), message.partition())
            sink.poll(0)
