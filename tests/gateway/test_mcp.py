import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.gateway.samples import READ, WRITE, call, emit, events_of, fact
from tests.support.kafka import PATIENCE


@asynccontextmanager
async def over_http(gateway, token=WRITE, query="", **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=PATIENCE) as http,
        Client(streamable_http_client(f"{gateway.url}/mcp{query}", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(env, *flags):
    command = ["-m", "contextloop", "mcp", *flags]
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
            assert tools - {"recall"} == {
                "start_run",
                "get_context",
                "check_call",
                "record_outcome",
                "write_note",
                "end_run",
            }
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


SHARING = {
    "http": lambda gateway: over_http(gateway, query="?share=values"),
    "stdio to a gateway": lambda gateway: over_stdio(
        {"CONTEXTLOOP_BROKERS": gateway.url, "CONTEXTLOOP_TOKEN": WRITE}, "--share", "values"
    ),
}


async def said(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


@pytest.mark.parametrize("way", SHARING)
def test_an_agent_states_its_task_writes_a_note_and_ends_its_run(gateway, loops, name, way):
    run = {"subject": f"run/{name}"}

    async def session():
        async with SHARING[way](gateway) as client:
            await said(client, "start_run", **run, goal="Invoice c-410", tools=["invoice"], scope=name)
            await said(client, "record_outcome", **run, tool="invoice", ok=True, arguments={"due": "10.03"})
            await said(client, "write_note", **run, text="Dates are DD.MM")
            await said(client, "end_run", **run, ok=True)
            assert (await client.call_tool("write_note", {**run, "text": " "})).is_error

    asyncio.run(session())
    started, made, note, ended = events_of(loops, run["subject"])
    assert (started.payload.goal, started.payload.tools, started.scope) == (
        "Invoice c-410",
        ["invoice"],
        name,
    )
    assert (note.type, note.payload.data, ended.payload.ok) == (
        "run_note",
        '{"text":"Dates are DD.MM"}',
        True,
    )
    assert {event.share for event in (started, made, note, ended)} == {"values"}


def test_the_next_run_over_mcp_or_http_starts_with_the_example_and_the_note(gateway, http, name):
    task = {"goal": "Invoice c-410, due March 10", "tools": ["invoice"]}
    run = {"subject": f"run/{name}"}

    async def session():
        async with over_http(gateway, query="?share=values") as client:
            await said(client, "start_run", **run, **task, scope=name)
            await said(client, "record_outcome", **run, tool="invoice", ok=True, arguments={"due": "10.03"})
            await said(client, "write_note", **run, text="Dates are DD.MM")
            await said(client, "end_run", **run, ok=True)
            started = {"type": "run_started", "subject": f"run/{name}-http", "payload": task, "scope": name}
            emit(http, started, wait=True)
            return await said(client, "start_run", subject=f"run/{name}-mcp", **task, scope=name)

    for text in (asyncio.run(session()), http.get(f"/v1/context/run/{name}-http").json()["text"]):
        assert 'WORKED for "Invoice c-410, due March 10" (1 of 1 runs): invoice(due="10.03")' in text
        assert "Dates are DD.MM" in text


def test_a_wrong_share_is_refused_and_with_none_the_default_holds(gateway, loops, name):
    async def start(query):
        async with over_http(gateway, query=query) as client:
            return await client.call_tool("start_run", {"subject": f"run/{name}", "goal": "Invoice c-410"})

    refused = asyncio.run(start("?share=all"))
    assert (refused.is_error, "share" in refused.content[0].text) == (True, True)
    asyncio.run(start(""))
    assert [event.share for event in events_of(loops, f"run/{name}")] == [None]


@pytest.mark.parametrize("way", SHARING)
def test_a_new_subject_is_told_and_judged_in_the_scope_that_it_names(gateway, loops, http, name, way):
    failures = [call(f"run/{name}-{n}", name, "connection refused", scope=name) for n in range(10)]
    emit(http, *failures, wait=True)
    new = {"subject": f"run/{name}"}

    async def session():
        async with SHARING[way](gateway) as client:
            for scope in (name, "other"):
                verdict = await client.call_tool("check_call", {**new, "tool": name, "scope": scope})
                assert (f"{name} is down" in str(verdict.structured_content["reason"])) == (scope == name)
                context = await said(client, "get_context", **new, scope=scope)
                assert (f"DOWN {name}" in context) == (scope == name)

    asyncio.run(session())
    assert events_of(loops, new["subject"]) == []
