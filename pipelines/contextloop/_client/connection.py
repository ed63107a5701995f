"""From an address to a client."""

from collections.abc import Sequence
from typing import Any

from contextloop._client.client import Client
from contextloop._client.subjects import ALL, Subjects
from contextloop._errors import InvalidSetting
from contextloop._wire.settings import Settings

CONNECT_SECONDS = 30.0
BUFFER_EVENTS = 50_000


def connect(
    brokers: str | Sequence[str] | None = None,
    *,
    namespace: str | None = None,
    subjects: Sequence[str] | None = None,
    source: str | None = None,
    redact: Sequence[str] = (),
    receipts: bool = True,
    timeout: float = CONNECT_SECONDS,
    buffer: int = BUFFER_EVENTS,
    **settings: Any,
) -> Client:
    """Connect to Kafka, and wait up to `timeout` seconds for the mirror to load.

    Raises `Unavailable` within seconds if Kafka cannot be reached. With `timeout=0` it neither waits nor
    raises that: the client connects in the background, and reads answer `loading` meanwhile.

    `subjects` limits what the mirror keeps. `source` names this producer in its events. `redact` adds regular
    expressions to the built-in secrets. `buffer` is how many events may wait for Kafka. Other arguments are
    connection settings, such as `tls` and `sasl_username`; each defaults to its `CONTEXTLOOP_*` variable.
    """
    loaded = Settings.load(brokers=brokers, namespace=namespace, **settings)
    if buffer < 1:
        raise InvalidSetting(f"buffer is {buffer!r}; expected a number of events, 1 or more")
    from contextloop._client.kafka import KafkaTransport

    transport = KafkaTransport(loaded, ALL if subjects is None else Subjects(subjects), buffer)
    client = Client(transport, source=source, redact=redact, receipts=receipts)
    try:
        transport.start(timeout)
    except BaseException:
        client.close()
        raise
    return client
