"""`contextloop serve`."""

import logging
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from contextloop._cli.options import kafka_options
from contextloop._cli.process_options import log_level_option, option, redact_option
from contextloop._engine.logs import log_as_json
from contextloop._errors import InvalidSetting
from contextloop._recall.options import DEFAULT_MODEL
from contextloop._wire.settings import Settings

# Below a warning, these log each connection or message, and with them tokens and events.
_TALKATIVE = ("uvicorn", "websockets", "mcp", "httpx2", "httpcore2")


def _listed(_context: click.Context, _parameter: click.Parameter, text: str) -> list[str]:
    return text.replace(",", " ").split()


@click.command()
@kafka_options
# Kubernetes sets CONTEXTLOOP_PORT in every pod beside a Service named contextloop.
@option(
    "--host", envvar="CONTEXTLOOP_HTTP_HOST", default="127.0.0.1", metavar="ADDRESS", help="Where to listen."
)
@option("--port", envvar="CONTEXTLOOP_HTTP_PORT", type=click.IntRange(1, 65535), default=8080, metavar="PORT")
@option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Scratch space for the mirror, which each start loads anew. By default, a temporary directory.",
)
@option("--no-auth", is_flag=True, help="Listen beyond loopback with no tokens.")
@option(
    "--allowed-hosts",
    default="",
    callback=_listed,
    metavar="NAME,*.NAME",
    help="Names that requests may use.",
)
@option(
    "--allowed-origins", default="", callback=_listed, metavar="URL,URL", help="Sites whose pages may call."
)
@option(
    "--max-body-mb",
    type=click.IntRange(1, 256),
    metavar="N",
    help="The largest request, in MiB. [default: 16, and 32 for traces]",
)
@redact_option
@option(
    "--recall/--no-recall",
    envvar="CONTEXTLOOP_RECALL",
    default=None,
    help="Build recall's index from the start, or never. By default, its first use does.",
)
@option("--recall-model", default=DEFAULT_MODEL, metavar="NAME|DIR", help="Recall's embedding model.")
@log_level_option
def serve(
    settings: Settings,
    data: Path | None,
    no_auth: bool,
    allowed_hosts: list[str],
    allowed_origins: list[str],
    max_body_mb: int | None,
    log_level: str,
    **options: Any,
) -> None:
    """Run the gateway: HTTP, push, MCP and the console, until SIGTERM or Ctrl-C.

    Tokens come from CONTEXTLOOP_TOKEN (one, with every right), or from the lists in CONTEXTLOOP_READ_TOKENS,
    CONTEXTLOOP_WRITE_TOKENS and CONTEXTLOOP_ADMIN_TOKENS. CONTEXTLOOP_GITHUB_SECRET checks GitHub's webhooks.
    Logs are JSON lines on standard error.
    """
    from contextloop._gateway.access import Access

    try:
        access = Access(
            os.environ,
            options["host"],
            no_auth=no_auth,
            allowed_hosts=allowed_hosts,
            allowed_origins=allowed_origins,
        )
    except InvalidSetting as error:
        raise click.UsageError(str(error)) from None
    from contextloop._gateway.server import Options, run

    log_as_json(settings, log_level)
    for library in _TALKATIVE:
        logging.getLogger(library).setLevel(max(logging.WARNING, logging.getLogger().level))
    with ExitStack() as cleanup:
        directory = data or Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="contextloop-")))
        # An SDK sends 512 spans at a time, with their prompts, and never sends a refused batch again.
        body, traces = (max_body_mb or 16) << 20, (max_body_mb or 32) << 20
        run(settings, access, Options(data=directory, max_body=body, max_traces=traces, **options))
