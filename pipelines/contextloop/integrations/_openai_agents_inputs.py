"""What goes into a run of the OpenAI Agents SDK: its agents' tools, its input items and its saved state."""

import functools
from collections.abc import Sequence
from typing import Any, cast

from agents import (
    Agent,
    Handoff,
    RunContextWrapper,
    RunResult,
    RunResultStreaming,
    RunState,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
)
from agents.tool_guardrails import ToolInputGuardrailResult

from contextloop._client.log import log
from contextloop.integrations._session import Conversation, Place

_MARK = ToolInputGuardrail[Any](lambda _data: ToolGuardrailFunctionOutput.allow(), "contextloop run")


def reachable(first: Agent[Any]) -> list[Agent[Any]]:
    """The agent, and all that it can hand off to, directly or not."""
    found = [first]
    for agent in found:
        for handoff in agent.handoffs:
            target = handoff._agent_ref and handoff._agent_ref() if isinstance(handoff, Handoff) else handoff
            if isinstance(target, Agent) and all(target is not each for each in found):
                found.append(target)
    return found


async def tool_names(first: Agent[Any], context: Any) -> list[str]:
    """The tools and hand-offs of every agent that the run can reach, with those of their MCP servers."""
    names = []
    for agent in reachable(first):
        tools = [tool for tool in agent.tools if getattr(tool, "is_enabled", True) is not False]
        try:
            tools += await agent.get_mcp_tools(RunContextWrapper(context)) if agent.mcp_servers else []
        except Exception as error:
            # The run may never reach this agent. If it does, the SDK reports what is wrong.
            log.debug("could not list the MCP tools of %s: %s", agent.name, error)
        names += [getattr(tool, "qualified_name", tool.name) for tool in tools]
        for handoff in agent.handoffs:
            names.append(
                handoff.tool_name if isinstance(handoff, Handoff) else Handoff.default_tool_name(handoff)
            )
    return names


def conversation_in(items: Sequence[Any], server_keeps_history: bool) -> Conversation:
    roles = [item.get("role") for item in items]
    prompts = [_text(item.get("content")) for item in items if item.get("role") == "user"]
    has_replies = server_keeps_history or any(role in (None, "assistant") for role in roles)
    spoken = [role for role in roles if role not in ("system", "developer")]
    return Conversation(prompts, spoken[-1:] == ["user"], has_replies)


def with_block(items: Sequence[Any], block: str, place: Place) -> list[Any]:
    last = items[-1] if items else {}
    is_result = last.get("type") == "function_call_output"
    if place == "message" or not (is_result or last.get("role") == "user"):
        return [*items, {"role": "user", "content": block}]
    field = "output" if is_result else "content"
    old = last[field]
    new = f"{old}\n\n{block}" if isinstance(old, str) else [*old, {"type": "input_text", "text": block}]
    return [*items[:-1], {**last, field: new}]


def mark_state(result: RunResult | RunResultStreaming, run_id: str) -> None:
    """Have the result's `to_state` carry the run's id, so that resuming it goes on with the same run.

    A state has no field for the application's data, but it keeps guardrails' results, also as JSON.
    """
    cast(Any, result).to_state = functools.partial(_marked_state, result, run_id)


def run_id_in(state: RunState[Any]) -> str | None:
    marks = (each for each in state._tool_input_guardrail_results if _is_mark(each))
    return next((str(each.output.output_info) for each in marks), None)


def _marked_state(result: Any, run_id: str) -> RunState[Any]:
    state: RunState[Any] = type(result).to_state(result)
    others = [each for each in state._tool_input_guardrail_results if not _is_mark(each)]
    mark = ToolInputGuardrailResult(_MARK, ToolGuardrailFunctionOutput.allow(run_id))
    state._tool_input_guardrail_results = [*others, mark]
    return state


def _is_mark(result: ToolInputGuardrailResult) -> bool:
    return result.guardrail.get_name() == _MARK.get_name()


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if isinstance(part.get("text"), str))
