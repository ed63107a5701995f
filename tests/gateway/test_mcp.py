import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.gateway.samples import READ, WRITE, emit, fact
from tests.support.kafka import PATIENCE


@asynccontextmanager
async def over_http(gateway, token=WRITE, **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=PATIENCE) as http,
        Client(streamable_http_client(f"{gateway.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(env):
    command = ["-m", "contextloop", "mcp"]
    return Client(StdioServerParameters(command=sys.executable, args=command, env={**os.environ, **env}))


WAYS = {
    "http": over_http,
    "http with the older handshake": lambda gateway: over_http(gateway, mode="legacy"),
    "stdio to Kafka": lambda gateway: over_stdio(gateway.settings.environment()),
    "stdio to a gateway": lambda gateway: over_stdio(
        {"CONTEXTLOOP_BROKERS": gateway.url, "CONTEXTLOOP_TOKEN": WRITE}
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_official_client_reads_records_and_checks(gateway, http, name, way):
    emit(http, fact(f"doc/{name}", "pro plan", "$49"), wait=True)
    step = {"subject": f"run/{name}", "tool": name, "arguments": {"size": "xl"}}

    async def session():
        async with WAYS[way](gateway) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools - {"recall"} == {"get_context", "check_call", "record_outcome"}
            assert ("recall" in tools) == way.startswith("stdio")
            context = await client.call_tool("get_context", {"subject": f"doc/{name}"})
            assert "pro plan: $49" in context.content[0].text
            assert (await client.call_tool("check_call", step)).structured_content["action"] == "allow"
            recorded = await client.call_tool("record_outcome", {**step, "ok": False, "error": "too large"})
            assert "too large" in recorded.content[0].text
            assert (await client.call_tool("check_call", step)).structured_content["action"] == "block"
            refused = await client.call_tool("get_context", {"subject": "_a"})
            assert (refused.is_error, "starts with `_`" in refused.content[0].text) == (True, True)
            resource = await client.read_resource(f"contextloop://context/doc/{name}")
            assert "pro plan: $49" in resource.contents[0].text
            emit(http, wait=True)
            listed = {str(each.uri): each for each in (await client.list_resources()).resources}
            assert listed.keys() == {"contextloop://tools", "contextloop://playbooks"}
            for uri in listed:
                assert json.loads((await client.read_resource(uri)).contents[0].text)["total"] > 0

    asyncio.run(session())
    assert "too large" in http.get(f"/v1/context/run/{name}").text


def test_a_read_token_cannot_record(gateway, http, name):
    async def session():
        async with over_http(gateway, READ) as client:
            return await client.call_tool("record_outcome", {"subject": name, "tool": "x", "ok": True})

    result = asyncio.run(session())
    assert (result.is_error, "needs write" in result.content[0].text) == (True, True)
    assert http.get(f"/v1/context/{name}").json()["status"] == "empty"
