"""Pydantic AI.

agent = Agent(model, tools=tools, capabilities=[ContextLoopCapability(client)])
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, Unpack

from pydantic import ValidationError
from pydantic_ai import AgentRunResult, DeferredToolRequests, ModelRetry, RunContext, ToolDefinition
from pydantic_ai.capabilities import (
    AbstractCapability,
    RawToolArgs,
    ValidatedToolArgs,
    WrapRunHandler,
    WrapToolExecuteHandler,
    WrapToolValidateHandler,
)
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from contextloop._client.run import Blocked
from contextloop._client.unwrap import AnyClient, unwrap_client
from contextloop._sources.outcome import arguments_of
from contextloop.integrations._models import fields_of
from contextloop.integrations._session import Conversation, Options, Session, checked, refusal

__all__ = ["ContextLoopCapability"]

_OWN_METADATA = "__pydantic_ai__"


class ContextLoopCapability(AbstractCapability[Any]):
    """Adds context to each model request, and guards and records each tool call.

    The run's id is the `conversation_id`. The options are those of `Client.run`, `budget` and `place`. Where
    they differ from run to run, give the capability to `agent.run(..., capabilities=[...])`.
    """

    def __init__(self, client: AnyClient, **options: Unpack[Options]) -> None:
        self._client = unwrap_client(client)
        self._options = checked(options)
        self._session: Session

    @classmethod
    def get_serialization_name(cls) -> None:
        """A client cannot be written into an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> "ContextLoopCapability":
        return ContextLoopCapability(self._client, **self._options)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        session = self._session = Session(self._client, ctx.conversation_id, self._options)
        try:
            result = await handler()
        except BaseException as error:
            session.end(error)
            raise
        if isinstance(result.output, DeferredToolRequests):
            session.leave()
        else:
            session.end()
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Only the request changes, so the block never enters the run's messages."""
        session, last = self._session, request_context.messages[-1]
        if not isinstance(last, ModelRequest):
            return request_context
        names = [name for name, tool in _tools(ctx).items() if tool.tool_def.kind != "output"]
        block = await session.look_up(session.context, _conversation(ctx), names)
        if any(isinstance(part, ToolReturnPart) and part.outcome == "denied" for part in last.parts):
            session.refused()
        if block is not None:
            inside = _with_text_inside(last, block) if session.place == "tool_result" else None
            request_context.messages = [*request_context.messages[:-1], inside or _with_part(last, block)]
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """A call of an unknown tool reaches none of the hooks for tools."""
        for call in response.tool_calls:
            if call.tool_name not in _tools(ctx):
                self._reject(ctx, call, f"Unknown tool name: {call.tool_name!r}")
        return response

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
        handler: WrapToolValidateHandler,
    ) -> ValidatedToolArgs:
        try:
            return await handler(args)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
            self._reject(ctx, call, f"Invalid arguments: {'; '.join(f.removeprefix(': ') for f in faults)}")
            raise
        except (ModelRetry, ToolFailed) as error:
            self._reject(ctx, call, str(error))
            raise

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        session = self._session
        try:
            opened = await session.look_up(
                session.begin, call.tool_name, call.args_as_dict(), _function(ctx, call), call.tool_call_id
            )
        except Blocked as blocked:
            raise ToolFailed(refusal(blocked)) from None
        try:
            with session.current():
                result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except (ToolRetryError, ToolFailedError) as error:
            opened.failed(str(error))
            raise
        except Exception as error:
            opened.failed(error)
            raise
        opened.returned(fields_of(result.return_value if isinstance(result, ToolReturn) else result))
        return result

    def _reject(self, ctx: RunContext[Any], call: ToolCallPart, error: str) -> None:
        self._session.open(call.tool_name, arguments_of(call.args), _function(ctx, call)).failed(error)


def _conversation(ctx: RunContext[Any]) -> Conversation:
    prompts: list[str] = []
    spoke = False
    for message in ctx.messages:
        said = _said(message, ctx.prompt)
        prompts += said
        spoke = isinstance(message, ModelRequest) and (spoke or bool(said))
    return Conversation(prompts, spoke, any(isinstance(each, ModelResponse) for each in ctx.messages))


def _said(message: ModelMessage, prompt: object) -> list[str]:
    """What the user said in a message. Beside tools' results, a tool's extra content looks the same."""
    by_tools = any(isinstance(part, ToolReturnPart) for part in message.parts)
    parts = [part for part in message.parts if isinstance(part, UserPromptPart)]
    return [_text(part.content) for part in parts if not by_tools or part.content == prompt]


def _text(content: str | Sequence[UserContent]) -> str:
    items = [content] if isinstance(content, str) else content
    texts = (item.content if isinstance(item, TextContent) else item for item in items)
    return "\n".join(text for text in texts if isinstance(text, str))


def _with_part(request: ModelRequest, block: str) -> ModelRequest:
    """The metadata says that the next request will lack the last part, as Pydantic AI says of its own such.

    For a user who caches, the models of Anthropic, Bedrock and OpenRouter then put the breakpoint before that
    part, with the user's lifetime and within the provider's limit. A `CachePoint` would turn caching on.
    """
    metadata = dict(request.metadata or {})
    metadata[_OWN_METADATA] = {**metadata.get(_OWN_METADATA, {}), "request_scoped_tail": 1}
    return dataclasses.replace(request, parts=[*request.parts, UserPromptPart(block)], metadata=metadata)


def _with_text_inside(request: ModelRequest, block: str) -> ModelRequest | None:
    """The request with the block at the end of its last result or prompt, or None if it has neither."""
    parts: list[Any] = list(request.parts)
    for index, part in reversed(list(enumerate(parts))):
        # A typed subclass, such as a tool search's return, is read by its fields.
        if type(part) is ToolReturnPart:
            text = f"{part.model_response_str(wrap_if_error=False)}\n\n{block}"
            parts[index] = dataclasses.replace(part, content=[text, *part.files] if part.files else text)
        elif isinstance(part, UserPromptPart):
            old = part.content
            parts[index] = dataclasses.replace(
                part, content=f"{old}\n\n{block}" if isinstance(old, str) else [*old, block]
            )
        else:
            continue
        return dataclasses.replace(request, parts=parts)
    return None


def _tools(ctx: RunContext[Any]) -> dict[str, Any]:
    """Every toolset's tools, by the names that the model calls them."""
    return (ctx.tool_manager and ctx.tool_manager.tools) or {}


def _function(ctx: RunContext[Any], call: ToolCallPart) -> Any:
    """The Python function behind a tool, if it has one."""
    tool = _tools(ctx).get(call.tool_name)
    while (source := getattr(tool, "source_tool", None)) is not None:
        tool = source
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)
