"""`contextloop dev`."""

import os
import signal
import time
from pathlib import Path
from types import FrameType

import click

from contextloop._cli import output
from contextloop._cli.options import kafka_options
from contextloop._cli.process_options import app_option
from contextloop._errors import InvalidSetting
from contextloop._local.process import LOOPBACK, free_ports, require_free
from contextloop._local.stack import LocalStack
from contextloop._wire.settings import Settings
from contextloop.pipeline._loading import load

_KAFKA_PORT = 9092
_HTTP_PORT = 8080
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Stop(BaseException):
    pass


@click.command()
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help=f"Kafka's port. [default: that of --brokers if it is on this machine, or {_KAFKA_PORT}]",
)
@click.option(
    "--http-port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help=f"The gateway's port. [default: {_HTTP_PORT}, or a free one if that is taken]",
)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default=".contextloop",
    show_default=True,
    help="Where the events, the context and the logs are kept between runs.",
)
@app_option
@kafka_options
def dev(port: int | None, http_port: int | None, data: Path, app: Path | None, settings: Settings) -> None:
    """Run real Kafka, both loops and the gateway on loopback, until Ctrl-C.

    It needs no Docker and no Java; the first run downloads Kafka (44 MB). A line that starts with `ready`
    says that events now become context. A part that exits is restarted.
    """
    if app:
        load(app)
    port = port or _local_port(settings)
    if port == http_port:
        raise click.UsageError(
            f"Kafka and the gateway cannot share port {port}; change --port or --http-port"
        )
    # This Kafka has no security, whatever the variables say of another cluster.
    local = Settings(**{k: v for k, v in vars(settings).items() if k.startswith(("namespace", "registry_"))})
    env = {"CONTEXTLOOP_APP": str(app.absolute())} if app else {}
    stack = LocalStack(
        data, local, port=port, http_port=http_port or _http_port(port), env=env, report=output.note
    )
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    try:
        with stack:
            output.say(f"ready: Kafka on {stack.settings.brokers}, gateway on {stack.gateway_url}")
            output.note(f"data and logs are in {stack.directory}; Ctrl-C stops everything")
            _suggest_variables(stack.settings, port)
            while True:
                time.sleep(3600)
    except _Stop:
        output.note("stopped")


def _stop(_number: int, _frame: FrameType | None) -> None:
    """Begin an orderly stop. A second signal ends us at once, and our children die with us."""
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) is _stop:
            signal.signal(number, lambda _number, _frame: os._exit(1))
    raise _Stop


def _local_port(settings: Settings) -> int:
    host, _, port = settings.broker_list()[0].rpartition(":")
    return int(port) if host in ("localhost", LOOPBACK) else _KAFKA_PORT


def _http_port(kafka_port: int) -> int:
    try:
        require_free(_HTTP_PORT, "the gateway takes a free port instead")
    except InvalidSetting as busy:
        output.note(busy)
    else:
        if kafka_port != _HTTP_PORT:
            return _HTTP_PORT
    return next(port for port in free_ports(2) if port != kafka_port)


def _suggest_variables(settings: Settings, port: int) -> None:
    variables = [f"CONTEXTLOOP_BROKERS={settings.brokers}"] if port != _KAFKA_PORT else []
    if settings.namespace != Settings.namespace:
        variables.append(f"CONTEXTLOOP_NAMESPACE={settings.namespace}")
    if variables:
        output.note(f"in other shells: export {' '.join(variables)}")
