"""`connect`, which chooses the transport for an address and returns a client over it."""

import atexit
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from contextloop._client.client import Client
from contextloop._client.impact_events import check_holdout
from contextloop._client.outbox import BUFFER_EVENTS
from contextloop._client.run import check_share
from contextloop._client.subjects import ALL, Subjects
from contextloop._errors import InvalidSetting
from contextloop._events.types import Share
from contextloop._recall.options import Recall
from contextloop._summaries.summariser import Summariser
from contextloop._wire.settings import Settings

if TYPE_CHECKING:
    from contextloop._client.http.transport import GatewayTransport
    from contextloop._client.kafka.transport import KafkaTransport

CONNECT_SECONDS = 30.0


def connect(
    brokers: str | Sequence[str] | None = None,
    *,
    namespace: str | None = None,
    token: str | None = None,
    subjects: Sequence[str] | None = None,
    source: str | None = None,
    share: Share = "common",
    holdout: float = 0.0,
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

    `brokers` may instead be a gateway's URL, with its `token` (by default CONTEXTLOOP_TOKEN). There is then
    no mirror: each read asks the gateway, and answers `stale` from what it last heard if that fails.

    `share` says what other runs may learn from this client's: `"values"`, which is all but secrets, or only
    the words that are `"common"` to three owners.

    `holdout` is the share of runs, from 0 to 1, that are recorded but get no learned advice or learned
    blocks. `contextloop impact` compares them with the rest.

    `subjects` limits what the mirror keeps. `source` names this producer in its events. `redact` adds regular
    expressions to the built-in secrets. `buffer` is how many events may wait for Kafka. `recall` sets up
    `client.recall`, and a `summariser` has a model compress older history. Other arguments are
    connection settings, such as `tls` and `sasl_username`; each defaults to its `CONTEXTLOOP_*` variable.
    """
    check_share(share)
    check_holdout(holdout)
    loaded = Settings.load(brokers=brokers, namespace=namespace, **settings)
    if buffer < 1:
        raise InvalidSetting(f"buffer is {buffer!r}; expected a number of events, 1 or more")
    transport = _transport(loaded, token, ALL if subjects is None else Subjects(subjects), buffer)
    client = Client(
        transport,
        source=source,
        share=share,
        holdout=holdout,
        redact=redact,
        receipts=receipts,
        recall=recall,
        summariser=summariser,
    )
    try:
        transport.start(timeout)
    except BaseException:
        client.close()
        raise
    atexit.register(client.close)
    return client


def _transport(
    settings: Settings, token: str | None, subjects: Subjects, buffer: int
) -> "KafkaTransport | GatewayTransport":
    if settings.uses_gateway:
        from contextloop._client.http.transport import GatewayTransport

        return GatewayTransport(settings, token, buffer)
    if token is not None:
        raise InvalidSetting("token is for a gateway's URL; for Kafka, use the sasl_* or tls_* settings")
    from contextloop._client.kafka.transport import KafkaTransport

    return KafkaTransport(settings, subjects, buffer)
