"""LangChain's retries, sub-agents, commands and approvals, and graphs that are built by hand."""

import asyncio
import dataclasses
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import tools_condition
from langgraph.types import Command

from contextloop.integrations.langchain import ContextLoopMiddleware
from tests.integrations.frameworks import hand_built, langchain_model, payloads
from tests.support.deciders import calls

REFUND = ("refund", {"order": 7})
TASK = {"messages": [("user", "Refund order 7")]}
THREAD = {"configurable": {"thread_id": "t1"}}


def refund(order: int) -> str:
    """Refund an order."""
    return "Error: the card has expired"


def agent_of(loop, model, tools, **options):
    return create_agent(model, tools, middleware=[loop], **options)


@pytest.mark.parametrize("order", [1, -1])
def test_a_middlewares_retries_are_made_and_the_models_repeat_is_blocked(client, order):
    def refund(order: int) -> str:
        """Refund an order."""
        tries.append(order)
        raise ValueError("the order is closed")

    tries = []
    retry = ToolRetryMiddleware(max_retries=2, initial_delay=0)
    middleware = [retry, ContextLoopMiddleware(client, guard="enforce")][::order]
    create_agent(langchain_model([REFUND, REFUND]), [refund], middleware=middleware).invoke(TASK, THREAD)

    assert len(tries) == 3
    assert calls(client, "run/t1")[-2:] == [("refund", "failed"), ("refund", "blocked")]


@pytest.mark.parametrize("build", [agent_of, hand_built])
def test_the_next_message_in_a_saved_thread_lifts_a_block(client, build):
    loop, saver = ContextLoopMiddleware(client, guard="enforce"), InMemorySaver()
    for say in ("Refund order 7", "I updated my card, try again"):
        agent = build(loop, langchain_model([REFUND]), [refund], checkpointer=saver)
        agent.invoke({"messages": [say]}, THREAD)
    assert calls(client, "run/t1") == [("refund", "failed")] * 2


@pytest.mark.parametrize("build", [agent_of, hand_built])
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_sub_agent_is_a_run_of_its_own_for_the_same_owner(client, sent, build, mode):
    def ask() -> str:
        """Ask billing."""
        return billing.invoke({"messages": ["Pay back 7"]})["messages"][-1].text

    billing = build(ContextLoopMiddleware(client), langchain_model([REFUND]), [refund])
    agent = build(ContextLoopMiddleware(client, owner="user/1"), langchain_model([("ask", {})]), [ask])
    config = {"configurable": {"thread_id": "t1", "contextloop": {"goal": "refund"}}}
    agent.invoke(TASK, config) if mode == "sync" else asyncio.run(agent.ainvoke(TASK, config))

    assert [(event.type, event.subject == "run/t1") for event in sent] == [
        ("run_started", True),
        ("run_started", False),
        ("tool_call", False),
        ("run_ended", False),
        ("tool_call", True),
        ("run_ended", True),
    ]
    assert [started.goal for started in payloads(sent, "run_started")] == ["refund", "Pay back 7"]
    assert ({event.owner for event in sent}, len({event.subject for event in sent})) == ({"user/1"}, 2)


@pytest.mark.parametrize("wrap", [lambda command: command, lambda command: [command]])
def test_an_error_inside_a_command_is_a_failure(client, wrap):
    def refund(order: int, runtime: ToolRuntime):
        """Refund an order."""
        answer = ToolMessage("the order is closed", tool_call_id=runtime.tool_call_id, status="error")
        return wrap(Command(update={"messages": [answer]}))

    agent_of(ContextLoopMiddleware(client), langchain_model([REFUND]), [refund]).invoke(TASK, THREAD)
    assert [each.error for each in client.context("run/t1").snapshot.failures] == ["the order is closed"]


def test_a_hand_off_to_the_parent_graph_ends_the_run(client):
    def transfer(runtime: ToolRuntime):
        """Hand off to billing."""
        answer = ToolMessage("transferred", tool_call_id=runtime.tool_call_id)
        return Command(goto="billing", graph=Command.PARENT, update={"messages": [answer]})

    triage = agent_of(ContextLoopMiddleware(client), langchain_model([("transfer", {})]), [transfer])
    graph = StateGraph(MessagesState).add_node("triage", triage, destinations=("billing",))
    graph.add_node("billing", lambda _: {"messages": [("ai", "billed")]}).add_edge(START, "triage")

    assert graph.compile().invoke(TASK, THREAD)["messages"][-1].text == "billed"
    assert calls(client, "run/t1") == [("transfer", "ok")]
    assert client.context("run/t1").snapshot.run.ok is True


def test_an_answer_after_a_rejected_call_does_not_count_as_ending_well(client):
    middleware = [ContextLoopMiddleware(client), HumanInTheLoopMiddleware({"refund": True})]
    model = langchain_model([REFUND])
    agent = create_agent(model, [refund], middleware=middleware, checkpointer=InMemorySaver())
    agent.invoke(TASK, THREAD)
    agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), THREAD)

    run = client.context("run/t1").snapshot.run
    assert (run.ended is not None, run.ok, run.calls) == (True, None, 0)


def test_each_invocation_of_a_hand_built_graph_with_no_thread_is_one_run(client):
    loop = ContextLoopMiddleware(client, guard="enforce")
    for _ in range(2):
        hand_built(loop, langchain_model([REFUND, REFUND]), [refund]).invoke(TASK)

    each = [("refund", "failed"), ("refund", "blocked")]
    assert [calls(client, subject) for subject in client._transport.subjects()] == [each, each]
    assert not loop._sessions


@pytest.mark.parametrize("config", [THREAD, {}])
def test_the_tool_node_alone_records_handled_errors_in_a_state_of_any_shape(client, sent, config):
    @dataclasses.dataclass
    class State:
        chat: Annotated[list, add_messages]

    def refund(order: int) -> str:
        """Refund an order."""
        raise ValueError("the order is closed")

    loop, model = ContextLoopMiddleware(client, guard="enforce"), langchain_model([REFUND, REFUND])
    graph = StateGraph(State).add_node("model", lambda state: {"chat": [model.invoke(state.chat)]})
    graph.add_node("tools", loop.tool_node([refund], messages_key="chat", handle_tool_errors="so sorry"))
    graph.add_conditional_edges("model", lambda state: tools_condition(state, "chat"))
    graph.add_edge(START, "model").add_edge("tools", "model").compile().invoke(
        {"chat": ["Refund order 7"]}, config
    )

    [subject], [started] = client._transport.subjects(), payloads(sent, "run_started")
    assert calls(client, subject) == [("refund", "failed"), ("refund", "blocked")]
    assert (started.goal, started.tools) == ("Refund order 7", ["refund"])
