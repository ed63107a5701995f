"""A real MCP server, over streamable HTTP on loopback, and its tools as a client lists them."""

import asyncio
import functools
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import MCPServer

from bench.agents.tools import Result, Tool


@contextmanager
def mcp_tools(functions: Sequence[Callable[..., str]]) -> Iterator[list[Tool]]:
    server = MCPServer("workplace", log_level=None)
    for function in functions:
        server.tool()(function)
    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None, ws="none"))
    # The socket listens from now on, so a client can connect before the server has started.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=lambda: asyncio.run(web.serve([listener])), daemon=True)
        thread.start()
        try:
            yield [
                Tool(tool.name, tool.description, tool.input_schema, functools.partial(_call, url, tool.name))
                for tool in asyncio.run(_ask(url, lambda client: client.list_tools())).tools
            ]
        finally:
            web.should_exit = True
            thread.join()


def _call(url: str, name: str, /, **arguments: Any) -> Result:
    result = asyncio.run(_ask(url, lambda client: client.call_tool(name, arguments)))
    return Result(not result.is_error, "\n".join(part.text for part in result.content))


async def _ask(url: str, question: Callable[[Client], Awaitable[Any]]) -> Any:
    async with (
        httpx2.AsyncClient(trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        return await question(client)
