"""How every admin request is made: repeated while Kafka's answer is one that passes by itself."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from contextloop._errors import Unavailable
from contextloop._wire import clients

Key = TypeVar("Key")

TIMEOUT = 30.0

RETRIABLE = frozenset(
    {2, 3, 5, 6, 7, 9, 13, 14, 15, 16, 19, 20, 41, 51, 56, 70, 71, 72, 74, 75, 78, 80, 83, 84, 88, 89}
    | {100, 103, 106, 122, 123, 133}
)
"""The error codes that Kafka's protocol marks as retriable. A test compares them with the broker's own.

librdkafka's `KafkaError.retriable()` is no guide, because it is false for all of them in an admin answer.
"""

# These are librdkafka's own codes for a broker that did not answer, and for a leader that it could not find.
_UNANSWERED = frozenset(
    {KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._UNKNOWN_PARTITION, KafkaError._NOENT}
)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


def persist(
    request: "Callable[[], Mapping[Key, Future[Any]]]",
    harmless: int | None = None,
    before_retry: Callable[[], None] = lambda: None,
) -> "Mapping[Key, Future[Any]]":
    """Repeat an admin request, for up to `TIMEOUT`, while any part of it fails with a retriable error.

    The `harmless` error code is an answer, and is not asked about again. The request must be safe to repeat.
    """
    passing = (RETRIABLE | _UNANSWERED) - {harmless}
    deadline, pause = time.monotonic() + TIMEOUT, _FIRST_PAUSE
    while True:
        futures = request()
        codes = {error_code(future) for future in futures.values()}
        if codes.isdisjoint(passing) or time.monotonic() + pause > deadline:
            return futures
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
        before_retry()


def ask(
    action: str,
    request: "Callable[[], Mapping[Key, Future[Any]]]",
    harmless: int | None = None,
    before_retry: Callable[[], None] = lambda: None,
) -> dict[Key, Any]:
    """As `persist`, but gives the answers or raises `Unavailable`. A `{}` in `action` stands for the key."""
    futures = persist(request, harmless, before_retry)
    return {key: result(future, action.format(key), harmless) for key, future in futures.items()}


def result(future: "Future[Any]", action: str, harmless: int | None = None) -> Any:
    """The answer to an admin request, or None if it failed with the `harmless` error code."""
    try:
        return future.result()
    except KafkaException as error:
        code = error.args[0].code()
        if code == harmless:
            return None
        denied = code in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
        cure = "; check the namespace, and this user's ACLs" if denied else ""
        raise Unavailable(f"could not {action}: {clients.describe(error).rstrip('.')}{cure}") from None


def error_code(future: "Future[Any]") -> int | None:
    """Waits for the answer, and gives None if it is no error."""
    error = future.exception()
    return int(error.args[0].code()) if isinstance(error, KafkaException) else None
