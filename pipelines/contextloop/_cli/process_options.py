"""Options of the commands that a deployment runs, which also read them from variables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from contextloop._errors import InvalidSetting
from contextloop._events.validation import Validator


class _Pattern(click.types.StringParamType):
    envvar_list_splitter = "\n"


def option(flag: str, *names: str, **details: Any) -> Callable[[Any], Any]:
    """An option that is also the variable CONTEXTLOOP_<FLAG>."""
    details.setdefault("envvar", "CONTEXTLOOP_" + flag.removeprefix("--").replace("-", "_").upper())
    return click.option(flag, *names, show_envvar=True, show_default=True, **details)


def _patterns(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
    patterns = [pattern.rstrip("\r") for pattern in given if pattern.strip()]
    try:
        Validator(patterns)
    except InvalidSetting as error:
        raise click.BadParameter(str(error)) from None
    return patterns


redact_option = option(
    "--redact",
    type=_Pattern(),
    multiple=True,
    callback=_patterns,
    metavar="REGEX",
    help="Also redact what matches. Repeat it, or put one on each line of the variable.",
)
app_option = option(
    "--app",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Your own statistics, in YAML, or agents and tables, in Python.",
)
health_port_option = option(
    "--health-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Serve /healthz, /readyz and /metrics.",
)
health_host_option = option(
    "--health-host", default="127.0.0.1", metavar="HOST", help="The address of that server."
)
log_level_option = option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
)
