"""A Faust app with no producer, no recovery, no fetcher and no restart after an error."""

import time
from typing import Any, cast

import faust
from faust.app.base import BootStrategy
from faust.tables.manager import TableManager
from faust.types.tuples import TP, ConsumerMessage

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

    async def enqueue(self, topic: str, partition: int, offset: int, value: Any) -> None:
        """Give the topic's agent any object, as if Faust had fetched it. Waits while the queue is full."""
        place = TP(topic, partition)
        message = ConsumerMessage(*place, offset, time.time(), 0, None, None, value, None, 0, 0, place)
        message.generation_id = self.consumer_generation_id
        await self.topics.on_message(message)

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
