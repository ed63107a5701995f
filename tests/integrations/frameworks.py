"""Each framework's real loop, with a scripted model, behind one signature.

A driver takes the client, the tools, the calls that the model will ask for, and the integration's options.
"""

import asyncio
from typing import NamedTuple

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool as langchain_tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from contextloop.integrations.langchain import ContextLoopMiddleware
from contextloop.integrations.openai_agents import ContextLoopRunner
from contextloop.integrations.pydantic_ai import ContextLoopCapability

agents.set_tracing_disabled(True)


class Transcript(NamedTuple):
    """The text of each part of each request to the model, and the history that the framework kept."""

    requests: list[list[str]]
    history: str


class ScriptedChat(GenericFakeChatModel):
    requests: list = []

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.requests.append([message.text for message in messages])
        return super()._generate(messages, *arguments, **options)


def langchain_model(script):
    asks = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call{index}"}])
        for index, (name, arguments) in enumerate(script)
    ]
    return ScriptedChat(messages=iter([*asks, AIMessage("done")]))


def drive_langchain(client, tools, script, *, mode, **options):
    model = langchain_model(script)
    tools = [langchain_tool(each) for each in tools]
    agent = create_agent(model, tools, middleware=[ContextLoopMiddleware(client, **options)])
    request = {"messages": [("user", "go")]}
    result = agent.invoke(request) if mode == "sync" else asyncio.run(agent.ainvoke(request))
    assert set(result) == {"messages"}
    return Transcript(model.requests, str(result["messages"]))


def openai_model(script):
    asks = [
        [function_call(name, arguments, call_id=f"call{n}")] for n, (name, arguments) in enumerate(script)
    ]
    return ScriptedModel([*asks, [assistant_message("done")]])


def drive_openai(client, tools, script, *, mode, **options):
    async def stream():
        result = runner.run_streamed(agent, "go")
        async for _ in result.stream_events():
            pass
        return result

    model, runner = openai_model(script), ContextLoopRunner(client, **options)
    agent = agents.Agent("agent", model=model, tools=[agents.function_tool(each) for each in tools])
    if mode == "sync":
        result = runner.run_sync(agent, "go")
    else:
        result = asyncio.run(stream() if mode == "stream" else runner.run(agent, "go"))
    requests = [
        [item.get("content") or item.get("output", "") for item in call.input] for call in model.calls
    ]
    return Transcript(requests, str(result.to_input_list()))


def pydantic_model(script, requests):
    replies = iter([*(ToolCallPart(name, arguments) for name, arguments in script), TextPart("done")])

    def reply(messages, _info):
        requests.append([str(getattr(part, "content", "")) for each in messages for part in each.parts])
        return ModelResponse([next(replies)])

    return FunctionModel(reply)


def drive_pydantic(client, tools, script, *, mode, **options):
    requests = []
    capability = ContextLoopCapability(client, **options)
    agent = pydantic_ai.Agent(pydantic_model(script, requests), tools=tools, capabilities=[capability])
    return Transcript(requests, str(asyncio.run(agent.run("go")).all_messages()))
