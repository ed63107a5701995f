"""A checkpoint: one transaction that makes a partition's work since the last one permanent."""

import asyncio
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message

from contextloop._engine.failure import Failure
from contextloop._engine.forwarder import Forwarder, Sent
from contextloop._engine.producers import prefetch_metadata
from contextloop._engine.table import Rows
from contextloop._wire import clients
from contextloop._wire.settings import Settings
from contextloop._wire.topics import MAX_RECORD_BYTES


class Output(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes
    partition: int


class Writer:
    """A partition's transactional producer, with a thread for the calls that block."""

    def __init__(self, settings: Settings, transactional_id: str, timeout: float) -> None:
        self.name = transactional_id
        self.timeout = timeout
        self.producer = clients.producer(
            settings,
            {
                "transactional.id": transactional_id,
                "transaction.timeout.ms": int(timeout * 1000),
                "socket.timeout.ms": int(timeout * 1000),
                "retry.backoff.ms": 10,
                "compression.type": "lz4",
                "message.max.bytes": MAX_RECORD_BYTES,
                "queue.buffering.max.messages": 0,
            },
        )
        self._thread = ThreadPoolExecutor(1, transactional_id)

    async def fence(self, topics: list[str]) -> None:
        """Shut out the partition's last owner, and end whatever transaction it left open."""

        def initialise() -> None:
            prefetch_metadata(self.producer, topics)
            self.producer.init_transactions(self.timeout)

        await self._call(initialise)

    async def commit(self) -> None:
        await self._call(functools.partial(self.producer.commit_transaction, self.timeout))

    async def close(self) -> None:
        """Waits its turn behind a cancelled `fence`, which could otherwise shut out the next owner."""
        await self._call(self.producer.close)
        self._thread.shutdown()

    async def _call(self, call: Callable[[], object]) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, call)
        except KafkaException as error:
            raise self.failure(error) from None

    def failure(self, error: KafkaException) -> Failure:
        return Failure(f"the transaction of {self.name} failed: {clients.describe(error)}")


@dataclass
class Change:
    """What a checkpoint writes to one table."""

    rows: Rows[Any]
    encoded: list[tuple[bytes, bytes | None]]
    heartbeat: Output | None
    position: int
    """The changelog's next offset, once these records are in it."""

    def outputs(self) -> list[Output]:
        topic, partition = self.rows.store.topic, self.rows.store.partition
        outputs = [Output(topic, value, key, partition) for key, value in self.encoded]
        return [*outputs, self.heartbeat] if self.heartbeat else outputs

    def on_delivery(self, error: KafkaError | None, message: Message) -> None:
        if not error and (offset := message.offset()) is not None and offset >= 0:
            self.position = offset + 1


@dataclass
class Checkpoint:
    """Its contents are collected between two batches, so they belong to exactly one source position."""

    writer: Writer
    forwarder: Forwarder
    forwards: Sent
    changes: list[Change]
    outputs: list[Output]

    async def run(self) -> None:
        """Take the four steps of the commit protocol. Folding goes on meanwhile."""
        try:
            async with asyncio.timeout(self.writer.timeout):
                # 1. Wait until Kafka has the forwarded copies. After a crash here, the next owner
                # forwards them again, and their receivers drop the repeats.
                await self.confirm_forwards()
                # 2. Send the changed rows, the position and the outputs in a transaction. After a crash
                # here, the next owner's fence aborts it, and that owner folds the same records again.
                await self.send()
                # 3. Commit. After a crash here, the store is behind its changelog until recovery.
                await self.commit()
        except TimeoutError:
            raise Failure(
                f"a checkpoint of {self.writer.name} took over {self.writer.timeout:g} s; check the brokers"
            ) from None
        # 4. Write the rows to RocksDB with their changelog position, which leaves recovery nothing to do.
        await self.store()

    async def confirm_forwards(self) -> None:
        await self.forwarder.confirm(self.forwards)

    async def send(self) -> None:
        producer = self.writer.producer
        try:
            producer.begin_transaction()
            for output in self.outputs:
                producer.produce(*output)
            for change in self.changes:
                outputs = change.outputs()
                for output in outputs[:-1]:
                    producer.produce(*output)
                if outputs:
                    producer.produce(*outputs[-1], on_delivery=change.on_delivery)
        except KafkaException as error:
            raise self.writer.failure(error) from None

    async def commit(self) -> None:
        await self.writer.commit()

    async def store(self) -> None:
        for change in self.changes:
            store = change.rows.store
            if change.encoded or not store.is_level_with(change.position):
                store.write(change.encoded, change.position, caught_up=time.time())
            change.rows.release()
