"""Failures as test data."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Crash(BaseException):
    """Stands for the death of the process. The controller stores nothing more, so the run can be resumed."""


def inject(function: Function, *faults: BaseException | None, after: bool = False) -> Function:
    """The function, plain or async, made to fail: its first call raises the first fault, and so on.

    None lets a call through, as does the end of the list. With `after`, the function runs before the fault
    is raised, so it has had its effect and the caller does not learn of it.
    """
    for fault in faults:
        if not isinstance(fault, BaseException | None):
            raise TypeError(f"a fault is an exception, such as TimeoutError(), or None; not {fault!r}")
    script = iter(faults)

    def faulty(*args: Any, **kwargs: Any) -> Any:
        fault = next(script, None)
        result = function(*args, **kwargs) if fault is None or after else None
        return _unless(fault, result)

    async def faulty_async(*args: Any, **kwargs: Any) -> Any:
        fault = next(script, None)
        result = await function(*args, **kwargs) if fault is None or after else None
        return _unless(fault, result)

    wrapper = faulty_async if inspect.iscoroutinefunction(function) else faulty
    return cast(Function, functools.wraps(function)(wrapper))


def _unless(fault: BaseException | None, result: Any) -> Any:
    if fault is not None:
        raise fault
    return result
