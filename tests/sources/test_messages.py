"""The messages of each API and framework. LangChain's and Pydantic AI's are written by the libraries."""

import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from contextloop._sources.tally import NEVER_RAN, NO_REQUEST, NO_RESULT
from tests.sources import agent_samples, samples
from tests.sources.agent_samples import TASK, outcomes, payloads, recorded

LANGCHAIN = [
    HumanMessage(TASK),
    AIMessage("", tool_calls=[{"name": "get_order", "args": {"id": n}, "id": f"c{n}"} for n in (7, 1)]),
    ToolMessage("no order 7", tool_call_id="c7", status="error"),
    ToolMessage("shipped", tool_call_id="c1"),
]


def pydantic_ai_messages():
    parts = iter(
        [ToolCallPart("get_order", {"id": 7}), ToolCallPart("get_order", '{"id": 1}'), TextPart("Done")]
    )
    agent = Agent(FunctionModel(lambda _messages, _info: ModelResponse([next(parts)])))

    @agent.tool_plain
    def get_order(id: int) -> str:
        if id == 7:
            raise ModelRetry("no order 7")
        return "shipped"

    return json.loads(agent.run_sync(TASK).all_messages_json())


FORMS = {
    "Vercel AI SDK messages, for the model": lambda: recorded("ai_sdk_model.json")[0],
    "Vercel AI SDK messages, for the page": lambda: recorded("ai_sdk_ui.json")[0],
    "Bedrock messages": lambda: agent_samples.BEDROCK["messages"],
    "Gemini API contents": lambda: agent_samples.GEMINI_API["contents"],
    "LangChain messages, dumped": lambda: [message.model_dump() for message in LANGCHAIN],
    "LangChain messages, as dicts": lambda: messages_to_dict(LANGCHAIN),
    "LangChain messages, serialised": lambda: dumpd(LANGCHAIN),
    "Pydantic AI messages": pydantic_ai_messages,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_goal_and_both_calls_in_any_layout(events_in, form):
    messages = FORMS[form]()
    for lines in (messages, [messages], [{"messages": messages}], [{"runs": [{"history": messages}]}]):
        events = events_in(*lines)
        assert outcomes(events) == [("get_order", "no order 7"), ("get_order", True)]
        assert [call.arguments for call in payloads(events, "tool_call")] == ['{"id":7}', '{"id":1}']
        assert [run.goal for run in payloads(events, "run_started")] == [TASK]
        assert (events_in.tally.formats, +events_in.tally.left_out) == ({form.partition(",")[0]}, {})


@pytest.mark.parametrize("messages", [samples.CHAT, samples.RESPONSES, samples.ANTHROPIC])
def test_the_goal_is_the_first_task_unless_one_is_given(events_in, messages):
    opening = [
        {"role": "user", "content": text} for text in ("Hi!", "<environment_context>x</environment_context>")
    ]
    assert events_in([*opening, *messages])[0].payload.goal == TASK
    assert events_in({"messages": messages, "goal": "Track it"})[0].payload.goal == "Track it"


@pytest.mark.parametrize(
    "request_",
    [
        agent_samples.BEDROCK,
        agent_samples.GEMINI_API,
        {"messages": samples.CHAT, "tools": [{"type": "function", "function": {"name": "get_order"}}]},
        {"messages": samples.ANTHROPIC, "tools": [{"name": "get_order", "input_schema": {}}]},
    ],
)
def test_a_request_gives_the_runs_tools(events_in, request_):
    assert events_in(request_)[0].payload.tools == ["get_order"]


def test_the_built_in_tools_of_the_responses_api_are_calls(events_in):
    exited = {"stdout": "", "stderr": "ls: no a", "outcome": {"type": "exit", "exit_code": 2}}
    events = events_in(
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls a"]}},
        {"type": "shell_call_output", "call_id": "a", "output": [exited]},
        {"type": "apply_patch_call", "call_id": "b", "operation": {"type": "delete_file", "path": "a"}},
        {"type": "apply_patch_call_output", "call_id": "b", "status": "failed", "output": "no a"},
        {"type": "web_search_call", "id": "c", "status": "completed", "action": {"query": "a"}},
    )
    assert outcomes(events) == [("shell", "ls: no a"), ("apply_patch", "no a"), ("web_search", True)]
    assert (events[1].payload.arguments, events[1].payload.code) == ('{"command":"ls a"}', "2")


def test_the_tools_that_anthropic_runs_are_calls(events_in):
    results = {
        "web_search": {"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"},
        "bash_code_execution": {"type": "bash_code_execution_result", "stderr": "no a", "return_code": 1},
        "web_fetch": {"type": "web_fetch_result", "url": "a"},
    }
    blocks = []
    for name, content in results.items():
        blocks.append({"type": "server_tool_use", "id": name, "name": name, "input": {}})
        blocks.append({"type": f"{name}_tool_result", "tool_use_id": name, "content": content})
    assert outcomes(events_in({"role": "assistant", "content": blocks})) == [
        ("web_search", "max_uses_exceeded"),
        ("bash_code_execution", "no a"),
        ("web_fetch", True),
    ]


def test_what_a_logger_adds_to_the_messages_changes_nothing(events_in):
    copied = [{**each, "raw_tool_calls": each.get("tool_calls")} for each in samples.CHAT]
    marked = [{**each, "sessionId": "s1"} for each in samples.RESPONSES]
    for lines in (copied, marked, [{"messages": samples.CHAT, "reward": float("nan")}]):
        events = events_in(*lines)
        assert (len(outcomes(events)), events[-1].payload.ok) == (2, None)


def test_calls_with_no_outcome_are_counted_by_reason(events_in):
    denied = {"type": "tool-refund", "toolCallId": "a", "state": "output-denied", "input": {}}
    waiting = {"type": "tool-refund", "toolCallId": "b", "state": "input-available", "input": {}}
    stray = {"role": "tool", "tool_call_id": "c", "content": "7"}
    assert events_in([{"role": "assistant", "parts": [denied, waiting]}, stray]) == []
    assert events_in.tally.left_out == {NEVER_RAN: 1, NO_RESULT: 1, NO_REQUEST: 1}
