"""The client for asyncio. Each method awaits that of the synchronous client, and never blocks the loop."""

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable, Generator, Sequence
from typing import Any, ParamSpec, Self, TypeVar, overload

from contextloop._advice.guard import Verdict
from contextloop._client import client, connection, run, watch
from contextloop._client.reading import BUDGET, Context
from contextloop._recall.hits import Hit

__all__ = ["Client", "Run", "Watch", "connect"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


async def _look_up(sync: client.Client, read: Callable[[], _T]) -> _T:
    """Read in a thread if that waits for a gateway. A mirror answers at once, and needs none."""
    return await asyncio.to_thread(read) if sync._transport.remote else read()


class Watch:
    """An async iterator of contexts, from `Client.watch`, which ends when it or its client is closed."""

    def __init__(self, sync: watch.Watch, owner: client.Client) -> None:
        self._sync = sync
        self._client = owner
        self._woken = woken = asyncio.Event()
        loop = asyncio.get_running_loop()

        def wake() -> None:
            if not woken.is_set():
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(woken.set)

        sync._changes.on_change = wake

    async def get(self, timeout: float | None = None) -> Context | None:
        """The next context, or None after `timeout` seconds or once closed."""
        try:
            async with asyncio.timeout(timeout):
                subject = await self._take()
        except TimeoutError:
            return None
        return None if subject is None else await _look_up(self._client, lambda: self._sync._read(subject))

    def close(self) -> None:
        self._sync.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Context:
        # A busy subject must not keep the event loop's other tasks waiting.
        await asyncio.sleep(0)
        context = await self.get()
        if context is None:
            raise StopAsyncIteration
        return context

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    async def _take(self) -> str | None:
        changes = self._sync._changes
        while True:
            self._woken.clear()
            if (subject := changes.take(0)) is not None or changes.closed:
                return subject
            await self._woken.wait()


class Run:
    """A run, from `Client.run`. Leaving its `async with` block ends it."""

    def __init__(self, sync: run.Run) -> None:
        self._sync = sync
        self.id = sync.id
        self.subject = sync.subject

    async def context(self, *, budget: int = BUDGET) -> Context:
        """The run's context, marking what changed since it last looked. It leaves a receipt."""
        return await _look_up(self._sync._client, lambda: self._sync.context(budget=budget))

    async def check(self, tool: str, arguments: Any = None, *, dependency: str | None = None) -> Verdict:
        """Whether this run should make the call. Nothing is recorded."""
        return await _look_up(
            self._sync._client, lambda: self._sync.check(tool, arguments, dependency=dependency)
        )

    async def recall(self, query: str, **options: Any) -> list[Hit]:
        """Search for this run's owner and scope. It takes the arguments of the synchronous `Run.recall`."""
        return await asyncio.to_thread(self._sync.recall, query, **options)

    @overload
    async def call(self, tool: Callable[_P, Awaitable[_T]], /, *args: _P.args, **kwargs: _P.kwargs) -> _T: ...

    @overload
    async def call(self, tool: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T: ...

    async def call(self, tool: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Guard, make, time and record a call. A tool that is not async runs in a thread."""
        call = await _look_up(self._sync._client, lambda: self._sync._begin_call(tool, args, kwargs))
        return await call.wait_for(_invoke(functools.partial(tool, *args, **kwargs)))

    async def record(self, tool: str, arguments: Any = None, *, ok: bool, **outcome: Any) -> None:
        """Record a call that was made elsewhere. It takes the arguments of the synchronous `Run.record`."""
        self._sync.record(tool, arguments, ok=ok, **outcome)

    async def note(self, text: str) -> None:
        """Write down what this run learned, for later runs with a goal like its own."""
        self._sync.note(text)

    async def end(self, ok: bool | None = True, summary: str | None = None) -> None:
        """End the run, saying whether it reached its goal (None if unknown). Only the first call counts."""
        self._sync.end(ok, summary)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._sync.__exit__(kind, error, traceback)


async def _invoke(call: Callable[[], Any]) -> Any:
    result = call() if inspect.iscoroutinefunction(call) else await asyncio.to_thread(call)
    return await result if inspect.isawaitable(result) else result


class Client:
    """Get one from `connect`, or wrap a synchronous client, such as one from `contextloop.testing`."""

    def __init__(self, plain: client.Client, /) -> None:
        self._sync = plain

    async def emit(self, type: str, subject: str, payload: Any = None, **envelope: Any) -> str:
        """Send an event, without waiting for the network, and return its id."""
        return self._sync.emit(type, subject, payload, **envelope)

    async def flush(self, timeout: float = client.FLUSH_SECONDS) -> None:
        """Wait until all that was emitted is stored. Raises `Unavailable` if anything was not."""
        await asyncio.to_thread(self._sync.flush, timeout)

    async def context(self, subject: str, *, budget: int = BUDGET) -> Context:
        """What is known about the subject, in at most `budget` tokens, with this client's own writes."""
        return await _look_up(self._sync, lambda: self._sync.context(subject, budget=budget))

    async def stats(self, subject: str) -> dict[str, float]:
        """The subject's statistics by name. One with no event in its window is left out."""
        return await _look_up(self._sync, lambda: self._sync.stats(subject))

    async def check(
        self, subject: str, tool: str, arguments: Any = None, *, dependency: str | None = None
    ) -> Verdict:
        """Whether the subject should make this call. Nothing is recorded."""
        return await _look_up(
            self._sync, lambda: self._sync.check(subject, tool, arguments, dependency=dependency)
        )

    def watch(self, *subjects: str, budget: int = BUDGET) -> Watch:
        """The contexts of these subjects, or of all, as they change from now on: use `async for`."""
        return Watch(self._sync.watch(*subjects, budget=budget), self._sync)

    async def recall(self, query: str, **options: Any) -> list[Hit]:
        """Search history beyond the window. It takes the arguments of the synchronous `Client.recall`."""
        return await asyncio.to_thread(self._sync.recall, query, **options)

    async def forget(self, subject: str) -> None:
        """Erase the subject, the subjects that it owns, and its entries elsewhere."""
        self._sync.forget(subject)

    def run(self, id: str | int | None = None, **options: Any) -> Run:
        """Start or resume a run: use `async with`. It takes the arguments of the synchronous `Client.run`."""
        return Run(self._sync.run(id, **options))

    async def close(self) -> None:
        """Send what is left, for up to 5 seconds, and disconnect."""
        await asyncio.to_thread(self._sync.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class _Connecting:
    def __init__(self, connect: Callable[[], client.Client]) -> None:
        self._connect = connect

    def __await__(self) -> Generator[Any, None, Client]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Client:
        self._client = Client(await asyncio.to_thread(self._connect))
        return self._client

    async def __aexit__(self, *exception: object) -> None:
        await self._client.close()


def connect(brokers: str | Sequence[str] | None = None, **options: Any) -> _Connecting:
    """Await it, or use it in `async with`. It takes the arguments of `contextloop.connect`."""
    return _Connecting(lambda: connection.connect(brokers, **options))
