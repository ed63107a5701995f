"""A span, whichever encoding it came in, and what it stands for. Span names vary, so attributes decide."""

from typing import Any, Literal

import msgspec

from contextloop._events.text import as_text

Role = Literal["tool", "agent", "workflow", "other"]

_TOOL = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name", "ai.toolCall.name")
_OFFERED_TOOLS = (
    "gen_ai.tool.definitions",
    "llm.tools.0.tool.json_schema",
    "llm.request.functions.0.name",
    "ai.prompt.tools",
)
# Strands Agents records what was said in a span's events. Each field is kept under the name of its event.
_MESSAGE_FIELDS = {
    "gen_ai.user.message": "content",
    "gen_ai.tool.message": "content",
    "gen_ai.choice": "message",
    "gen_ai.client.inference.operation.details": "gen_ai.input.messages",
}


class Span(msgspec.Struct):
    """Ids are hex; `parent` is "" for a root."""

    trace: str
    id: str
    parent: str
    name: str
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    resource: dict[str, Any] = {}
    is_server: bool = False
    is_error: bool = False
    status_message: str = ""
    exception: dict[str, Any] | None = None

    def first(self, *names: str) -> Any:
        return next((self.attributes[name] for name in names if self.attributes.get(name) is not None), None)

    def setting(self, *names: str) -> str | None:
        """The first of these attributes, on the span or else on its resource."""
        values = (place.get(name) for name in names for place in (self.attributes, self.resource))
        return next((as_text(value) for value in values if value not in (None, "")), None)

    def add_event(self, name: str, attributes: dict[str, Any]) -> None:
        """Take in one of the span's own events. Of several with one name, the last counts."""
        if name == "exception":
            self.exception = attributes
        elif (field := _MESSAGE_FIELDS.get(name)) in attributes:
            self.attributes[name] = attributes[field]

    @property
    def role(self) -> Role:
        """A workflow is any chain of steps, which need not be an agent's."""
        kind = str(self.first("openinference.span.kind", "traceloop.span.kind")).lower()
        operation = self.first("gen_ai.operation.name")
        if operation == "execute_tool" or self.first("mcp.method.name") == "tools/call":
            return "tool"
        if self.first("ai.toolCall.name"):
            return "tool"
        if operation in ("invoke_agent", "invoke_workflow") or kind == "agent":
            return "agent"
        if kind == "tool":
            # OpenInference gives this kind to a hand-off between agents too.
            is_hand_off = self.name.partition(" to ")[0] == "handoff" and not self.first(*_TOOL)
            return "other" if is_hand_off else "tool"
        if kind in ("workflow", "chain") or self.first("ai.operationId") in (
            "ai.generateText",
            "ai.streamText",
        ):
            return "workflow"
        return "other"

    @property
    def tool(self) -> str:
        name = self.first(*_TOOL)
        return as_text(name) if name else self.name.rpartition(" ")[2]

    @property
    def offers_tools(self) -> bool:
        """Whether this is a request to a model that could answer with a tool call."""
        return self.first(*_OFFERED_TOOLS) not in (None, "", "[]", [])
