"""A Faust app with no producer, no recovery, no fetcher and no restart after an error."""

import asyncio
from collections.abc import AsyncIterable
from typing import Any, cast

import faust
from faust.app.base import BootStrategy
from faust.tables.manager import TableManager

from contextloop._engine import failure
from contextloop._engine.hooks.member import Member, Transport
from contextloop._engine.hooks.tables import FaustTable


class _Tables(TableManager):
    """Leaves Faust's recovery service unstarted: each `Assignment` restores its own stores."""

    async def on_start(self) -> None:
        await self._update_channels()

    async def on_rebalance(
        self, assigned: Any, revoked: Any, newly_assigned: Any, generation_id: int = 0
    ) -> None:
        cast(HookedApp, self.app).take_partitions()


class _Boot(BootStrategy):
    enable_kafka_producer = False


class HookedApp(faust.App):
    """`consumer_options` are the brokers and credentials, as `AIOKafkaConsumer` takes them."""

    BootStrategy = _Boot

    def __init__(self, name: str, consumer_options: dict[str, Any], **settings: Any) -> None:
        super().__init__(name, Table=FaustTable, TableManager=_Tables, **settings)
        transport = self.transport = Transport(self.conf.broker_consumer, self)
        transport.options = consumer_options
        self._is_fed = asyncio.Event()
        self.topics_outside_group: set[str] = set()
        """The changelogs that the group is not asked to share out."""

    def take_partitions(self) -> None:
        """Called once the group has assigned the partitions."""
        raise NotImplementedError

    def work_in_hand(self) -> str:
        """A note for the error that an agent has raised."""
        raise NotImplementedError

    @property
    def member(self) -> Member:
        return cast(Member, cast(Any, self.consumer)._thread)

    def assigned(self, topics: tuple[str, ...]) -> tuple[set[int], set[int]]:
        """The numbers of the active partitions of these topics, and those of the standbys."""
        actives = {place.partition for place in self.assignor.assigned_actives() if place.topic in topics}
        standbys = {place.partition for place in self.assignor.assigned_standbys() if place.topic in topics}
        return actives, standbys - actives

    def resume_queues(self) -> None:
        """Faust suspends its queues for a rebalance, and leaves it to its recovery to resume them."""
        self.flow_control.resume()

    def feed(self, stream: AsyncIterable[Any]) -> None:
        """Make this agent's stream the one that `enqueue` fills."""
        self._fed_channel = cast(Any, stream).channel
        self._is_fed.set()

    async def enqueue(self, value: Any) -> None:
        """Give the agent any object, with nothing to decode or acknowledge. Waits while the queue is full."""
        await self._is_fed.wait()
        await self._fed_channel.put(value)

    def on_rebalance_return(self) -> None:
        super().on_rebalance_return()
        self.on_rebalance_end()

    # Left alone, Faust restarts a failed agent on half-changed rows, and a crashed app lingers.

    async def _on_agent_error(self, agent: Any, exc: BaseException) -> None:
        exc.add_note(self.work_in_hand())
        failure.fail(exc)

    async def crash(self, reason: BaseException) -> None:
        failure.fail(reason)

    def _crash(self, reason: BaseException) -> None:
        failure.fail(reason)
