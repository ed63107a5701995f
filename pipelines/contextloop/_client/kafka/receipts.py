"""Reading one subject's receipts back from their topic."""

from collections import deque

from confluent_kafka import KafkaException, TopicPartition

from contextloop._client.log import log
from contextloop._errors import Unavailable
from contextloop._memory.receipts import Receipt
from contextloop._record import MILLISECOND, MINUTE, Time
from contextloop._wire import clients
from contextloop._wire.codec import BadRecord
from contextloop._wire.partitioner import partition_of
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

NEWEST = 1_000
_TIMEOUT = 10.0
_CLOCK_SKEW = MINUTE


def read_receipts(
    settings: Settings, store: SchemaStore, partitions: int, subject: str, since: Time
) -> list[Receipt]:
    """The newest receipts from `since` on, oldest first. It reads the subject's partition from that time."""
    name, key, reader = settings.name(Topic.RECEIPTS), subject.encode(), store.reader(Receipt)
    start = TopicPartition(name, partition_of(key, partitions), (since - _CLOCK_SKEW) // MILLISECOND)
    found: deque[Receipt] = deque(maxlen=NEWEST)
    consumer = clients.consumer(settings, {"enable.partition.eof": True, "fetch.wait.max.ms": 10})
    try:
        consumer.list_topics(name, _TIMEOUT)
        for message in clients.read_to_end(consumer, consumer.offsets_for_times([start], _TIMEOUT), _TIMEOUT):
            if message.key() == key:
                try:
                    found.append(reader.decode(message.value() or b""))
                except BadRecord as error:
                    log.warning("skipping a receipt of %s: %s", subject, error)
    except KafkaException as error:
        raise Unavailable(f"could not read {name}: {clients.describe(error)}") from None
    finally:
        consumer.close()
    return sorted((receipt for receipt in found if receipt.time >= since), key=lambda receipt: receipt.time)
