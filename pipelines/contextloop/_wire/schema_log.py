"""The `schemas` topic, as a dictionary from a schema's key to its JSON text."""

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from contextloop._errors import Unavailable
from contextloop._wire import clients
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic


class SchemaLog:
    """Not safe for threads. Its methods raise `Unavailable`."""

    def __init__(self, settings: Settings) -> None:
        self.texts: dict[str, str] = {}
        self._settings = settings
        self._topic = settings.name(Topic.SCHEMAS)
        self._position = 0
        self._consumer: Consumer | None = None

    def catch_up(self, timeout: float) -> None:
        """Read to the end that the topic has now. Later calls reuse the connection until `disconnect`."""
        try:
            start = TopicPartition(self._topic, 0, self._position)
            for message in clients.read_to_end(self._connect(timeout), [start], timeout):
                key, value = message.key(), message.value()
                if key and value:
                    self.texts[key.decode(errors="replace")] = value.decode(errors="replace")
                self._position = (message.offset() or 0) + 1
        except Unavailable:
            self.disconnect()
            raise

    def append(self, texts: dict[str, str], timeout: float) -> None:
        """Return once the schemas are stored."""
        errors: list[KafkaError | None] = []
        # A repeat is harmless here, and an idempotent producer takes half a second longer to start.
        properties = {"enable.idempotence": False, "acks": "all", "linger.ms": 0}
        producer = clients.producer(self._settings, {**properties, "message.timeout.ms": int(timeout * 1000)})
        try:
            for key, text in texts.items():
                producer.produce(self._topic, text, key, 0, on_delivery=lambda error, _: errors.append(error))
        except KafkaException as error:
            errors.append(error.args[0])
        if producer.flush(timeout) or any(errors):
            cause = next(
                (clients.describe(error) for error in errors if error), f"no answer in {timeout:g} s"
            )
            raise Unavailable(
                f"could not publish a schema to {self._topic}: {cause}; "
                "`contextloop topics` publishes this release's schemas for users who may not"
            )
        self.texts.update(texts)

    def _connect(self, timeout: float) -> Consumer:
        if self._consumer is None:
            # No transaction writes here, and one left open by a stranger must not hide the end.
            properties = {"isolation.level": "read_uncommitted", "fetch.wait.max.ms": 1}
            self._consumer = clients.consumer(self._settings, {**properties, "enable.partition.eof": True})
            clients.partitions_of(self._consumer, self._topic, timeout)
        return self._consumer

    def disconnect(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None
