"""`contextloop doctor`."""

import click

from contextloop._cli import output
from contextloop._cli.options import json_option, kafka_options
from contextloop._wire.diagnosis import diagnose
from contextloop._wire.settings import Settings

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    default=5.0,
    show_default=True,
    help="How long to listen for the loops' heartbeats.",
)
@json_option
@kafka_options
def doctor(timeout: float, as_json: bool, settings: Settings) -> None:
    """Check the brokers, the topics' settings, lag, freshness and dead letters, and say how to repair each.

    It changes nothing. The exit status is 1 if a check failed; a warning leaves it 0.
    """
    with output.progress("Checking"):
        findings = list(diagnose(settings, timeout))
    if as_json:
        output.print_json([finding._asdict() for finding in findings])
    else:
        rows = [
            (check, output.styled(status, _STYLES[status]), f"{found}\n-> {cure}" if cure else found)
            for check, status, found, cure in findings
        ]
        output.print_table(["check", "status", "found"], rows)
    if any(finding.status == "failed" for finding in findings):
        raise SystemExit(1)
