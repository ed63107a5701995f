"""`contextloop worker`: the loops, as they run in production."""

import functools
from pathlib import Path
from typing import Any

import click

from contextloop._cli.options import kafka_options
from contextloop._cli.process_options import (
    app_option,
    health_host_option,
    health_port_option,
    log_level_option,
    option,
    redact_option,
)
from contextloop._engine.logs import log_as_json
from contextloop._engine.options import Options
from contextloop._events.times import parse_time
from contextloop._record import SECOND
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Loop
from contextloop.pipeline._loading import load


def _unix_time(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float:
    try:
        return parse_time(text) / SECOND if text else 0.0
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument(
    "loops", type=click.Choice(["fast", "slow", "all"], case_sensitive=False), metavar="fast|slow|all"
)
@kafka_options
@option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="contextloop-data",
    metavar="DIR",
    help="Where the stores are kept. If it is lost, they are restored from Kafka.",
)
@health_port_option
@health_host_option
@option(
    "--instance-id",
    metavar="NAME",
    help="A lasting name, such as the pod's. A restart then moves no partitions.",
)
@option(
    "--session-timeout",
    type=click.FloatRange(1, 1800),
    default=Options.session_timeout,
    metavar="SECONDS",
    help="How long a silent worker keeps its partitions.",
)
@option(
    "--standbys",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Warm copies of each partition's stores.",
)
@option(
    "--cache-mb",
    type=click.IntRange(1),
    default=Options.cache_bytes >> 20,
    metavar="N",
    help="MiB of encoded rows to keep decoded, for each loop.",
)
@app_option
@redact_option
@option(
    "--share-arguments",
    default="",
    metavar="NAME,TOOL.NAME",
    help="Arguments whose literal values playbooks may show to every agent.",
)
@option(
    "--accept-gap-until",
    callback=_unix_time,
    metavar="TIME",
    help="Until then, go on past records that Kafka has lost.",
)
@log_level_option
def worker(
    loops: str,
    settings: Settings,
    cache_mb: int,
    app: Path | None,
    redact: list[str],
    share_arguments: str,
    log_level: str,
    **options: Any,
) -> None:
    """Run the fast loop, the slow loop or both, until SIGTERM or Ctrl-C.

    Workers of one namespace share its partitions. Create the topics first, with `contextloop topics`.
    Give every worker of both loops the same --app.
    Logs are JSON lines on standard error. After any failure the worker exits with 1, to be started again.
    """
    from contextloop._engine.worker import run
    from contextloop._loops.binder import Binder
    from contextloop._topology.app import declare

    topology = declare(load(app) if app else None, share_arguments.replace(",", " ").split())
    bind = functools.partial(Binder, topology=topology, redact=redact)
    log_as_json(settings, log_level)
    chosen = {loop: bind for loop in Loop if loops in (loop, "all")}
    run(chosen, settings, Options(cache_bytes=cache_mb << 20, **options))
