"""The same settings for aiokafka, through which Faust consumes. Only a worker imports this."""

import asyncio
import ssl
from typing import Any

from aiokafka.abc import AbstractTokenProvider

from contextloop._errors import InvalidSetting
from contextloop._wire.oauth import fetch_token
from contextloop._wire.settings import OAUTH_MECHANISM, Settings

# The extra properties that mean the same to both clients: librdkafka's name, then aiokafka's and its type.
_SHARED_PROPERTIES: dict[str, tuple[str, type]] = {
    "client.id": ("client_id", str),
    "connections.max.idle.ms": ("connections_max_idle_ms", int),
    "fetch.max.bytes": ("fetch_max_bytes", int),
    "max.partition.fetch.bytes": ("max_partition_fetch_bytes", int),
    "metadata.max.age.ms": ("metadata_max_age_ms", int),
    "retry.backoff.ms": ("retry_backoff_ms", int),
}


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def token(self) -> str:
        return (await asyncio.to_thread(fetch_token, self._settings)).value


def consumer_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments of `AIOKafkaConsumer`: the brokers, security, and the user's extra properties."""
    options: dict[str, Any] = {
        "bootstrap_servers": settings.broker_list(),
        "security_protocol": settings.security_protocol,
    }
    if settings.uses_tls:
        options["ssl_context"] = _ssl_context(settings)
    if settings.sasl_mechanism:
        options["sasl_mechanism"] = settings.sasl_mechanism
    if settings.sasl_mechanism == OAUTH_MECHANISM:
        options["sasl_oauth_token_provider"] = _TokenProvider(settings)
    elif settings.sasl_mechanism:
        options["sasl_plain_username"] = settings.sasl_username
        options["sasl_plain_password"] = settings.sasl_password
    for name, (keyword, kind) in _SHARED_PROPERTIES.items():
        if name in settings.kafka_properties:
            options[keyword] = kind(settings.kafka_properties[name])
    return options


def _ssl_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file or None)
        if settings.tls_cert_file:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, settings.tls_key_password)
    except OSError as error:
        raise InvalidSetting(f"could not load the tls_* files: {error}; expected PEM files") from None
    # Python 3.13 refuses certificates that librdkafka accepts, and both clients must trust the same brokers.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = settings.kafka_properties.get("ssl.endpoint.identification.algorithm") != "none"
    return context
