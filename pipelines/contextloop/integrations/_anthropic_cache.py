"""Keeps Anthropic's cache breakpoint off the context block, under LangChain.

Anthropic writes its cache only at a breakpoint, which is usually on a request's last block. That block is
ours and the next request lacks it, so nothing would ever be read. A later middleware or the model's own
settings may be what asks for caching, so the breakpoint is moved in the finished request. None is added.
"""

import functools
import sys
from typing import Any, TypeVar, cast

from langchain_core.runnables import RunnableBinding

from contextloop.integrations._session import PREAMBLE

Model = TypeVar("Model")

_MARK = "cache_control"


def keeping_cache(model: Model) -> Model:
    """A `ChatAnthropic` that moves the breakpoint. Any other model is returned as it is."""
    if isinstance(model, RunnableBinding):
        return model.model_copy(update={"bound": keeping_cache(model.bound)})
    anthropic = sys.modules.get("langchain_anthropic")
    if anthropic is None or not isinstance(model, anthropic.ChatAnthropic):
        return model
    twin = cast(Any, model).model_copy()
    object.__setattr__(twin, "__class__", _subclass(twin.__class__))
    # A model makes its HTTP clients on first use, and keeps them here. The twin must not make its own.
    object.__setattr__(twin, "__dict__", model.__dict__)
    return cast(Model, twin)


@functools.cache
def _subclass(base: Any) -> type:
    def payload(self: object, *arguments: Any, **options: Any) -> dict[str, Any]:
        return _moved(base._get_request_payload(self, *arguments, **options))

    return type(base.__name__, (base,), {"__module__": base.__module__, "_get_request_payload": payload})


def _moved(payload: dict[str, Any]) -> dict[str, Any]:
    # Blocks may belong to the graph's messages, so they are copied.
    messages = [{**each, "content": _blocks(each["content"])} for each in payload["messages"]]
    blocks = [block for each in messages for block in each["content"]]
    last = range(len(blocks) - len(messages[-1]["content"]), len(blocks))
    ours = next((index for index in reversed(last) if PREAMBLE in str(blocks[index])), None)
    if ours is None:
        return payload
    moved = {**payload, "messages": messages}
    marks = [holder.pop(_MARK, None) for holder in (*blocks[ours:], moved)]
    mark, target = next(filter(None, marks), None), _last_cacheable(blocks[:ours])
    if mark is None or target is None:
        return payload
    target.setdefault(_MARK, mark)
    return moved


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return [dict(block) for block in content]


def _last_cacheable(blocks: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Anthropic refuses a breakpoint on thinking, on empty text, and on calls made by its code execution."""
    by_code = {each.get("id") for each in blocks if "code_execution" in str(each.get("caller"))}

    def is_cacheable(block: dict[str, Any]) -> bool:
        refused = "thinking" in block["type"] or block.get("text") == ""
        return not refused and block.get("tool_use_id", block.get("id")) not in by_code

    return next(filter(is_cacheable, reversed(blocks)), None)
