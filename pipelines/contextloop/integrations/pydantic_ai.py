"""Pydantic AI.

agent = Agent(model, tools=tools, capabilities=[ContextLoopCapability(client)])
"""

import dataclasses
from typing import Any, Unpack

from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelRequest, ToolCallPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from contextloop._client.plain import AnyClient, plain
from contextloop._client.run import Blocked
from contextloop.integrations._session import Options, Session, checked, refusal

__all__ = ["ContextLoopCapability"]


class ContextLoopCapability(AbstractCapability[Any]):
    """Adds context to each model request, and guards and records each tool call.

    The run's id is the `conversation_id`. The options are those of `Client.run`, and `budget`. Where they
    differ from run to run, give the capability to `agent.run(..., capabilities=[...])`.
    """

    def __init__(self, client: AnyClient, **options: Unpack[Options]) -> None:
        self._client = plain(client)
        self._options = checked(options)
        self._session: Session

    @classmethod
    def get_serialization_name(cls) -> None:
        """A client cannot be written into an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> "ContextLoopCapability":
        return ContextLoopCapability(self._client, **self._options)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        self._session = Session(self._client, ctx.conversation_id, self._options)
        with self._session.run as run:
            result = await handler()
            if isinstance(result.output, DeferredToolRequests):
                run.end(None, "waiting for deferred tools")
            return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Only the request changes, so the block never enters the run's messages."""
        last = request_context.messages[-1]
        if isinstance(last, ModelRequest) and (block := await self._session.look_up(self._session.context)):
            last = dataclasses.replace(last, parts=[*last.parts, UserPromptPart(block)])
            request_context.messages = [*request_context.messages[:-1], last]
        return request_context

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
                session.begin, call.tool_name, call.args_as_dict(), _function(ctx, call)
            )
        except Blocked as blocked:
            raise ToolFailed(refusal(blocked)) from None
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except (ToolRetryError, ToolFailedError) as error:
            opened.failed(str(error))
            raise
        except Exception as error:
            opened.failed(error)
            raise
        opened.returned(result)
        return result


def _function(ctx: RunContext[Any], call: ToolCallPart) -> Any:
    """The Python function behind a tool, if it has one."""
    tool = ((ctx.tool_manager and ctx.tool_manager.tools) or {}).get(call.tool_name)
    while (source := getattr(tool, "source_tool", None)) is not None:
        tool = source
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)
