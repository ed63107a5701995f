"""The options that commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from contextloop._errors import InvalidSetting
from contextloop._wire.settings import Settings

Command = Callable[..., Any]

ROWS = 30
"""How many rows a table shows unless `--limit` is given."""

limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"At most N. [default: {ROWS}, or all with --json]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
share_option = click.option(
    "--share",
    type=click.Choice(["values", "common"], case_sensitive=False),
    default="common",
    show_default=True,
    envvar="CONTEXTLOOP_SHARE",
    help="What other runs may learn: all values but secrets, or only the words common to three owners.",
)


def kafka_options(command: Command) -> Command:
    """Add `--brokers` and `--namespace`. The command receives them, and the variables, as `settings`."""
    return _with_settings(command, gateway=False)


def client_options(command: Command) -> Command:
    """As `kafka_options`, for a command that also works through a gateway."""
    return _with_settings(command, gateway=True)


def _with_settings(command: Command, *, gateway: bool) -> Command:
    alternative = ", or a gateway's URL" if gateway else ""

    @click.option(
        "--brokers",
        metavar="HOST:PORT",
        help=f"Kafka brokers, separated by commas{alternative}. "
        f"[default: CONTEXTLOOP_BROKERS, or {Settings.brokers}]",
    )
    @click.option(
        "--namespace",
        metavar="NAME",
        help=f"The prefix of the topics. [default: CONTEXTLOOP_NAMESPACE, or {Settings.namespace}]",
    )
    @functools.wraps(command)
    def with_settings(*arguments: Any, brokers: str | None, namespace: str | None, **options: Any) -> Any:
        try:
            settings = Settings.load(brokers=brokers, namespace=namespace)
            if not settings.uses_gateway:
                settings.broker_list()
        except InvalidSetting as error:
            raise click.UsageError(str(error)) from None
        if settings.uses_gateway and not gateway:
            raise click.UsageError(
                "--brokers (CONTEXTLOOP_BROKERS) is a URL, and this command does not work through a gateway; "
                "give it Kafka's brokers as host:port"
            )
        return command(*arguments, settings=settings, **options)

    return with_settings
