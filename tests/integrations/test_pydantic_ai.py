"""Pydantic AI's validation, wrapped results, toolsets and approvals."""

import asyncio
import dataclasses

import pydantic
import pytest
from fastmcp.client.transports import PythonStdioTransport
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool, ToolReturn
from pydantic_ai.mcp import MCPToolset

from contextloop.integrations._session import PREAMBLE
from contextloop.integrations.pydantic_ai import ContextLoopCapability
from tests.integrations import mcp_shop
from tests.integrations.frameworks import drive_pydantic, payloads, pydantic_model
from tests.support.kafka import PATIENCE

REFUND = ("refund", {"order": 7})


class Outcome(pydantic.BaseModel):
    success: bool
    error: str | None = None


@dataclasses.dataclass
class Plain:
    error: str


def refund(order: int) -> str:
    return "refunded"


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (("refund", {"order": "seven"}), "Invalid arguments: order: Input should be a valid integer"),
        (("refund", '{"order": '), "Invalid arguments: Invalid JSON"),
        (("pay", {"order": 7}), "Unknown tool name: 'pay'"),
    ],
)
def test_a_call_that_never_reaches_a_tool_is_a_failure(client, sent, call, error):
    drive_pydantic(client, [refund], [call], mode="async")

    [recorded], [ended] = payloads(sent, "tool_call"), payloads(sent, "run_ended")
    assert (recorded.tool, recorded.ok, ended.ok) == (call[0], False, None)
    assert recorded.error.startswith(error)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (ToolReturn("Error: order is closed"), (False, "Error: order is closed", None)),
        (ToolReturn("refunded", content="Here is the receipt"), (True, None, "refunded")),
        (Outcome(success=False, error="order is closed"), (False, "order is closed", None)),
        (ToolReturn(Outcome(success=True)), (True, None, '{"error":null,"success":true}')),
        (Plain("order is closed"), (False, "order is closed", None)),
    ],
)
def test_a_wrapped_result_is_read_for_what_it_holds(client, sent, result, expected):
    def refund(order: int):
        return result

    drive_pydantic(client, [refund], [REFUND], mode="async", say="Refund order 7")

    [call] = payloads(sent, "tool_call")
    assert (call.ok, call.error, call.result) == expected
    assert [event.type for event in sent] == ["run_started", "tool_call", "run_ended"]


@pytest.mark.parametrize("order", [7, "seven"])
def test_the_block_goes_inside_a_result_that_asks_for_a_retry(client, order):
    def refund(order: int) -> str:
        raise ModelRetry("the order is closed")

    client.emit("fact", "doc/pricing", {"name": "price", "value": 39})
    script, options = [("refund", {"order": order})], {"reads": ["doc/pricing"], "place": "tool_result"}
    requests, history, _ = drive_pydantic(client, [refund], script, mode="async", **options)

    _prompt, _call, result = requests[1]
    error, _ = result.split(PREAMBLE)
    assert ("the order is closed" if order == 7 else "valid integer") in error
    assert PREAMBLE not in history


def test_an_mcp_tool_is_listed_by_the_name_that_its_calls_have(client, sent):
    shop = MCPToolset(PythonStdioTransport(mcp_shop.__file__, keep_alive=False), init_timeout=PATIENCE)
    model = pydantic_model([("shop_refund", {"order": 7})], [])
    agent = Agent(model, toolsets=[shop.prefixed("shop")], capabilities=[ContextLoopCapability(client)])
    asyncio.run(agent.run("Refund order 7"))

    [started], [call] = payloads(sent, "run_started"), payloads(sent, "tool_call")
    assert (started.tools, call.tool, call.ok) == (["shop_refund"], "shop_refund", False)


@pytest.mark.parametrize(("approved", "ok"), [(True, True), (False, None)])
def test_a_run_that_waits_for_approval_ends_once_and_well_only_if_it_was_given(client, sent, approved, ok):
    agent = Agent(
        pydantic_model([REFUND], []),
        tools=[Tool(refund, requires_approval=True)],
        output_type=[str, DeferredToolRequests],
        capabilities=[ContextLoopCapability(client)],
    )
    first = asyncio.run(agent.run("Refund order 7"))
    results = DeferredToolResults(approvals={first.output.approvals[0].tool_call_id: approved})
    asyncio.run(agent.run(message_history=first.all_messages(), deferred_tool_results=results))

    assert [ended.ok for ended in payloads(sent, "run_ended")] == [ok]
    assert (len(client._transport.subjects()), payloads(sent, "user_turn_started")) == (1, [])


def test_structured_output_is_neither_a_tool_nor_a_call(client, sent):
    model = pydantic_model([("final_result", {"success": True})], [])
    agent = Agent(model, tools=[refund], output_type=Outcome, capabilities=[ContextLoopCapability(client)])
    asyncio.run(agent.run("Refund order 7"))

    assert [event.type for event in sent] == ["run_started", "run_ended"]
    assert sent[0].payload.tools == ["refund"]
