"""Runs the user's functions, plain or async, for a loop that is itself plain code."""

import asyncio
import contextvars
import functools
import inspect
import math
import threading
from collections.abc import Awaitable, Callable
from concurrent import futures
from typing import Any, TypeVar

from contextloop._record import SECOND

T = TypeVar("T")

_CLOCK_CHECK_SECONDS = 1.0  # A test may move the clock under a sleeper.


class Cancelled(BaseException):
    """Unwinds the loop's thread once the task that awaited it is gone."""


def in_thread(function: Callable[[], T]) -> futures.Future[T]:
    """A daemon thread, unlike a pool's, does not hold up the process's exit if the function hangs."""
    future: futures.Future[T] = futures.Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(
        target=contextvars.copy_context().run, args=[work], name="contextloop-run", daemon=True
    ).start()
    return future


class Invoker:
    """Async functions run on `loop`, which another thread turns, or else on one kept for the whole run."""

    def __init__(self, now: Callable[[], int], loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._now = now
        self._loop = loop
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._cancelled: futures.Future[None] = futures.Future()
        self._woken = threading.Event()

    def invoke(
        self, function: Callable[..., Any], timeout: float | None, /, *args: Any, **kwargs: Any
    ) -> Any:
        """Raises `TimeoutError` after `timeout`: an async function is cancelled, a plain one left running."""
        self._check()
        call = functools.partial(function, *args, **kwargs)
        if timeout is None or inspect.iscoroutinefunction(function):
            result = call()
        else:
            result = self._result(in_thread(call), timeout)
        if not inspect.isawaitable(result):
            return result
        bounded = _within(result, timeout)
        if self._loop is None:
            return self._runner.run(bounded, context=contextvars.copy_context())
        return self._result(asyncio.run_coroutine_threadsafe(bounded, self._loop), None)

    def sleep(self, seconds: float | None, until: Callable[[], bool] = lambda: False) -> None:
        """Sleep by the client's clock, or until `until`, which is asked at once and after each `wake`."""
        deadline = math.inf if seconds is None else self._now() + seconds * SECOND
        woken = True
        while True:
            if woken:
                self._woken.clear()
                self._check()
                if until():
                    return
            left = (deadline - self._now()) / SECOND
            if left <= 0:
                return
            woken = self._woken.wait(min(left, _CLOCK_CHECK_SECONDS))

    def wake(self) -> None:
        self._woken.set()

    def cancel(self) -> None:
        self._cancelled.set_result(None)
        self.wake()

    def close(self) -> None:
        self._runner.close()

    def _result(self, future: futures.Future[Any], timeout: float | None) -> Any:
        futures.wait([future, self._cancelled], timeout, futures.FIRST_COMPLETED)
        if future.done() and not future.cancelled():
            return future.result()
        future.cancel()
        if self._cancelled.done() or timeout is None:
            raise Cancelled
        raise _timed_out(timeout)

    def _check(self) -> None:
        if self._cancelled.done():
            raise Cancelled


async def _within(awaitable: Awaitable[T], timeout: float | None) -> T:
    try:
        async with asyncio.timeout(timeout) as limit:
            return await awaitable
    except TimeoutError:
        if timeout is not None and limit.expired():
            raise _timed_out(timeout) from None
        raise


def _timed_out(timeout: float) -> TimeoutError:
    return TimeoutError(f"timed out after {timeout:g} seconds")
