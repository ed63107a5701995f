"""The Agent Trajectory Interchange Format, in which Harbor saves the runs of many agents."""

from typing import Any

import msgspec

from contextloop._events.types import Event
from contextloop._sources.agents.atif_agents import Agent, agent_named
from contextloop._sources.foreign import object_at, objects_in, shaped, stable_id, text_at
from contextloop._sources.goals import own_words
from contextloop._sources.outcome import text_of
from contextloop._sources.runs import Run, succeeded
from contextloop._sources.tally import COPIED, NO_REQUEST, Tally

NAME = "ATIF"
SOURCE = "atif"

# The format has no field for a failure. Harbor's converters put these in `extra`.
_FLAGS = ("is_error", "tool_result_is_error", "error")
_DEEPEST = 16


class _Call(msgspec.Struct):
    tool_call_id: str
    function_name: str
    arguments: Any = None


class _Result(msgspec.Struct):
    source_call_id: str | None = None
    content: Any = None
    extra: dict[str, Any] | None = None


class _Observation(msgspec.Struct):
    results: list[_Result]


class _Step(msgspec.Struct):
    source: str
    message: Any = None
    timestamp: Any = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    is_copied_context: bool | None = None
    extra: dict[str, Any] | None = None


def claims(value: dict[str, Any]) -> bool:
    return text_at(value, "schema_version").upper().startswith("ATIF")


def read(trajectory: dict[str, Any], tally: Tally, depth: int = 0) -> list[Event]:
    """One run, and one for each sub-agent whose trajectory it holds. Raises `InvalidEvent`."""
    steps = shaped(trajectory.get("steps"), list[_Step], "steps")
    run = Run(SOURCE, tally)
    # A session's id is shared by its sub-agents and continuations, and some writers use a constant.
    opening = stable_id([step for step in steps if not step.is_copied_context][:3])[:8]
    run.name = (
        f"{text_at(trajectory, 'session_id') or 'atif'}/{text_at(trajectory, 'trajectory_id') or opening}"
    )
    run.list_tools(object_at(trajectory, "agent").get("tool_definitions"))
    run.ended.ok = succeeded(
        trajectory, object_at(trajectory, "extra"), object_at(trajectory, "final_metrics", "extra")
    )
    agent = agent_named(text_at(trajectory, "agent", "name"), run)
    for step in steps:
        run.move_to(step.timestamp)
        source = step.source.strip().lower()
        if source == "user":
            run.user(own_words(text_of(step.message)))
        elif step.is_copied_context:
            tally.left_out[COPIED] += len(step.tool_calls or ())
        else:
            if source == "agent":
                run.agent(text_of(step.message))
            _read_calls(step, agent)
    agent.close()
    inner = objects_in(trajectory.get("subagent_trajectories")) if depth < _DEEPEST else []
    return run.events() + [event for each in inner for event in read(each, tally, depth + 1)]


def _read_calls(step: _Step, agent: Agent) -> None:
    calls, results = step.tool_calls or [], step.observation.results if step.observation else []
    if not calls and results and (command := agent.command_in(text_of(step.message))):
        calls = [_Call("written", "bash", {"command": command})]
    named = {result.source_call_id for result in results}
    unnamed = [result for result in results if not result.source_call_id]
    waiting = [call for call in calls if call.tool_call_id not in named]
    if len(unnamed) == 1 and len(waiting) > 1 and (batch := _as_one(waiting)):
        merged = {call.tool_call_id for call in waiting}
        calls, waiting = [*(call for call in calls if call.tool_call_id not in merged), batch], [batch]
    for call in calls:
        agent.ask(call.tool_call_id, call.function_name, call.arguments)
    # Results that name no call can be matched by their order only if there is one for each.
    in_order = iter(waiting if len(waiting) == len(unnamed) else ())
    for result in results:
        if key := result.source_call_id or next((call.tool_call_id for call in in_order), None):
            places = (result.extra, step.extra if len(results) == 1 else None)
            flags = [
                bool(place[name])
                for place in places
                for name in _FLAGS
                if place and place.get(name) is not None
            ]
            agent.answer(key, text_of(result.content), any(flags) if flags else None)
        elif step.source == "agent" and result.content and not calls:
            agent.run.leave_out(NO_REQUEST)


def _as_one(calls: list[_Call]) -> _Call | None:
    """Terminus types several commands and then reads the screen once, so they have one outcome."""
    typed = [
        text_at(call.arguments, "keystrokes") for call in calls if "keystrokes" in object_at(call.arguments)
    ]
    return (
        _Call(calls[0].tool_call_id, calls[0].function_name, {"keystrokes": "".join(typed)})
        if typed
        else None
    )
