"""LangChain and LangGraph.

agent = create_agent(model, tools, middleware=[ContextLoopMiddleware(client)])
"""

import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command

from contextloop._client.plain import AnyClient, plain
from contextloop._client.run import Blocked
from contextloop.integrations._session import FrameworkCall, Options, Session, checked, refusal

__all__ = ["ContextLoopMiddleware"]

_ToolResult = ToolMessage | Command[Any]
_OPEN_RUNS = 4096  # No hook follows an exception, so some runs are never ended.


class _State(AgentState[Any]):
    contextloop_run: NotRequired[Annotated[str, PrivateStateAttr]]


class ContextLoopMiddleware(AgentMiddleware[_State, Any]):
    """Adds context to each model request, and guards and records each tool call.

    The run's id is the `thread_id`, if there is one. The options are those of `Client.run`, and `budget`.
    One invocation can override them with `config={"configurable": {"contextloop": {...}}}`.
    """

    state_schema = _State

    def __init__(self, client: AnyClient, **options: Unpack[Options]) -> None:
        super().__init__()
        self._client = plain(client)
        self._options = checked(options)
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._lock = threading.Lock()

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return {"contextloop_run": self._open(None).run.id}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        run = self._session(state).run
        with self._lock:
            self._sessions.pop(run.id, None)
        run._end_normally()

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        self.after_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(_with_context(request, self._session(request.state).context()))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        session = self._session(request.state)
        return await handler(_with_context(request, await session.look_up(session.context)))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        try:
            call = _begin(self._session(request.state), request)
        except Blocked as blocked:
            return _refuse(request, blocked)
        with _recording_errors(call):
            result = handler(request)
        return _record(call, request, result)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        session = self._session(request.state)
        try:
            call = await session.look_up(_begin, session, request)
        except Blocked as blocked:
            return _refuse(request, blocked)
        with _recording_errors(call):
            result = await handler(request)
        return _record(call, request, result)

    def _session(self, state: Mapping[str, Any]) -> Session:
        """A graph can be resumed in a process that did not see it start."""
        run_id = state.get("contextloop_run")
        return self._sessions.get(run_id or "") or self._open(run_id)

    def _open(self, run_id: str | None) -> Session:
        configurable = get_config().get("configurable", {})
        options = self._options | checked(configurable.get("contextloop", {}))
        if run_id is not None:
            options["id"] = run_id
        session = Session(self._client, configurable.get("thread_id"), options)
        with self._lock:
            replaced = self._sessions.pop(session.run.id, None)
            self._sessions[session.run.id] = session
            if len(self._sessions) > _OPEN_RUNS:
                replaced = self._sessions.popitem(last=False)[1]
        if replaced is not None:
            replaced.run._release()
        return session


def _with_context(request: ModelRequest[Any], block: str | None) -> ModelRequest[Any]:
    """Only the request changes, so the block never enters the graph's messages."""
    return request.override(messages=[*request.messages, HumanMessage(block)]) if block else request


def _begin(session: Session, request: ToolCallRequest) -> FrameworkCall:
    function = getattr(request.tool, "func", None) or getattr(request.tool, "coroutine", None)
    return session.begin(request.tool_call["name"], request.tool_call["args"], function)


def _refuse(request: ToolCallRequest, blocked: Blocked) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(refusal(blocked), tool_call_id=call["id"], name=call["name"], status="error")


@contextmanager
def _recording_errors(call: FrameworkCall) -> Iterator[None]:
    try:
        yield
    except GraphBubbleUp:  # An interrupt is no outcome: the call is made again on resuming.
        raise
    except Exception as error:
        call.failed(error)
        raise


def _record(call: FrameworkCall, request: ToolCallRequest, result: _ToolResult) -> _ToolResult:
    update = result.update if isinstance(result, Command) else None
    messages = update.get("messages", []) if isinstance(update, dict) else [result]
    answers = {each.tool_call_id: each for each in messages if isinstance(each, ToolMessage)}
    answer = answers.get(request.tool_call["id"] or "")
    if answer is not None and answer.status == "error":
        call.failed(answer.content)
    else:
        call.returned(None if answer is None else answer.content)
    return result
