"""The contract with Faust and aiokafka: what `_engine/hooks` assumes of them, and that no other code does."""

import ast
import asyncio
import inspect
import socket
from pathlib import Path

import pytest
import uvloop
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.conn import AIOKafkaConnection
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.admin import ApiVersionRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

import contextloop
from contextloop._engine.hooks import app, fetching, member, records, tables

PACKAGE = Path(contextloop.__file__).parent
PUBLIC_IMPORTS = {
    "aiokafka.AIOKafkaConsumer",
    "aiokafka.TopicPartition",
    "aiokafka.errors",
    "aiokafka.errors.KafkaError",
    "aiokafka.errors.KafkaTimeoutError",
    "aiokafka.abc.AbstractTokenProvider",
}
OVERRIDES = {
    app.HookedApp: ["on_rebalance_return", "_on_agent_error", "crash", "_crash"],
    app._Tables: ["on_start", "on_rebalance"],
    member.Member: [
        "_create_worker_consumer",
        "start",
        "subscribe",
        "call_thread",
        "on_partitions_revoked",
        "on_partitions_assigned",
    ],
    member.Consumer: ["verify_all_partitions_active", "_new_consumer_thread"],
    records.StoredBatches: ["next_batch"],
    records._Oversize: ["__iter__"],
    records._Lenient: ["_read_msg"],
    records.CommittedRecords: ["_consumer_record", "_contains_abort_marker"],
    tables._RocksDB: ["_open_for_partition"],
    tables.FaustTable: ["_new_store"],
}


def outside_hooks(directory):
    for path in directory.rglob("*.py"):
        if path.parent.name != "hooks":
            yield from ast.walk(ast.parse(path.read_text()))


def test_other_code_imports_only_public_names_of_the_two():
    imported = set()
    for node in outside_hooks(PACKAGE):
        if isinstance(node, ast.Import):
            imported.update(each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.update(f"{node.module}.{each.name}" for each in node.names)
    assert {
        name for name in imported if name.split(".")[0] in ("faust", "aiokafka", "mode")
    } == PUBLIC_IMPORTS


def test_the_rest_of_the_engine_uses_no_private_name_of_another_object():
    attributes = [node for node in outside_hooks(PACKAGE / "_engine") if isinstance(node, ast.Attribute)]
    private = {ast.unparse(each) for each in attributes if each.attr[0] == "_" and each.attr[1] != "_"}
    assert {name for name in private if name.rpartition(".")[0] not in ("self", "os")} == set()


@pytest.mark.parametrize("cls", OVERRIDES, ids=lambda cls: cls.__name__)
def test_each_override_still_replaces_a_method_that_is_called_in_the_same_way(cls):
    def shape(method):
        required = [
            each for each in inspect.signature(method).parameters.values() if each.default is each.empty
        ]
        return len(required), inspect.iscoroutinefunction(method)

    base = cls.__bases__[0]
    ours = [name for name, value in vars(cls).items() if getattr(value, "__module__", "") == cls.__module__]
    ours = [name for name in ours if inspect.isfunction(vars(cls)[name]) and name != "__init__"]
    assert [name for name in ours if hasattr(base, name)] == OVERRIDES[cls]
    for name in OVERRIDES[cls]:
        assert shape(getattr(cls, name)) == shape(getattr(base, name)), name


def test_a_real_app_takes_our_parts_and_has_what_we_call(tmp_path):
    async def build():
        loop = asyncio.get_running_loop()
        hooked = app.HookedApp("contract", {}, loop=loop, datadir=str(tmp_path), web_enabled=False)
        assert isinstance(hooked.member, member.Member)
        assert isinstance(hooked.Table("rows"), tables.FaustTable)
        assert isinstance(hooked.tables, app._Tables)
        assert hooked.producer not in hooked.boot_strategy.server()
        assert hooked.assigned(("events",)) == (set(), set())
        hooked.flow_control.suspend()
        hooked.resume_queues()
        assert hooked.flow_control.is_active()

    asyncio.run(build())


def test_a_real_consumer_has_what_we_read_and_set():
    async def build():
        consumer = AIOKafkaConsumer(group_id="contract")
        assert fetching.FetchClient(consumer).leader(TopicPartition("events", 0)) is None
        assert "events" in consumer._client._topics
        assert {"_fetcher", "_coordinator"} <= vars(consumer).keys()
        coordinator = GroupCoordinator(consumer._client, consumer._subscription, group_instance_id="one")
        assert coordinator._group_instance_id == "one"
        coordinator.check_errors()
        await coordinator.close()
        await consumer.stop()

    asyncio.run(build())


@pytest.mark.parametrize("lenient", [False, True])
def test_the_decoder_gives_bare_records_and_the_offset_after_them(lenient):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
    for offset in range(3):
        builder.append(offset, 7, b"key", b"value", [("name", b"text")])
    stored = records.StoredBatches(bytes(builder.build()), lenient=lenient)
    fetched = records.CommittedRecords(TopicPartition("events", 0), 1, stored, None)
    found = [(each.offset, each.timestamp, each.key, each.value, each.headers) for each in fetched.records]
    assert found == [(offset, 7, b"key", b"value", [("name", b"text")]) for offset in (1, 2)]
    assert fetched.next_fetch_offset == 3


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
