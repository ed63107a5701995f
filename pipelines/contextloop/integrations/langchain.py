"""LangChain and LangGraph.

agent = create_agent(model, tools, middleware=[ContextLoopMiddleware(client)])
"""

import dataclasses
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.utils import convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Command

from contextloop._client.run import Blocked
from contextloop._client.unwrap import AnyClient, unwrap_client
from contextloop.integrations._anthropic_cache import keeping_cache
from contextloop.integrations._langchain_messages import (
    answer_in,
    conversation_in,
    messages_in,
    parts_of,
    this_turn,
    tool_names,
    with_block,
)
from contextloop.integrations._langchain_sessions import Sessions
from contextloop.integrations._session import FrameworkCall, Options, Session, checked, refusal

__all__ = ["ContextLoopMiddleware"]

_ToolResult = ToolMessage | Command[Any]
_RUN = "contextloop_run"


class _State(AgentState[Any]):
    contextloop_run: NotRequired[Annotated[str, PrivateStateAttr]]


class _Request(ModelRequest[Any]):
    """A request that holds the block. A later middleware may still choose another model for it."""

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        if "model" in overrides:
            overrides["model"] = keeping_cache(overrides["model"])
        return super().override(**overrides)


class ContextLoopMiddleware(AgentMiddleware[_State, Any]):
    """Adds context to each model request, and guards and records each tool call.

    The run's id is the `thread_id`, if there is one. The options are those of `Client.run`, `budget` and
    `place`. One invocation can override them with `config={"configurable": {"contextloop": {...}}}`.
    In a graph that is built by hand, use `wrap_model` and `tool_node`.
    """

    state_schema = _State

    def __init__(self, client: AnyClient, **options: Unpack[Options]) -> None:
        super().__init__()
        self._sessions = Sessions(unwrap_client(client), checked(options))
        self._tools_of_nodes: list[str] = []

    def wrap_model(self, model: Runnable[LanguageModelInput, Any]) -> Runnable[LanguageModelInput, Any]:
        """The model, with its tools bound, for a node of a graph. A reply that calls no tool ends the run."""
        bound = tool_names(getattr(model, "kwargs", {}).get("tools") or [])

        def prepare(request: LanguageModelInput) -> tuple[Session, Callable[[], tuple[Any, list[Any]]]]:
            messages = _listed(request)
            session = self._sessions.of(messages)

            def add_context() -> tuple[Any, list[Any]]:
                block = session.context(conversation_in(messages), [*bound, *self._tools_of_nodes])
                if block is None:
                    return model, messages
                return keeping_cache(model), with_block(messages, block, session.place)

            return session, add_context

        def invoke(request: LanguageModelInput, config: RunnableConfig, **options: Any) -> Any:
            session, add_context = prepare(request)
            chosen, messages = add_context()
            return self._replied(session, chosen.invoke(messages, config, **options))

        async def ainvoke(request: LanguageModelInput, config: RunnableConfig, **options: Any) -> Any:
            session, add_context = prepare(request)
            chosen, messages = await session.look_up(add_context)
            return self._replied(session, await chosen.ainvoke(messages, config, **options))

        return RunnableLambda(invoke, ainvoke, name="contextloop")

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> ToolNode:
        """A `ToolNode` that guards and records each call. The options are those of `ToolNode`."""
        node = ToolNode(
            tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options
        )
        self._tools_of_nodes = list(dict.fromkeys([*self._tools_of_nodes, *node.tools_by_name]))
        return node

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return {_RUN: self._sessions.open().id}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        self._end(self._session(state), state["messages"])

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        self.after_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(_with_context(self._session(request.state), request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        session = self._session(request.state)
        return await handler(await session.look_up(_with_context, session, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        session = self._session(request.state)
        try:
            call = _begin(session, request)
        except Blocked as blocked:
            return _refuse(request, blocked)
        with session.current(), _recording_errors(call):
            result = handler(request)
        return _record(session, call, request, result)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        session = self._session(request.state)
        try:
            call = await session.look_up(_begin, session, request)
        except Blocked as blocked:
            return _refuse(request, blocked)
        with session.current(), _recording_errors(call):
            result = await handler(request)
        return _record(session, call, request, result)

    def _session(self, state: object) -> Session:
        run_id = state.get(_RUN) if isinstance(state, Mapping) else None
        return self._sessions.named(run_id) if run_id else self._sessions.of(messages_in(state))

    def _replied(self, session: Session, reply: Any) -> Any:
        if isinstance(reply, AIMessage):
            self._sessions.replied(session, reply)
            if not reply.tool_calls and not reply.invalid_tool_calls:
                self._sessions.end(session)
        return reply

    def _end(self, session: Session, messages: Sequence[BaseMessage]) -> None:
        """A call that a person rejected was answered with an error, and never came to `wrap_tool_call`."""
        last = next((each for each in this_turn(messages) if isinstance(each, ToolMessage)), None)
        if last is not None and last.status == "error":
            session.refused()
        self._sessions.end(session)


def _listed(request: LanguageModelInput) -> list[BaseMessage]:
    if isinstance(request, PromptValue):
        return request.to_messages()
    return convert_to_messages([request] if isinstance(request, str) else request)


def _with_context(session: Session, request: ModelRequest[Any]) -> ModelRequest[Any]:
    """The user's words are read from the state, since other middleware may add to the request's."""
    block = session.context(conversation_in(request.state["messages"]), tool_names(request.tools))
    if block is None:
        return request
    ours = _Request(**{field.name: getattr(request, field.name) for field in dataclasses.fields(request)})
    return ours.override(model=request.model, messages=with_block(request.messages, block, session.place))


def _begin(session: Session, request: ToolCallRequest) -> FrameworkCall:
    if not session.has_asked:
        # Either the model's node is not ours, or the run was resumed here by another process.
        before_reply = messages_in(request.state)[:-1]
        session.follow(conversation_in(before_reply), tool_names(request.runtime.tools))
    call, task = request.tool_call, request.runtime.execution_info
    function = getattr(request.tool, "func", None) or getattr(request.tool, "coroutine", None)
    return session.begin(call["name"], call["args"], function, task and (task.task_id, call["id"]))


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


def _record(
    session: Session, call: FrameworkCall, request: ToolCallRequest, result: _ToolResult
) -> _ToolResult:
    answer = answer_in(result, request.tool_call["id"])
    if answer is not None and answer.status == "error":
        call.failed(answer.content)
    else:
        call.returned(None if answer is None else answer.content)
    if any(isinstance(part, Command) and part.graph == Command.PARENT for part in parts_of(result)):
        # A hand-off leaves the graph, and `after_agent` does not follow it.
        session.end()
    return result
