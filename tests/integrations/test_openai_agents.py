"""The OpenAI Agents SDK's MCP servers, approvals, limits and agents that are tools."""

import asyncio
import sys

import agents
import pydantic
import pytest
from agents.mcp import MCPServerStdio

from contextloop.integrations.openai_agents import ContextLoopRunner
from tests.integrations import mcp_shop
from tests.integrations.frameworks import openai_model, payloads
from tests.support.deciders import calls
from tests.support.kafka import PATIENCE

REFUND = ("refund", {"order": 7})


def refund(order: int) -> str:
    """Refund an order."""
    return "Error: the order is closed"


async def run(runner, agent, request, streamed, **arguments):
    if not streamed:
        return await runner.run(agent, request, **arguments)
    result = runner.run_streamed(agent, request, **arguments)
    async for _ in result.stream_events():
        pass
    return result


def test_an_mcp_tool_behind_a_hand_off_is_listed_at_the_start_and_fails_by_its_flag(client, sent):
    async def main():
        command = {"command": sys.executable, "args": [mcp_shop.__file__]}
        async with MCPServerStdio(
            command,
            name="shop",
            client_session_timeout_seconds=PATIENCE,
            custom_data_extractor=extracted.append,
        ) as server:
            config = {"include_server_in_tool_names": True}
            billing = agents.Agent("billing", model=model, mcp_servers=[server], mcp_config=config)
            away = agents.Agent("away", mcp_servers=[MCPServerStdio(command)])
            triage = agents.Agent("triage", model=model, handoffs=[agents.handoff(billing), away])
            billing.handoffs.append(triage)
            await ContextLoopRunner(client, id="1").run(triage, "Refund order 7")

    extracted, model = [], openai_model([("transfer_to_billing", {}), ("mcp_shop__refund", {"order": 7})])
    asyncio.run(main())

    [started], [call] = payloads(sent, "run_started"), payloads(sent, "tool_call")
    assert {*started.tools} == {call.tool, "transfer_to_billing", "transfer_to_away", "transfer_to_triage"}
    assert (call.ok, call.error) == (False, "Order not found")
    assert [each.is_error for each in extracted] == [True]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_run_resumed_from_its_saved_state_is_the_same_run(client, sent, streamed):
    async def main():
        request = "Refund order 7"
        while True:
            tools = [agents.function_tool(refund, needs_approval=True)]
            agent = agents.Agent("agent", model=model, tools=tools)
            if request.startswith("{"):
                request = await agents.RunState.from_string(agent, request)
                request.approve(request.get_interruptions()[0])
            result = await run(ContextLoopRunner(client, guard="enforce"), agent, request, streamed)
            if not result.interruptions:
                return
            request = result.to_state().to_string()

    model = openai_model([REFUND, REFUND])
    asyncio.run(main())

    [subject] = client._transport.subjects()
    assert calls(client, subject) == [("refund", "failed"), ("refund", "blocked")]
    assert len(payloads(sent, "run_ended")) == 1
    assert {started.goal for started in payloads(sent, "run_started")} - {None} == {"Refund order 7"}


def test_an_answer_after_a_rejected_call_does_not_count_as_ending_well(client, sent):
    tools, runner = [agents.function_tool(refund, needs_approval=True)], ContextLoopRunner(client)
    agent = agents.Agent("agent", model=openai_model([REFUND]), tools=tools)
    state = asyncio.run(runner.run(agent, "Refund order 7")).to_state()
    state.reject(state.get_interruptions()[0])
    asyncio.run(runner.run(agent, state))

    assert [ended.ok for ended in payloads(sent, "run_ended")] == [None]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_run_that_is_out_of_turns_has_failed(client, sent, streamed):
    agent = agents.Agent("agent", model=openai_model([REFUND] * 2), tools=[agents.function_tool(refund)])
    with pytest.raises(agents.MaxTurnsExceeded):
        asyncio.run(run(ContextLoopRunner(client), agent, "go", streamed, max_turns=1))

    [ended] = payloads(sent, "run_ended")
    assert (ended.ok, ended.summary) == (False, "MaxTurnsExceeded: Max turns (1) exceeded")


def test_what_an_agent_asks_of_another_is_not_the_users_task(client, sent):
    billing = agents.Agent("billing", model=openai_model([])).as_tool("ask", "Ask billing.")
    agent = agents.Agent("agent", model=openai_model([("ask", {"input": "Pay back 7"})]), tools=[billing])
    asyncio.run(ContextLoopRunner(client, id="1").run(agent, "Refund order 7"))

    assert [event.type for event in sent] == ["run_started", "tool_call", "run_ended"]
    assert sent[0].payload.goal == "Refund order 7"


def test_the_next_message_in_a_session_lifts_a_block(client, sent):
    session = agents.SQLiteSession("s1")
    for say in ("Refund order 7", "try again"):
        agent = agents.Agent("agent", model=openai_model([REFUND]), tools=[agents.function_tool(refund)])
        asyncio.run(ContextLoopRunner(client, guard="enforce").run(agent, say, session=session))
    session.close()

    assert calls(client, "run/s1") == [("refund", "failed")] * 2
    assert [started.goal for started in payloads(sent, "run_started")] == ["Refund order 7"] * 2


def test_a_model_that_says_it_failed_and_an_unknown_tool_are_failures(client):
    class Outcome(pydantic.BaseModel):
        success: bool
        error: str

    def refund(order: int) -> Outcome:
        return Outcome(success=False, error="the order is closed")

    model = openai_model([REFUND, ("pay", {})])
    agent = agents.Agent("agent", model=model, tools=[agents.function_tool(refund)])
    config = agents.RunConfig(tool_not_found_behavior="return_error_to_model")
    asyncio.run(ContextLoopRunner(client, id="1").run(agent, "go", run_config=config))

    assert calls(client, "run/1") == [("refund", "failed"), ("pay", "failed")]
