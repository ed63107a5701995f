"""Records the spans that real instrumentations emit for one call that works and one that fails.

    pip install 'pydantic-ai-slim[mcp]' mcp langchain openai-agents opentelemetry-sdk \
        opentelemetry-exporter-otlp-proto-http \
        {openinference,opentelemetry}-instrumentation-{langchain,openai-agents}
    python record.py [SCENARIO ...]

Models are scripted. Each scenario is saved beside this file as OTLP/JSON, with the instrumentation's version.
"""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

ORDERS = (1, 7)
GOAL = "Where are orders 1 and 7?"
WORDY = (
    "llm.",
    "gen_ai.input",
    "gen_ai.output",
    "pydantic_ai.",
    "logfire.",
    "model_request",
    "exception.stack",
    "gen_ai.task.input",
    "gen_ai.task.output",
    "traceloop.association.properties.l",
)


def order_getter(error):
    def get_order(order_id: int) -> str:
        """Look up an order."""
        if order_id == 7:
            raise error("order 7 not found")
        return "shipped"

    return get_order


async def pydantic_ai(**tools):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    turns = iter([*(ToolCallPart("get_order", {"order_id": order}) for order in ORDERS), TextPart("done")])
    Agent.instrument_all()
    with contextlib.suppress(LookupError):
        await Agent(FunctionModel(lambda *_: ModelResponse([next(turns)])), name="support", **tools).run("hi")


async def pydantic_ai_raises():
    await pydantic_ai(tools=[order_getter(LookupError)])


async def pydantic_ai_retry():
    from pydantic_ai import ModelRetry

    await pydantic_ai(tools=[order_getter(ModelRetry)])


def mcp_server():
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("orders")
    server.tool()(order_getter(ToolError))
    return server


async def pydantic_ai_mcp():
    from pydantic_ai.mcp import MCPToolset

    await pydantic_ai(toolsets=[MCPToolset(mcp_server())])


async def mcp_alone():
    from mcp import Client

    async with Client(mcp_server()) as client:
        for order in ORDERS:
            await client.call_tool("get_order", {"order_id": order})


async def langchain(error):
    from langchain_core.tools import tool
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()
    get_order = tool(order_getter(error))
    get_order.handle_tool_error = True
    for order in ORDERS:
        with contextlib.suppress(LookupError):
            get_order.invoke(
                {"type": "tool_call", "name": "get_order", "id": f"c{order}", "args": {"order_id": order}}
            )
    LangChainInstrumentor().uninstrument()


async def openinference_langchain_raises():
    await langchain(LookupError)


async def openinference_langchain_handled():
    from langchain_core.tools import ToolException

    await langchain(ToolException)


async def openinference_openai_agents():
    import agents
    from openai.types.responses import ResponseFunctionToolCall
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    turns = iter(ORDERS)

    class Scripted(agents.Model):
        stream_response = None

        async def get_response(self, *_, **__):
            calls = [
                ResponseFunctionToolCall(
                    type="function_call",
                    name="get_order",
                    call_id=f"c{order}",
                    arguments=json.dumps({"order_id": order}),
                )
                for order in [next(turns, None)]
                if order
            ]
            return agents.ModelResponse(calls, agents.Usage(), None)

    # This replaces the SDK's own exporter, so nothing leaves the process.
    OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
    tools = [agents.function_tool(order_getter(LookupError))]
    await agents.Runner.run(agents.Agent("support", model=Scripted(), tools=tools), "hi")


async def langchain_agent(instrumentor):
    """An agent on the thread `t1`, which also repeats the call that fails."""
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import ToolException, tool
    from langgraph.checkpoint.memory import InMemorySaver

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    turns = [
        AIMessage("", tool_calls=[{"name": "get_order", "id": f"c{number}", "args": {"order_id": order}}])
        for number, order in enumerate((*ORDERS, 7))
    ]
    get_order = tool(order_getter(ToolException))
    get_order.handle_tool_error = True
    instrumentor.instrument()
    model = Scripted(messages=iter([*turns, AIMessage("done")]))
    agent = create_agent(model, [get_order], name="support", checkpointer=InMemorySaver())
    agent.invoke({"messages": [("user", GOAL)]}, {"configurable": {"thread_id": "t1"}})
    instrumentor.uninstrument()


async def openllmetry_langchain_agent():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    await langchain_agent(LangchainInstrumentor())


async def openinference_langchain_agent():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    await langchain_agent(LangChainInstrumentor())


async def hand_off():
    """One agent hands the task to another, which makes the calls."""
    import agents
    from openai.types.responses import ResponseFunctionToolCall

    turns = [("transfer_to_billing", {}), *(("get_order", {"order_id": order}) for order in ORDERS)]

    class Scripted(agents.Model):
        stream_response = None

        async def get_response(self, *_, **__):
            calls = [
                ResponseFunctionToolCall(
                    type="function_call", name=name, call_id=f"c{len(turns)}", arguments=json.dumps(arguments)
                )
                for name, arguments in turns[:1]
            ]
            del turns[:1]
            return agents.ModelResponse(calls, agents.Usage(), None)

    tools = [agents.function_tool(order_getter(LookupError))]
    billing = agents.Agent("billing", model=Scripted(), tools=tools)
    await agents.Runner.run(agents.Agent("triage", model=Scripted(), handoffs=[billing]), GOAL)


async def openllmetry_hand_off():
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    # This replaces the SDK's own exporter, so nothing leaves the process.
    OpenAIAgentsInstrumentor(replace_existing_processors=True).instrument()
    await hand_off()


async def openinference_hand_off():
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
    await hand_off()


def without_wordy(value):
    if isinstance(value, list):
        return [without_wordy(item) for item in value if not item.get("key", "").startswith(WORDY)]
    if isinstance(value, dict):
        return {key: without_wordy(item) for key, item in value.items()}
    # A traceback holds the paths of the machine that recorded it.
    return value.partition("\n")[0] if isinstance(value, str) else value


if __name__ == "__main__":
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "support"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    for scenario in (
        pydantic_ai_raises,
        pydantic_ai_retry,
        pydantic_ai_mcp,
        mcp_alone,
        openinference_langchain_raises,
        openinference_langchain_handled,
        openinference_openai_agents,
        openllmetry_langchain_agent,
        openinference_langchain_agent,
        openllmetry_hand_off,
        openinference_hand_off,
    ):
        if scenario.__name__ not in (sys.argv[1:] or [scenario.__name__]):
            continue
        exporter.clear()
        asyncio.run(scenario())
        request = without_wordy(MessageToDict(encode_spans(exporter.get_finished_spans())))
        Path(__file__).with_name(f"{scenario.__name__}.json").write_text(json.dumps(request) + "\n")
