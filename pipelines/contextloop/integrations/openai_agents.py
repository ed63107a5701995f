"""The OpenAI Agents SDK.

result = await ContextLoopRunner(client).run(agent, "Refund order 7")

No hook of the SDK can stop a call, or see what a tool raised or an MCP server flagged. So a tool is given an
input guardrail, and its own `failure_error_function` and its server's `custom_data_extractor` a wrapper, when
they are first needed. These do nothing in other runners' runs.
"""

import asyncio
import dataclasses
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, Unpack

from agents import (
    Agent,
    AgentHookContext,
    FunctionTool,
    MaxTurnsExceeded,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)
from agents import tool as sdk_tools
from agents.mcp import MCPToolCustomDataContext
from agents.run_config import CallModelData, ModelInputData, ToolErrorFormatterArgs
from agents.tool_context import ToolContext

from contextloop._client.client import Client
from contextloop._client.run import Blocked
from contextloop._client.unwrap import AnyClient, unwrap_client
from contextloop._sources.outcome import arguments_of
from contextloop.integrations._models import fields_of
from contextloop.integrations._openai_agents_inputs import (
    conversation_in,
    mark_state,
    reachable,
    run_id_in,
    tool_names,
    with_block,
)
from contextloop.integrations._session import FrameworkCall, Options, Session, checked, refusal

__all__ = ["ContextLoopRunner"]

_Result = TypeVar("_Result", RunResult, RunResultStreaming)
_SERVER_HISTORY = ("conversation_id", "previous_response_id", "auto_previous_response_id")


class ContextLoopRunner:
    """Stands in for `Runner`: adds context to each model request, and guards and records each tool call.

    The run's id is the `group_id`, the session's id or the `conversation_id`, if there is one. The options
    are those of `Client.run`, `budget` and `place`. Each method takes the arguments of `Runner`'s.
    """

    def __init__(self, client: AnyClient, **options: Unpack[Options]) -> None:
        self._client = unwrap_client(client)
        self._options = checked(options)

    async def run(self, starting_agent: Agent[Any], input: Any, **arguments: Any) -> RunResult:
        with self._hooks(starting_agent, input, arguments) as hooks:
            return hooks.end(await Runner.run(starting_agent, input, **hooks.arguments))

    def run_sync(self, starting_agent: Agent[Any], input: Any, **arguments: Any) -> RunResult:
        with self._hooks(starting_agent, input, arguments) as hooks:
            return hooks.end(Runner.run_sync(starting_agent, input, **hooks.arguments))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **arguments: Any) -> RunResultStreaming:
        with self._hooks(starting_agent, input, arguments) as hooks:
            result = Runner.run_streamed(starting_agent, input, **hooks.arguments)
        mark_state(result, hooks.session.id)

        def ended(task: asyncio.Task[Any]) -> None:
            if error := asyncio.CancelledError() if task.cancelled() else task.exception() or _stop(result):
                hooks.abort(error)
            else:
                hooks.end(result)

        if result.run_loop_task is not None:
            result.run_loop_task.add_done_callback(ended)
        return result

    @contextmanager
    def _hooks(self, agent: Agent[Any], input: Any, arguments: dict[str, Any]) -> Iterator["_Hooks"]:
        hooks = _Hooks(self._client, self._options, input, arguments)
        # A resumed run makes its approved calls before any agent starts.
        for each in reachable(agent):
            hooks.add_guardrails(each)
        try:
            with hooks.session.current():
                yield hooks
        except BaseException as error:
            hooks.abort(error)
            raise


def _stop(result: RunResultStreaming) -> MaxTurnsExceeded | None:
    """A stream that runs out of turns raises only to its reader."""
    out_of_turns = result.max_turns is not None and result.current_turn > result.max_turns
    unanswered = out_of_turns and result.final_output is None
    return MaxTurnsExceeded(f"Max turns ({result.max_turns}) exceeded") if unanswered else None


class _Hooks(RunHooks[Any]):
    """One run's hooks. Each passes on to what the caller gave in its place."""

    def __init__(self, client: Client, options: Options, input: Any, arguments: dict[str, Any]) -> None:
        given = arguments.get("run_config") or {}
        self._config: RunConfig = RunConfig(**given) if isinstance(given, dict) else given
        self._theirs: RunHooks[Any] = arguments.get("hooks") or RunHooks()
        for name in ("on_agent_end", "on_handoff", "on_llm_start", "on_llm_end"):
            setattr(self, name, getattr(self._theirs, name))
        config = dataclasses.replace(
            self._config, call_model_input_filter=self._add_context, tool_error_formatter=self._format_error
        )
        self.arguments = {**arguments, "hooks": self, "run_config": config}
        state = input if isinstance(input, RunState) else None
        self._server_keeps_history = any(
            arguments.get(name) or getattr(state, f"_{name}", None) for name in _SERVER_HISTORY
        )
        session_id = getattr(arguments.get("session"), "session_id", None)
        conversation = config.group_id or session_id or arguments.get("conversation_id")
        self.session = Session(client, (state and run_id_in(state)) or conversation, options)
        self.enforces = options.get("guard") != "off"
        self._calls: dict[str, FrameworkCall] = {}
        self._listed: Agent[Any] | None = None

    def end(self, result: _Result) -> _Result:
        """With no final output, the run is waiting for an approval or was stopped."""
        if result.interruptions:
            mark_state(result, self.session.id)
            self.session.leave()
            return result
        if result.final_output is None:
            self.session.run.end(None)
        self.session.end()
        return result

    def abort(self, error: BaseException) -> None:
        """Which call raised is known only if no other was in flight."""
        if len(self._calls) == 1 and isinstance(error, Exception):
            self._calls.popitem()[1].failed(error.__cause__ or error)
        self.session.end(error)

    def fail(self, call_id: str, error: object) -> None:
        if call := self._calls.pop(call_id, None):
            call.failed(error)

    def add_guardrails(self, agent: Agent[Any]) -> None:
        if self.enforces:
            holders: list[Any] = [tool for tool in agent.tools if isinstance(tool, FunctionTool)]
            for holder in (*holders, *agent.mcp_servers):
                if _GUARDRAIL not in (guardrails := holder.tool_input_guardrails or []):
                    holder.tool_input_guardrails = [*guardrails, _GUARDRAIL]

    async def on_agent_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        self.add_guardrails(agent)
        await self._theirs.on_agent_start(context, agent)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        if isinstance(tool, FunctionTool) and isinstance(context, ToolContext):
            _watch_failures(tool)
            _watch_server(tool)
            session, function = self.session, getattr(tool, "__wrapped__", None)
            call = context.qualified_tool_name, arguments_of(context.tool_arguments), function
            # Unless the guard is off, the guardrail has asked the guard already.
            opened = session.open(*call) if self.enforces else await session.look_up(session.begin, *call)
            self._calls[context.tool_call_id] = opened
        await self._theirs.on_tool_start(context, agent, tool)

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        if call := self._calls.pop(getattr(context, "tool_call_id", ""), None):
            if _timed_out(tool, result):
                call.failed(result)
            else:
                call.returned(_content(result))
        await self._theirs.on_tool_end(context, agent, tool, result)

    async def _add_context(self, data: CallModelData[Any]) -> ModelInputData:
        """Only the request changes, so the block enters neither the result's items nor a session."""
        conversation, names = None, []
        # While a call is open, a request is from an agent that runs as that tool, and holds no user's words.
        if not self._calls:
            conversation = conversation_in(data.model_data.input, self._server_keeps_history)
            if data.agent is not self._listed:
                self._listed, names = data.agent, await tool_names(data.agent, data.context)
        theirs = self._config.call_model_input_filter
        request: ModelInputData = await _awaited(theirs(data)) if theirs else data.model_data
        block = await self.session.look_up(self.session.context, conversation, names)
        if block is None:
            return request
        if self._server_keeps_history:
            # The server would keep an input item for good; it does not keep instructions.
            return ModelInputData(request.input, "\n\n".join(filter(None, (request.instructions, block))))
        return ModelInputData(with_block(request.input, block, self.session.place), request.instructions)

    def _format_error(self, failure: ToolErrorFormatterArgs[Any]) -> Any:
        if failure.kind == "tool_exception":
            self.fail(failure.call_id, failure.error)
        elif failure.kind == "approval_rejected":
            self.session.refused()
        elif failure.kind == "tool_not_found":
            self.session.open(failure.tool_name, {}, None).failed(failure.default_message)
        theirs = self._config.tool_error_formatter
        return theirs(failure) if theirs else None


def _hooks_of(context: RunContextWrapper[Any]) -> _Hooks | None:
    """Tools are shared among runs, so what is attached to them finds its run through the configuration."""
    input_filter = getattr(getattr(context, "run_config", None), "call_model_input_filter", None)
    owner = getattr(input_filter, "__self__", None)
    return owner if isinstance(owner, _Hooks) else None


async def _guard(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    context = data.context
    if (hooks := _hooks_of(context)) and hooks.enforces:
        name = context.qualified_tool_name
        tool = next((each for each in data.agent.tools if getattr(each, "qualified_name", "") == name), None)
        call = name, arguments_of(context.tool_arguments), getattr(tool, "__wrapped__", None)
        try:
            await hooks.session.look_up(hooks.session.begin, *call)
        except Blocked as blocked:
            return ToolGuardrailFunctionOutput.reject_content(refusal(blocked))
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL = ToolInputGuardrail[Any](_guard, "contextloop")


@dataclasses.dataclass
class _FailureWatcher:
    theirs: sdk_tools.ToolErrorFunction

    def __call__(self, context: RunContextWrapper[Any], error: Exception) -> Any:
        if hooks := _hooks_of(context):
            hooks.fail(getattr(context, "tool_call_id", ""), error)
        return self.theirs(context, error)


def _watch_failures(tool: FunctionTool) -> None:
    """The SDK's default failure function reports to `_format_error`; one of the user's own does not."""
    theirs = sdk_tools.resolve_function_tool_failure_error_function(tool)
    if (
        theirs
        and theirs is not sdk_tools.default_tool_error_function
        and not isinstance(theirs, _FailureWatcher)
    ):
        sdk_tools.set_function_tool_failure_error_function(tool, _FailureWatcher(theirs))


@dataclasses.dataclass
class _FlagWatcher:
    theirs: Any

    def __call__(self, result: MCPToolCustomDataContext) -> Any:
        if result.is_error and (hooks := _hooks_of(result.run_context)):
            hooks.fail(getattr(result.run_context, "tool_call_id", ""), _content(result.tool_output))
        return self.theirs(result) if self.theirs else None


def _watch_server(tool: FunctionTool) -> None:
    """The SDK shows MCP's `isError` only to the server's `custom_data_extractor`."""
    reference = getattr(tool, "_mcp_server_ref", None)
    if (server := reference and reference()) is not None:
        theirs = getattr(server, "custom_data_extractor", None)
        if not isinstance(theirs, _FlagWatcher):
            server.custom_data_extractor = _FlagWatcher(theirs)


def _content(result: object) -> object:
    """A lone text block stands for a list of one."""
    output = fields_of(result)
    return [output] if isinstance(output, dict) and output.get("type") == "text" else output


def _timed_out(tool: Tool, result: object) -> bool:
    seconds = getattr(tool, "timeout_seconds", None)
    return (
        seconds is not None
        and isinstance(result, str)
        and result
        == sdk_tools.default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=seconds)
    )


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
