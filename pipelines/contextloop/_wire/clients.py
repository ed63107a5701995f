"""confluent-kafka's clients, made from the settings, and the check that the brokers can be reached."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._wire.settings import OAUTH_MECHANISM, Settings

Client = TypeVar("Client")
Properties = Mapping[str, Any]

READER_GROUP = "reader"
"""confluent-kafka wants a group id even of a consumer that never joins the group."""

REACH_TIMEOUT = 4.0
_HTTP_AS_SIZE = f"size {int.from_bytes(b'HTTP')}"


class _OneFailureAtATime(logging.Filter):
    """With Kafka away, librdkafka reports each attempt to connect: dozens a second.

    An outage opens with a mere remark that the connection closed, which must not silence the first error.
    """

    _PAUSE = 30.0

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until = {False: 0.0, True: 0.0}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.getMessage().startswith("FAIL "):
            return True
        is_serious = record.levelno >= logging.WARNING
        if time.monotonic() < self._quiet_until[is_serious]:
            return False
        self._quiet_until[is_serious] = time.monotonic() + self._PAUSE
        return True


# librdkafka would print every failed connection to the standard error of the agent that hosts us.
_log = logging.getLogger("contextloop.kafka")
_log.addHandler(logging.NullHandler())
_log.addFilter(_OneFailureAtATime())


def producer(settings: Settings, properties: Properties | None = None) -> Producer:
    """An idempotent producer that partitions keys as Java's does."""
    ours = {"enable.idempotence": True, "partitioner": "murmur2_random"}
    return _create(Producer, settings, {**ours, **(properties or {})})


def consumer(settings: Settings, properties: Properties | None = None) -> Consumer:
    """A consumer of committed data, for partitions that the caller assigns. It commits no offsets."""
    ours = {
        "group.id": settings.name(READER_GROUP),
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 5,
    }
    return _create(Consumer, settings, {**ours, **(properties or {})})


def reach(settings: Settings, timeout: float = REACH_TIMEOUT) -> AdminClient:
    """An admin client that has heard from a broker, or `Unavailable` saying what was tried and why it failed.

    Refused credentials fail at once; anything else is retried for `timeout` seconds.
    """
    errors: list[KafkaError] = []
    admin = _create(AdminClient, settings, {"error_cb": errors.append, "reconnect.backoff.max.ms": 250})
    cluster = admin.describe_cluster(request_timeout=timeout)
    while not cluster.done() and not any(error.code() == KafkaError._AUTHENTICATION for error in errors):
        admin.poll(0.005)
    if cluster.done() and not cluster.exception():
        return admin
    raise Unavailable(_explain(settings, errors, timeout))


def describe(error: KafkaException | KafkaError) -> str:
    """librdkafka's sentence, without the wrapping of the exception's own text."""
    cause = error.args[0] if isinstance(error, KafkaException) else error
    return str(cause.str() if isinstance(cause, KafkaError) else cause)


def before_end(records: int) -> int:
    """The offset by which librdkafka means this many records before a partition's end."""
    return -2000 - records


def partitions_of(reader: Consumer, topic: str, timeout: float) -> list[int]:
    """Raises `Unavailable` if the topic is missing or denied, of which a fetch would only say nothing."""
    try:
        found = reader.list_topics(topic, timeout).topics[topic]
    except KafkaException as error:
        raise Unavailable(f"could not read {topic}: {describe(error)}") from None
    if found.error:
        raise Unavailable(
            f"could not read {topic}: {describe(found.error)}; check the namespace and this user's ACLs, "
            "and that `contextloop topics` has run"
        )
    return list(found.partitions)


def read_topic(settings: Settings, topic: str, timeout: float) -> Iterator[Message]:
    """Every committed message that the topic holds now. `topic` has no namespace."""
    name = settings.name(topic)
    with closing(consumer(settings, {"enable.partition.eof": True, "fetch.wait.max.ms": 10})) as reader:
        starts = [TopicPartition(name, partition, 0) for partition in partitions_of(reader, name, timeout)]
        yield from read_to_end(reader, starts, timeout)


def read_to_end(reader: Consumer, starts: list[TopicPartition], timeout: float) -> Iterator[Message]:
    """The messages from these offsets to each partition's end, for a consumer with `enable.partition.eof`.

    Raises `Unavailable` if Kafka refuses, or gives nothing for `timeout` seconds.
    """
    unfinished = {(start.topic, start.partition) for start in starts}
    failure = f"could not read {', '.join(sorted({start.topic for start in starts}))}"
    reader.assign(starts)
    deadline = time.monotonic() + timeout
    while unfinished:
        if time.monotonic() > deadline:
            raise Unavailable(f"{failure}: nothing came in {timeout:g} s")
        if (message := reader.poll(0.1)) is None:
            continue
        place, error = (message.topic(), message.partition()), message.error()
        if error is None:
            if place in unfinished:
                yield message
            deadline = time.monotonic() + timeout
        elif error.code() == KafkaError._PARTITION_EOF:
            unfinished.discard(place)
        elif error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART):
            raise Unavailable(f"{failure}: {describe(error)}")
    reader.unassign()


def _create(kind: Callable[[dict[str, Any]], Client], settings: Settings, properties: Properties) -> Client:
    config = {
        "bootstrap.servers": ",".join(settings.broker_list()),
        "client.id": settings.name("client"),
        "allow.auto.create.topics": False,
        "socket.nagle.disable": True,
        "socket.keepalive.enable": True,
        "reconnect.backoff.max.ms": 1000,
        "logger": _log,
        **_security(settings),
        **properties,
        **settings.kafka_properties,
    }
    try:
        return kind(config)
    except KafkaException as error:
        raise InvalidSetting(f"the Kafka client refused its settings: {describe(error)}") from None


def _security(settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = {
        "security.protocol": settings.security_protocol,
        "ssl.ca.location": settings.tls_ca_file,
        "ssl.certificate.location": settings.tls_cert_file,
        "ssl.key.location": settings.tls_key_file,
        "ssl.key.password": settings.tls_key_password,
        "sasl.mechanism": settings.sasl_mechanism,
        "sasl.username": settings.sasl_username,
        "sasl.password": settings.sasl_password,
    }
    if settings.sasl_mechanism == OAUTH_MECHANISM:
        from contextloop._wire.oauth import fetch_token

        # Given a callback that fails, the client waits ten seconds and then does not say why.
        first = [fetch_token(settings)]
        config["oauth_cb"] = lambda _config: tuple(first.pop() if first else fetch_token(settings))
    return {name: value for name, value in config.items() if value}


def _explain(settings: Settings, errors: list[KafkaError], timeout: float) -> str:
    tried = f"Kafka at {', '.join(settings.broker_list())} ({settings.security_protocol})"
    causes = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
    codes = {error.code() for error in causes}
    cause = describe(causes[-1]).partition(" (after ")[0] if causes else "no answer"
    if KafkaError._AUTHENTICATION in codes:
        return f"{tried} refused our {settings.sasl_mechanism} credentials: {cause}. Check those settings"
    if _HTTP_AS_SIZE in cause:
        cure = "That is an HTTP server: start a gateway's address with http:// or https://"
    elif KafkaError._RESOLVE in codes or "refused" in cause:
        cure = "Check --brokers or CONTEXTLOOP_BROKERS, or start a local Kafka with `contextloop dev`"
    else:
        cure = "Check that this is a Kafka listener, and that the tls_* and sasl_* settings fit it"
    return f"could not reach {tried} in {timeout:g} s: {cause}. {cure}"
