"""A Python function as a tool: its name, its arguments by name, and its exception as an error."""

import functools
import inspect
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar, overload

from contextloop._events import limits
from contextloop._events.text import from_json, to_json
from contextloop._memory.calls.cures import stated_wait

Function = TypeVar("Function", bound=Callable[..., Any])

_MARK = "_contextloop_tool"
_ABOUT_ONE_RESOURCE = ("202", "404", "409", "423", "425")
"""With these statuses, `Retry-After` says when one job or record will be ready, and not the service."""
_signatures: weakref.WeakKeyDictionary[Any, inspect.Signature] = weakref.WeakKeyDictionary()


class Tool(NamedTuple):
    name: str
    dependency: str | None = None
    read_only: bool | None = None


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *, name: str | None = None, dependency: str | None = None, read_only: bool | None = None
) -> Callable[[Function], Function]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    dependency: str | None = None,
    read_only: bool | None = None,
) -> Any:
    """A decorator that tells `run.call` more about a function, which it leaves as it is.

    `dependency` names the service behind it, so that an outage is seen across the tools that share it.
    """

    def mark(function: Function) -> Function:
        setattr(function, _MARK, Tool(name or describe(function).name, dependency, read_only))
        return function

    if function is not None and not callable(function):
        raise TypeError(f"tool() takes its options by name, such as name={function!r}")
    return mark if function is None else mark(function)


def describe(function: Callable[..., Any]) -> Tool:
    if isinstance(marked := getattr(function, _MARK, None), Tool):
        return marked
    if isinstance(function, functools.partial):
        return describe(function.func)
    name = getattr(function, "__name__", None) or getattr(function, "name", None)
    return Tool(name if isinstance(name, str) else type(function).__name__)


def named_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments by name, so that `f(7)` and `f(order_id=7)` are the same call."""
    if isinstance(function, functools.partial):
        kwargs = {**function.keywords, **kwargs}
    if not args:
        return dict(kwargs)
    try:
        parameters = _signature(function).parameters.values()
    except (TypeError, ValueError):
        return {"args": args, **kwargs}
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    rest = {"args": args[len(names) :]} if len(args) > len(names) else {}
    return {**dict(zip(names, args, strict=False)), **rest, **kwargs}


def copied(arguments: Any) -> Any:
    """The arguments as they will be recorded, safe from a tool that changes them."""
    return from_json(to_json(arguments))


def error_text(error: BaseException) -> str:
    """The exception's name and message, and a failed subprocess's last output."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    output = getattr(error, "stderr", None) or getattr(error, "output", None)
    if isinstance(output, bytes):
        output = output.decode(errors="replace")
    return f"{text}\n{output}" if isinstance(output, str) else text


def error_code(error: BaseException) -> str:
    """The HTTP status or exit code, where the common libraries keep it; else the exception's name."""
    for holder in (error, getattr(error, "response", None)):
        for attribute in ("status_code", "status", "returncode"):
            if isinstance(code := getattr(holder, attribute, None), int):
                return str(int(code))
    return type(error).__name__


def retry_after(error: BaseException) -> float | None:
    """The seconds to wait, from the headers of the response behind the exception or behind its cause."""
    for each in (error, error.__cause__):
        if each is None or error_code(each) in _ABOUT_ONE_RESOURCE:
            continue
        stated = [f"retry-after: {getattr(each, 'retry_after', '')}"]
        for holder in (each, getattr(each, "response", None)):
            if callable(items := getattr(getattr(holder, "headers", None), "items", None)):
                stated += [f"{k}: {v}" for k, v in items() if str(k).lower().startswith("retry-after")]
        if (seconds := stated_wait("\n".join(stated), time.time())) is not None:
            return min(seconds, limits.SECONDS)
    return None


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if not inspect.isfunction(function):
        return inspect.signature(function)
    if function not in _signatures:
        _signatures[function] = inspect.signature(function)
    return _signatures[function]
