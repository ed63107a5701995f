"""Streams, and the agents that iterate over them.

An agent is a coroutine that only ever awaits its stream. No event loop runs it: the runtime resumes it with
one event, and it has dealt with that event when it asks for the next.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

import msgspec

from contextloop._errors import InvalidEvent
from contextloop._events.validation import check_subject

P = TypeVar("P")

MAX_KEYS = 32


@dataclass(frozen=True, slots=True)
class Event(Generic[P]):
    """An event as an agent gets it: validated, redacted, and counted once if it has an id.

    `payload` is the JSON form, or an instance of the agent's `value_type`. `timestamp` is a Unix time.
    `owner` and `scope` are the event's own, or else its subject's.
    """

    type: str
    subject: str
    payload: P
    timestamp: float
    id: str | None = None
    about: list[str] = field(default_factory=list)
    source: str | None = None
    scope: str | None = None
    owner: str | None = None
    labels: dict[str, str] = field(default_factory=dict)


class Stream(Generic[P]):
    """An agent's events. Their key is their subject until `group_by` gives them another."""

    def __init__(
        self,
        filters: tuple[Callable[[Event[P]], object], ...] = (),
        key: Callable[[Event[P]], object] | None = None,
    ) -> None:
        self._filters = filters
        self._key = key

    def filter(self, fun: Callable[[Event[P]], object]) -> "Stream[P]":
        """Keep the events for which `fun` is true. It cannot use tables."""
        return Stream((*self._filters, _function(fun, "filter")), self._key)

    def group_by(self, key: Callable[[Event[P]], object]) -> "Stream[P]":
        """Move each event, exactly once, to the worker that has the rows of `key(event)`.

        A list of keys moves a copy to each, and None drops the event. The function cannot use tables.
        """
        if self._key is not None:
            raise TypeError("a stream can be regrouped only once")
        return Stream(self._filters, _function(key, "group_by"))

    def items(self) -> AsyncIterator[tuple[str, Event[P]]]:
        """Iterate over each event with its key."""
        return _Next(self, with_key=True)

    def __aiter__(self) -> AsyncIterator[Event[P]]:
        return _Next(self, with_key=False)

    def _keys(self, event: Event[P]) -> list[str]:
        if not all(keeps(event) for keeps in self._filters):
            return []
        if self._key is None:
            return [event.subject]
        found = self._key(event)
        keys = [_checked(key) for key in (found if isinstance(found, list) else [found]) if key is not None]
        if len(keys) > MAX_KEYS:
            raise ValueError(f"`group_by` gave {len(keys):,} keys; the limit is {MAX_KEYS}")
        return list(dict.fromkeys(keys))


def _function(fun: Callable[[Event[P]], object], method: str) -> Callable[[Event[P]], object]:
    if not callable(fun) or inspect.iscoroutinefunction(fun):
        raise TypeError(f"`{method}` takes a plain function of an event, not {fun!r}")
    return fun


def _checked(key: object) -> str:
    if not isinstance(key, str | int):
        raise TypeError(f"a stream's key is text or a whole number, not {type(key).__name__}")
    try:
        check_subject(str(key), "the stream's key")
    except InvalidEvent as error:
        raise ValueError(str(error)) from None
    return str(key)


class _Next:
    """Awaiting it suspends the agent, and tells the runtime which stream the agent is waiting on."""

    def __init__(self, stream: Stream[Any], *, with_key: bool) -> None:
        self.stream = stream
        self.with_key = with_key

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Self:
        return self

    def __await__(self) -> Generator[Self, Any, Any]:
        return (yield self)


class Agent(NamedTuple):
    name: str
    types: frozenset[str]
    function: Callable[[Stream[Any]], Coroutine[Any, Any, None]]
    payloads: msgspec.json.Decoder[Any]


class RunningAgent:
    """An agent's coroutine. After an exception it starts again from the top, as in Faust."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._waiting: _Next | None = None

    def keys(self, event: Event[Any]) -> list[str]:
        """The keys under which the agent wants this event."""
        return self.start().stream._keys(event)

    def start(self) -> _Next:
        """Run the agent up to its `async for`, unless it is waiting there."""
        if self._waiting is None:
            self._coroutine = self.agent.function(Stream())
            self._waiting = self._resume(None)
        if self._waiting is None:
            raise TypeError("the agent returned without `async for event in stream`")
        return self._waiting

    def give(self, key: str, event: Event[Any]) -> None:
        """Return once the agent, which must have been started, has dealt with the event."""
        waiting, self._waiting = self.start(), None
        self._waiting = self._resume((key, event) if waiting.with_key else event)

    def _resume(self, value: object) -> _Next | None:
        try:
            awaited = self._coroutine.send(value)
        except StopIteration:
            return None
        if not isinstance(awaited, _Next):
            self._coroutine.close()
            raise TypeError("an agent can await only its stream, since its work is part of a transaction")
        return awaited
