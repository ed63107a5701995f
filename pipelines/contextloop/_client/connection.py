"""From an address to a client."""

import atexit
from collections.abc import Sequence
from typing import Any

from contextloop._client.client import Client
from contextloop._client.subjects import ALL, Subjects
from contextloop._client.transport import BUFFER_EVENTS
from contextloop._errors import InvalidSetting
from contextloop._recall.options import Recall
from contextloop._summaries.summariser import Summariser
from contextloop._wire.settings import Settings

CONNECT_SECONDS = 30.0


def connect(
    brokers: str | Sequence[str] | None = None,
    *,
    namespace: str | None = None,
    subjects: Sequence[str] | None = None,
    source: str | None = None,
    redact: Sequence[str] = (),
    receipts: bool = True,
    recall: Recall | None = None,
    summariser: Summariser | None = None,
    timeout: float = CONNECT_SECONDS,
    buffer: int = BUFFER_EVENTS,
    **settings: Any,
) -> Client:
    """Connect to Kafka, and wait up to `timeout` seconds for the mirror to load.

    Raises `Unavailable` within seconds if Kafka cannot be reached. With `timeout=0` it neither waits nor
    raises that: the client connects in the background, and reads answer `loading` meanwhile.

    `subjects` limits what the mirror keeps. `source` names this producer in its events. `redact` adds regular
    expressions to the built-in secrets. `buffer` is how many events may wait for Kafka. `recall` sets up
    `client.recall`, and a `summariser` has a model compress older history. Other arguments are
    connection settings, such as `tls` and `sasl_username`; each defaults to its `CONTEXTLOOP_*` variable.
    """
    loaded = Settings.load(brokers=brokers, namespace=namespace, **settings)
    if buffer < 1:
        raise InvalidSetting(f"buffer is {buffer!r}; expected a number of events, 1 or more")
    from contextloop._client.kafka import KafkaTransport

    transport = KafkaTransport(loaded, ALL if subjects is None else Subjects(subjects), buffer)
    client = Client(
        transport, source=source, redact=redact, receipts=receipts, recall=recall, summariser=summariser
    )
    try:
        transport.start(timeout)
    except BaseException:
        client.close()
        raise
    atexit.register(client.close)
    return client
