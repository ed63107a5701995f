import asyncio
import socket

import pytest
import uvloop
from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.admin import ApiVersionRequest

import contextloop._engine.driver  # noqa: F401


def test_a_request_on_a_connection_that_was_just_reset_can_be_retried():
    async def send_after_reset(end):
        connection = AIOKafkaConnection("broker", 9092)
        connection._reader, connection._writer = await asyncio.open_connection(sock=end)
        # The transport has gone, and the task that reads has not noticed yet.
        connection._read_task = asyncio.get_running_loop().create_future()
        connection._writer.transport.abort()
        await asyncio.sleep(0)
        with pytest.raises(KafkaConnectionError) as error:
            await connection.send(ApiVersionRequest())
        assert error.value.retriable

    ours, theirs = socket.socketpair()
    with theirs:
        uvloop.run(send_after_reset(ours))
