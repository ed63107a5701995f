"""Topics, read through a consumer group. Offsets are committed only for what has been stored."""

import contextlib
import logging
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient

from contextloop._bridge import metrics
from contextloop._bridge.config import Config
from contextloop._bridge.feed import BATCH_BYTES, BATCH_RECORDS, LAG_SECONDS, WAIT_SECONDS, Item
from contextloop._errors import InvalidSetting, Unavailable
from contextloop._record import MILLISECOND, Time
from contextloop._wire import clients
from contextloop._wire.admin import NO_TOPIC_ID
from contextloop._wire.admin_requests import persist
from contextloop._wire.settings import Settings

_TIMEOUT = 10.0
_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_log = logging.getLogger(__name__)


class KafkaFeed:
    name = "kafka"

    def __init__(self, config: Config, group: str, settings: Settings, admin: AdminClient) -> None:
        """Raises `InvalidSetting` if a topic does not exist."""
        self._config, self._admin = config, admin
        self._origins = {topic: self._origin(topic) for topic in config.topics}
        self._positions: dict[tuple[str, int], int] = {}
        self._messages: list[Message] = []
        self._measured = 0.0
        properties = {
            "group.id": group,
            "enable.auto.commit": True,
            "auto.commit.interval.ms": 1000,
            "enable.auto.offset.store": False,
            "session.timeout.ms": 10_000,
            "heartbeat.interval.ms": 1000,
            "queued.max.messages.kbytes": 16 << 10,
        }
        self._consumer = clients.consumer(settings, properties)
        self._consumer.subscribe(list(config.topics), on_assign=self._assigned)

    def read(self) -> list[Item]:
        # Messages are kept until they are acknowledged, so an error part-way leaves no gap.
        size = 0
        while len(self._messages) < BATCH_RECORDS and size < BATCH_BYTES:
            message = self._consumer.poll(0 if self._messages else WAIT_SECONDS)
            if message is None:
                break
            if error := message.error():
                if error.fatal() or error.code() in _REFUSALS:
                    raise InvalidSetting(f"Kafka refused the bridge: {clients.describe(error)}")
                raise Unavailable(f"could not read from Kafka: {clients.describe(error)}")
            self._messages.append(message)
            size += len(message)
        self._measure_lag()
        return [self._item(message) for message in self._messages]

    def acknowledge(self) -> None:
        last = {(message.topic(), message.partition()): message for message in self._messages}
        self._messages = []
        for message in last.values():
            # The partition may have gone to another replica, which then sends these again.
            with contextlib.suppress(KafkaException):
                self._consumer.store_offsets(message)

    def close(self) -> None:
        self._consumer.close()

    def _item(self, message: Message) -> Item:
        topic, partition, offset = message.topic() or "", message.partition() or 0, message.offset() or 0
        if offset <= self._positions.get((topic, partition), offset):
            # A topic that was made anew counts from zero, and would pass for repeats under its old name.
            self._origins[topic] = self._origin(topic)
        self._positions[topic, partition] = offset
        stamp = message.timestamp()[1]
        pairs = message.headers() or []
        headers = [
            (name, value.encode() if isinstance(value, str) else value)
            for name, value in (pairs.items() if isinstance(pairs, dict) else pairs)
        ]
        when = Time(stamp * MILLISECOND) if stamp > 0 else None
        source, origin = self._config.topics[topic], self._origins[topic]
        return Item(source, origin, partition, offset, when, message.key(), message.value(), headers)

    def _origin(self, topic: str) -> str:
        try:
            (future,) = persist(
                lambda: self._admin.describe_topics(TopicCollection([topic]), request_timeout=_TIMEOUT),
                harmless=KafkaError.UNKNOWN_TOPIC_OR_PART,
            ).values()
            identity = str(future.result().topic_id)
            # With no ids, topics would share an origin, and one's records would pass for another's repeats.
            return f"bridge/{self._config.name}/{topic if identity == NO_TOPIC_ID else identity}"
        except KafkaException as error:
            if error.args[0].code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, *_REFUSALS):
                cure = "create it, or repair the bridge's file"
                raise InvalidSetting(
                    f"cannot read topic {topic}: {clients.describe(error)}; {cure}"
                ) from None
            raise Unavailable(f"could not describe topic {topic}: {clients.describe(error)}") from None

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Pin `start: latest` at once: a crash before the first commit would otherwise move it on."""
        latest = [each for each in partitions if not self._config.topics[each.topic].from_start]
        new = [each for each in consumer.committed(latest, _TIMEOUT) if each.offset < 0] if latest else []
        ends = [
            TopicPartition(each.topic, each.partition, consumer.get_watermark_offsets(each, _TIMEOUT)[1])
            for each in new
        ]
        if ends:
            consumer.commit(offsets=ends, asynchronous=False)
        names = [f"{each.topic}/{each.partition}" for each in partitions]
        _log.info("assigned", extra={"fields": {"partitions": names}})

    def _measure_lag(self) -> None:
        if time.monotonic() - self._measured < LAG_SECONDS:
            return
        self._measured = time.monotonic()
        lags = dict.fromkeys(self._config.topics, 0)
        for each in self._consumer.position(self._consumer.assignment()):
            if each.offset >= 0:
                lags[each.topic] += max(
                    0, self._consumer.get_watermark_offsets(each, cached=True)[1] - each.offset
                )
        for topic, lag in lags.items():
            metrics.LAG.labels(topic).set(lag)
