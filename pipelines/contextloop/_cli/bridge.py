"""`contextloop bridge`."""

from pathlib import Path

import click

from contextloop._bridge import config, process
from contextloop._cli import process_options as shared
from contextloop._cli.options import kafka_options
from contextloop._engine.logs import log_as_json
from contextloop._events.validation import Validator
from contextloop._wire.settings import Settings


@click.command()
@shared.option(
    "--config",
    "file",
    envvar="CONTEXTLOOP_BRIDGE_CONFIG",
    type=click.Path(path_type=Path),
    required=True,
    metavar="FILE",
    help="The YAML file that lists the sources.",
)
@shared.option("--redis-url", metavar="URL", help="For streams: redis://HOST:PORT/DB, or rediss:// for TLS.")
@kafka_options
@shared.redact_option
@shared.health_port_option
@shared.health_host_option
@shared.log_level_option
def bridge(
    file: Path,
    redis_url: str | None,
    settings: Settings,
    redact: list[str],
    health_port: int | None,
    health_host: str,
    log_level: str,
) -> None:
    """Turn Kafka topics and Redis streams into events, until SIGTERM or Ctrl-C.

    A crash loses and doubles nothing, and a record that cannot be read becomes a dead letter. A file:

    \b
      sources:
        - {topic: otlp_spans, format: otlp}
        - {stream: agent-events}
        - topic: prices
          map:
            type: fact
            subject: "product/{sku}"
            payload: {name: price, value: "{price.amount}"}
    """
    sources = config.load(file)
    log_as_json(settings, log_level)
    probes = (health_host, health_port) if health_port else None
    if not process.run(sources, settings, Validator(redact), redis_url, probes):
        raise SystemExit(1)
