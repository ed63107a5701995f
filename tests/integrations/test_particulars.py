"""What only one framework has: its ids, interrupts, hand-offs and ways to fail."""

import asyncio
import sys

import agents
import pydantic_ai
import pytest
from agents.mcp import MCPServerStdio
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from contextloop.integrations._session import PREAMBLE
from contextloop.integrations.langchain import ContextLoopMiddleware
from contextloop.integrations.openai_agents import ContextLoopRunner
from contextloop.integrations.pydantic_ai import ContextLoopCapability
from tests.integrations.frameworks import langchain_model, openai_model, pydantic_model
from tests.support.deciders import calls
from tests.support.kafka import PATIENCE

REFUND = ("refund", {"order": 7})
MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("shop")
@server.tool()
def refund(order: int) -> str:
    raise ValueError("already refunded")
server.run()
"""


def refund(order: int) -> str:
    """Refund an order."""
    raise ValueError("already refunded")


def errors(client, subject):
    return [failure.error for failure in client.context(subject).snapshot.failures]


def test_a_langgraph_thread_is_one_run_across_an_interrupt_and_a_new_process(client):
    @tool
    def refund(order: int) -> str:
        """Refund an order."""
        return interrupt("sure?")

    def start():
        return create_agent(model, [refund], middleware=[ContextLoopMiddleware(client)], checkpointer=saver)

    model, saver = langchain_model([REFUND]), InMemorySaver()
    thread = {"thread_id": "t1"}
    start().invoke({"messages": ["go"]}, {"configurable": {**thread, "contextloop": {"about": ["ticket/1"]}}})
    assert calls(client, "run/t1") == []

    start().invoke(Command(resume="refunded"), {"configurable": thread})
    assert calls(client, "run/t1") == calls(client, "ticket/1") == [("refund", "ok")]


def test_langchain_invocations_with_no_thread_are_separate_runs(client):
    middleware = ContextLoopMiddleware(client)
    for _ in range(2):
        create_agent(langchain_model([]), middleware=[middleware]).invoke({"messages": ["go"]})
    assert len(client._transport.subjects()) == 2
    assert not middleware._sessions


def test_openai_keeps_the_callers_hooks_filter_and_failure_function_across_a_hand_off(client):
    class Hooks(agents.RunHooks):
        async def on_handoff(self, context, from_agent, to_agent):
            heard.append(to_agent.name)

        async def on_tool_end(self, context, agent, tool, result):
            heard.append(result)

    def brief(data):
        return agents.run_config.ModelInputData(data.model_data.input, "be brief")

    heard, model = [], openai_model([("transfer_to_billing", {}), REFUND, REFUND])
    polite = agents.function_tool(refund, failure_error_function=lambda _context, _error: "so sorry")
    triage = agents.Agent(
        "triage", model=model, handoffs=[agents.Agent("billing", model=model, tools=[polite])]
    )
    config = agents.RunConfig(call_model_input_filter=brief, group_id="g1")

    asyncio.run(
        ContextLoopRunner(client, guard="enforce").run(triage, "go", hooks=Hooks(), run_config=config)
    )

    assert heard == ["billing", "so sorry"]
    assert model.last_call.system_instructions == "be brief"
    assert calls(client, "run/g1") == [("refund", "failed"), ("refund", "blocked")]
    assert errors(client, "run/g1") == ["ValueError: already refunded"]

    plain = agents.Agent("plain", model=openai_model([REFUND]), tools=[polite])
    assert "so sorry" in str(asyncio.run(agents.Runner.run(plain, "go")).to_input_list())
    assert len(calls(client, "run/g1")) == 2


def test_openai_records_a_time_out_and_an_error_that_ends_the_run(client):
    async def slow() -> str:
        await asyncio.sleep(PATIENCE)

    tools = [
        agents.function_tool(slow, timeout=0.01),
        agents.function_tool(refund, failure_error_function=None),
    ]
    agent = agents.Agent("agent", model=openai_model([("slow", {}), REFUND]), tools=tools)
    with pytest.raises(agents.UserError):
        asyncio.run(ContextLoopRunner(client, id="1").run(agent, "go"))

    assert errors(client, "run/1") == [
        "Tool 'slow' timed out after 0.01 seconds.",
        "ValueError: already refunded",
    ]
    assert client.context("run/1").snapshot.run.ok is False


def test_openai_puts_context_in_the_instructions_when_the_server_keeps_the_history(client):
    client.emit("fact", "doc/1", {"name": "price", "value": 49})
    agent = agents.Agent("agent", instructions="be brief", model=openai_model([]))
    asyncio.run(ContextLoopRunner(client, reads=["doc/1"]).run(agent, "go", conversation_id="c1"))

    assert agent.model.last_call.system_instructions.startswith(f"be brief\n\n{PREAMBLE}\nrun/c1")
    assert PREAMBLE not in str(agent.model.last_call.input)


def test_openai_guards_and_records_the_tools_of_a_real_mcp_server(client):
    async def main():
        command = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
        async with MCPServerStdio(command, client_session_timeout_seconds=PATIENCE) as server:
            agent = agents.Agent("agent", model=openai_model([REFUND, REFUND]), mcp_servers=[server])
            await ContextLoopRunner(client, id="1", guard="enforce").run(agent, "go")

    asyncio.run(main())
    assert calls(client, "run/1") == [("refund", "failed"), ("refund", "blocked")]


def test_pydantic_ai_records_a_retry_under_the_conversation_and_not_a_deferral(client):
    def refund(order: int) -> str:
        raise pydantic_ai.ModelRetry("already refunded")

    def pay() -> str:
        raise pydantic_ai.ApprovalRequired

    model = pydantic_model([REFUND, ("pay", {})], [])
    agent = pydantic_ai.Agent(model, tools=[refund, pay], output_type=[str, pydantic_ai.DeferredToolRequests])
    asyncio.run(agent.run("go", conversation_id="c1", capabilities=[ContextLoopCapability(client)]))

    assert calls(client, "run/c1") == [("refund", "failed")]
    assert errors(client, "run/c1") == ["already refunded"]
    assert client.context("run/c1").snapshot.run.ok is None
