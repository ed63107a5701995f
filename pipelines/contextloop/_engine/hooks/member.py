"""Faust's aiokafka driver, reduced to membership of the group and run on the worker's own event loop.

Faust gives its consumer a thread. Every fetch would then cross threads twice and wait for the interpreter
lock each time, and a worker whose loop had hung would keep its partitions.
"""

from collections.abc import Callable, Iterable
from typing import Any, cast

from aiokafka import AIOKafkaConsumer
from aiokafka.conn import AIOKafkaConnection, CloseReason
from faust.transport.drivers import aiokafka as stock
from mode.utils.futures import maybe_async

_HEARTBEAT_MS = 500
# The next fetch waits until this much has been folded, and compressed it can be many thousands of records.
_FETCH_BYTES = 1 << 20
# aiokafka leaves the group when its own fetcher goes unused for this long. Ours is watched by `health`.
_NEVER_MS = 2**31 - 1

_send = AIOKafkaConnection.send


def _send_unless_closed(connection: Any, request: Any, expect_response: bool = True) -> Any:
    """uvloop raises `RuntimeError` for a write to a connection that was just reset, which aiokafka misses."""
    if connection._writer is not None and connection._writer.is_closing():
        connection.close(reason=CloseReason.CONNECTION_BROKEN)
    return _send(connection, request, expect_response)


AIOKafkaConnection.send = _send_unless_closed


class Member(stock.AIOKafkaConsumerThread):
    """A member of the loop's consumer group."""

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        conf = self.app.conf
        options = {"client_id": conf.id, "fetch_max_bytes": _FETCH_BYTES, **transport.options}
        return AIOKafkaConsumer(
            group_id=conf.id,
            group_instance_id=conf.consumer_group_instance_id,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            auto_offset_reset="none",
            session_timeout_ms=int(conf.broker_session_timeout * 1000),
            rebalance_timeout_ms=int(conf.broker_rebalance_timeout * 1000),
            request_timeout_ms=int(conf.broker_request_timeout * 1000),
            heartbeat_interval_ms=_HEARTBEAT_MS,
            max_poll_interval_ms=_NEVER_MS,
            **options,
        )

    @property
    def kafka(self) -> AIOKafkaConsumer:
        return self._ensure_consumer()

    async def start(self) -> None:
        await self.on_start()
        await self.kafka._fetcher.close()

    async def subscribe(self, topics: Iterable[str]) -> None:
        await super().subscribe(set(topics) - cast(Any, self.app).topics_outside_group)

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await maybe_async(fun(*args, **kwargs))

    async def on_partitions_revoked(self, revoked: Any) -> None:
        await self.consumer.on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: Any, generation_id: int = 0) -> None:
        await self.consumer.on_partitions_assigned(assigned, generation_id)

    def raise_group_error(self) -> None:
        """aiokafka holds such an error, and stops coordinating, until someone asks for it."""
        self.kafka._coordinator.check_errors()

    async def leave(self) -> None:
        """Hand the partitions over now, which aiokafka would not do for a static member."""
        coordinator = self.kafka._coordinator
        coordinator._group_instance_id = None
        await coordinator.close()


class Consumer(stock.Consumer):
    async def verify_all_partitions_active(self) -> None:
        """Faust's check reads the state of the fetcher that was closed."""

    def _new_consumer_thread(self) -> Member:
        return Member(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)


class Transport(stock.Transport):
    Consumer = Consumer

    options: dict[str, Any]
    """Keyword arguments of `AIOKafkaConsumer`: the brokers and the credentials."""
