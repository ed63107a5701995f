"""What the commands that send one event share."""

import click

from contextloop._cli.output import progress
from contextloop._cli.reading import loaded_client
from contextloop._client.kafka.loader import PATIENCE, Loader
from contextloop._events.types import Event
from contextloop._wire.settings import Settings

wait_option = click.option(
    "--wait/--no-wait",
    default=True,
    help="Wait until the event is in the context (the default), or only until it is stored.",
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True, max=86_400),
    default=PATIENCE,
    show_default=True,
    metavar="SECONDS",
    help="Give up when the loops have not moved for this long.",
)


def deliver(settings: Settings, *events: Event, wait: bool, timeout: float) -> None:
    """Store validated events that have ids and, with `wait`, see them through both loops."""
    if settings.uses_gateway:
        with loaded_client(settings, subjects=[]) as client:
            transport = client._transport
            for event in events:
                transport.send(event)
            (transport.wait_until_processed if wait else transport.flush)(timeout)
        return
    with Loader(settings, timeout) as loader, progress("Sending"):
        for event in events:
            loader.send(event)
        if wait:
            loader.wait_until_processed()
        else:
            loader.flush()
