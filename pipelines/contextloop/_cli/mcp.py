"""`contextloop mcp`."""

import asyncio
import dataclasses

import click

from contextloop._cli.options import client_options, share_option
from contextloop._cli.process_options import redact_option
from contextloop._client.connection import connect
from contextloop._events.types import Event, Share
from contextloop._wire.settings import Settings

_CONNECT_SECONDS = 10.0
_STORE_SECONDS = 10.0


@click.command()
@client_options
@redact_option
@share_option
def mcp(settings: Settings, redact: list[str], share: Share) -> None:
    """Serve context to an MCP client over standard input and output.

    Its tools are start_run, get_context, check_call, record_outcome, write_note, end_run and recall.
    A gateway serves the same at /mcp.
    """
    from contextloop._gateway.mcp_server import mcp_server

    with connect(
        **dataclasses.asdict(settings), redact=redact, share=share, timeout=_CONNECT_SECONDS
    ) as client:

        async def store(event: Event, _call: object) -> None:
            client._send(event)
            await asyncio.to_thread(client.flush, _STORE_SECONDS)

        mcp_server(client, store).run()
