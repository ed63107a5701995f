"""The task that a span's input states: the user's last message, in whichever form it was recorded."""

import re

from contextloop._sources.outcome import structure_of
from contextloop._sources.span import Span

_PROMPTS = (
    "input.value",
    "traceloop.entity.input",
    "gen_ai.input.messages",
    "gen_ai.client.inference.operation.details",
    "gen_ai.user.message",
    "pydantic_ai.all_messages",
    "ai.prompt",
    "ai.prompt.messages",
    "gcp.vertex.agent.llm_request",
)
# OpenInference and OpenLLMetry spread a model's messages over numbered attributes.
_NUMBERED_ROLE = re.compile(r"(llm\.input_messages\.(\d{1,6})\.message|gen_ai\.prompt\.(\d{1,6}))\.role")
_HOLDERS = (
    "messages",
    "contents",
    "inputs",
    "input",
    "task",
    "prompt",
    "query",
    "question",
    "args",
    "kwargs",
)
_USERS = ("user", "human")
_CUT_JSON = re.compile(r"""\s*(\{\s*["']|\[\s*[\[{"'])""")
_DEEPEST = 8


def goal_in(span: Span) -> str | None:
    """None unless the span's input holds words that plainly are the user's."""
    # The input of a retrieval, a guardrail or a hand-off is not a prompt.
    if span.role == "other" and span.first("openinference.span.kind", "traceloop.span.kind") not in (
        None,
        "LLM",
    ):
        return None
    goals = (_asked(span.attributes[name], _DEEPEST) for name in _PROMPTS if name in span.attributes)
    return _numbered(span) or next(filter(None, goals), None)


def _numbered(span: Span) -> str | None:
    roles = [
        (int(found[2] or found[3]), found[1])
        for name, role in span.attributes.items()
        if role in _USERS and (found := _NUMBERED_ROLE.fullmatch(name))
    ]
    contents = (
        span.first(f"{message}.content", f"{message}.contents.0.message_content.text")
        for _, message in sorted(roles, reverse=True)
    )
    return next(filter(None, map(_words, contents)), None)


def _asked(value: object, depth: int) -> str | None:
    """The user's words in a prompt, a list of messages, or the arguments with which an agent was run."""
    if isinstance(value, str):
        value = structure_of(value)
    if isinstance(value, str):
        # An exporter's limit on length leaves JSON unreadable, and that is nobody's task.
        return None if _CUT_JSON.match(value) else value.strip() or None
    inside: list[object] = []
    if isinstance(value, list):
        if len(value) == 2 and value[0] in (*_USERS, "assistant", "ai", "system"):
            return _words(value[1]) if value[0] in _USERS else None
        inside = value[::-1]
    elif isinstance(value, dict):
        if (role := value.get("role") or value.get("type")) in _USERS:
            message = value["data"] if isinstance(value.get("data"), dict) else value
            return _words(message.get("content") or message.get("parts"))
        if role in (None, "constructor"):
            inside = [value[name] for name in _HOLDERS if name in value] or [value.get("text")]
    return next(filter(None, (_asked(each, depth - 1) for each in inside)), None) if depth else None


def _words(content: object) -> str | None:
    """The text of one message. A tool's result, which some APIs send as the user's, has none."""
    if isinstance(content, list):
        parts = (_text_of_part(part) if isinstance(part, dict) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return content.strip() or None if isinstance(content, str) else None


def _text_of_part(part: dict[str, object]) -> object:
    return part.get("text") or (part.get("content") if part.get("type") == "text" else None)
