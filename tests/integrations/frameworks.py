"""Each framework's real loop, with a scripted model, behind one signature.

A driver takes the client, the tools, the calls that the model will ask for, and the integration's options.
The user's message is `say`, and `earlier` holds the `messages` of an earlier turn.
"""

import asyncio
import functools
import itertools
from typing import NamedTuple

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool as langchain_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from contextloop.integrations.langchain import ContextLoopMiddleware
from contextloop.integrations.openai_agents import ContextLoopRunner
from contextloop.integrations.pydantic_ai import ContextLoopCapability

agents.set_tracing_disabled(True)

_call_ids = map("call{}".format, itertools.count())


class Transcript(NamedTuple):
    """The text of each part of each request to the model, and the history that the framework kept."""

    requests: list[list[str]]
    history: str
    messages: list


class ScriptedChat(GenericFakeChatModel):
    requests: list = []

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.requests.append([message.text for message in messages])
        return super()._generate(messages, *arguments, **options)


def langchain_model(script):
    asks = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": next(_call_ids)}])
        for name, arguments in script
    ]
    return ScriptedChat(messages=iter([*asks, AIMessage("done")]))


def drive_langchain(client, tools, script, /, *, mode, say="go", earlier=(), **options):
    model = langchain_model(script)
    tools = [langchain_tool(each) for each in tools]
    agent = create_agent(model, tools, middleware=[ContextLoopMiddleware(client, **options)])
    request = {"messages": [*earlier, ("user", say)]}
    result = agent.invoke(request) if mode == "sync" else asyncio.run(agent.ainvoke(request))
    assert set(result) == {"messages"}
    return Transcript(model.requests, str(result["messages"]), result["messages"])


def hand_built(loop, model, tools, **options):
    """The graph of LangGraph's own tutorial: a model's node and a `ToolNode`."""
    model = loop.wrap_model(model.bind_tools(tools))
    graph = StateGraph(MessagesState)
    graph.add_node("model", (lambda state: state["messages"]) | model | (lambda reply: {"messages": [reply]}))
    graph.add_node("tools", loop.tool_node(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(**options)


def drive_langgraph(client, tools, script, /, *, mode, say="go", earlier=(), **options):
    model = langchain_model(script)
    graph = hand_built(ContextLoopMiddleware(client, **options), model, tools)
    request = {"messages": [*earlier, ("user", say)]}
    result = graph.invoke(request) if mode == "sync" else asyncio.run(graph.ainvoke(request))
    return Transcript(model.requests, str(result["messages"]), result["messages"])


def openai_model(script):
    asks = [[function_call(name, arguments, call_id=next(_call_ids))] for name, arguments in script]
    return ScriptedModel([*asks, [assistant_message("done")]])


def drive_openai(client, tools, script, /, *, mode, say="go", earlier=(), **options):
    async def stream():
        result = runner.run_streamed(agent, request)
        async for _ in result.stream_events():
            pass
        return result

    request = [*earlier, {"role": "user", "content": say}] if earlier else say
    model, runner = openai_model(script), ContextLoopRunner(client, **options)
    agent = agents.Agent("agent", model=model, tools=[agents.function_tool(each) for each in tools])
    if mode == "sync":
        result = runner.run_sync(agent, request)
    else:
        result = asyncio.run(stream() if mode == "stream" else runner.run(agent, request))
    requests = [
        [item.get("content") or item.get("output", "") for item in call.input] for call in model.calls
    ]
    return Transcript(requests, str(result.to_input_list()), result.to_input_list())


def pydantic_model(script, requests):
    replies = iter([*(ToolCallPart(name, arguments) for name, arguments in script), TextPart("done")])

    def reply(messages, _info):
        requests.append([str(getattr(part, "content", "")) for each in messages for part in each.parts])
        return ModelResponse([next(replies)])

    return FunctionModel(reply)


def drive_pydantic(client, tools, script, /, *, mode, say="go", earlier=(), **options):
    requests = []
    capability = ContextLoopCapability(client, **options)
    agent = pydantic_ai.Agent(pydantic_model(script, requests), tools=tools, capabilities=[capability])
    messages = asyncio.run(agent.run(say, message_history=earlier)).all_messages()
    return Transcript(requests, str(messages), messages)


DRIVERS = {
    "langchain": functools.partial(drive_langchain, mode="sync"),
    "langchain-async": functools.partial(drive_langchain, mode="async"),
    "langgraph": functools.partial(drive_langgraph, mode="sync"),
    "langgraph-async": functools.partial(drive_langgraph, mode="async"),
    "openai": functools.partial(drive_openai, mode="async"),
    "openai-sync": functools.partial(drive_openai, mode="sync"),
    "openai-stream": functools.partial(drive_openai, mode="stream"),
    "pydantic": functools.partial(drive_pydantic, mode="async"),
}


def payloads(sent, type):
    return [event.payload for event in sent if event.type == type]
