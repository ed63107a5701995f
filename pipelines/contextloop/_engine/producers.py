"""What all of the engine's producers need before their first record."""

from collections.abc import Iterable

from confluent_kafka import KafkaException, Producer

from contextloop._errors import Unavailable
from contextloop._wire import clients

_TIMEOUT = 30.0


def prefetch_metadata(producer: Producer, topics: Iterable[str]) -> None:
    """Look the topics up now. librdkafka otherwise finds brokers and topics on timers of up to a second."""
    for topic in topics:
        try:
            producer.list_topics(topic, _TIMEOUT)
        except KafkaException as error:
            raise Unavailable(f"could not look up topic {topic}: {clients.describe(error)}") from None
