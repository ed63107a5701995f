"""An app: the tables, lines, statistics and agents that one file declares."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

import msgspec

from contextloop._errors import InvalidSetting
from contextloop._record import Record
from contextloop.pipeline import _statistics
from contextloop.pipeline._batches import BatchAgent, Channel, Folder, Partition, R, StoredTable
from contextloop.pipeline._checks import BadField, Duration, check_type
from contextloop.pipeline._streams import Agent, Stream
from contextloop.pipeline._tables import MAX_ROWS, Declared, Lines, Table

V = TypeVar("V")
D = TypeVar("D", bound=Declared)
AgentFunction = TypeVar("AgentFunction", bound=Callable[[Stream[Any]], Coroutine[Any, Any, None]])
Start = Callable[[Partition], Folder]

MAX_DECLARED = 100


class App:
    """Give the file that makes one to `--app`, or to `testing.connect`.

    Each owner and scope has rows of its own in every table, line and statistic, and an agent sees those of
    its event. With `shared=True` there is one row for all, which every reader may see and which forgetting
    an owner leaves. New rows past `max_rows` are refused.
    """

    def __init__(self) -> None:
        self._declared: dict[str, Declared] = {}
        self._agents: dict[str, Agent] = {}
        self._batch_agents: dict[str, BatchAgent] = {}

    def agent(
        self, *types: str, value_type: Any = None, name: str | None = None
    ) -> Callable[[AgentFunction], AgentFunction]:
        """Decorate an `async def` that iterates over the stream of the events of these types.

        With a `value_type`, such as a dataclass, payloads are converted to it.
        """
        if not types or callable(types[0]):
            raise BadField("type", 'name the event types, as in `@app.agent("tool_call")`')
        wanted = frozenset(map(check_type, types))
        payloads = msgspec.json.Decoder(Any if value_type is None else value_type, strict=False)

        def declare(function: AgentFunction) -> AgentFunction:
            if not inspect.iscoroutinefunction(function):
                raise InvalidSetting("an agent is an `async def` with no `yield`")
            agent = Agent(name or function.__name__, wanted, function, payloads)
            self._add(self._agents, agent.name, agent)
            return function

        return declare

    def Table(
        self,
        name: str,
        *,
        default: Callable[[], V] | None = None,
        value_type: Any = None,
        expires: Duration = "30d",
        shared: bool = False,
        max_rows: int = MAX_ROWS,
    ) -> Table[V]:
        """A table. `default` makes a missing value, and a row is dropped `expires` after its last write.

        Values come back as `value_type`, or as the class of what `default` makes, or else as plain data.
        """
        return self._declare(Table(name, default, value_type, expires, shared, max_rows))

    def Lines(
        self, name: str, *, expires: Duration = "1d", shared: bool = False, max_rows: int = MAX_ROWS
    ) -> Lines:
        """Lines of context. Each is shown until it is deleted, or for `expires` after it was last set."""
        return self._declare(Lines(name, expires, shared, max_rows))

    def stat(
        self,
        /,
        name: str,
        *,
        type: str | Sequence[str],
        window: Duration,
        by: str | None = None,
        when: str | None = None,
        shared: bool = False,
        max_rows: int = MAX_ROWS,
        **measure: str | bool,
    ) -> None:
        """A statistic, as an entry of a YAML file gives it: `stat("spend", ..., sum="payload.usd")`."""
        _statistics.declare(self, name, type, window, by, when, shared, max_rows, measure)

    # These three declare our own memories. `_batches` says why they are private.

    def _channel(
        self, topic: str, record: type[Record], guests: dict[str, type[Record]] | None = None
    ) -> Channel:
        return Channel(topic, record, guests or {})

    def _table(
        self, topic: str, record: type[R], *, heartbeats: bool = False, live: str | None = None
    ) -> StoredTable[R]:
        return StoredTable(topic, record, heartbeats, live)

    def _agent(
        self, source: Channel, *tables: StoredTable[Any], sink: Channel | None = None
    ) -> Callable[[Start], None]:
        """Decorate the function that starts one partition of an agent, which alone writes to these tables."""

        def declare(start: Start) -> None:
            self._add(
                self._batch_agents, start.__name__, BatchAgent(start.__name__, source, tables, sink, start)
            )

        return declare

    def _declare(self, declared: D) -> D:
        self._add(self._declared, declared._name, declared)
        return declared

    @staticmethod
    def _add(known: dict[str, Any], name: str, new: object) -> None:
        if name in known:
            raise BadField("name", f"`{name}` is used twice")
        if len(known) >= MAX_DECLARED:
            raise BadField("name", f"an app has at most {MAX_DECLARED} agents, and as many tables")
        known[name] = new
