"""What all of the engine's producers need before their first record, and the producer of a live topic."""

from collections.abc import Iterable

from confluent_kafka import KafkaException, Producer

from contextloop._errors import Unavailable
from contextloop._wire import clients
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

_TIMEOUT = 30.0


def prefetch_metadata(producer: Producer, topics: Iterable[str]) -> None:
    """Look the topics up now. librdkafka otherwise finds brokers and topics on timers of up to a second."""
    for topic in topics:
        try:
            producer.list_topics(topic, _TIMEOUT)
        except KafkaException as error:
            raise Unavailable(f"could not look up topic {topic}: {clients.describe(error)}") from None


class LiveTopic:
    """A topic for rows that are sent ahead of their checkpoint. A table's partitions share its producer."""

    def __init__(self, settings: Settings, topic: Topic) -> None:
        self.name = settings.name(topic)
        self.producer = clients.producer(
            settings,
            {
                "enable.idempotence": False,
                "acks": 0,
                "linger.ms": 0,
                "message.timeout.ms": 2000,
                "queue.buffering.max.kbytes": 16 << 10,
                "delivery.report.only.error": True,
            },
        )
        prefetch_metadata(self.producer, [self.name])
