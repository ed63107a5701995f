"""What only the Kafka transport does, with the loops running."""

import asyncio
import os
import subprocess
import sys
import textwrap

import pytest

import contextloop
from contextloop import InvalidSetting, aio
from contextloop._client.kafka import feed
from contextloop._client.kafka.loader import Loader
from contextloop._client.kafka.transport import KafkaTransport
from contextloop._events.types import Event, Fact
from contextloop._wire.partitioner import partition_of
from contextloop._wire.topics import Topic
from tests.support.fleet import connect, facts, settle
from tests.support.kafka import PATIENCE, read_topic, wait_until

pytestmark = pytest.mark.usefixtures("patient")


def run_script(settings, script):
    environment = {**os.environ, **settings.environment()}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(script)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_connect_returns_with_the_mirror_loaded(loops):
    with connect(loops) as writer:
        for number in range(300):
            writer.emit("fact", f"loaded/{number}", {"name": "n", "value": number})
        settle(writer)
    with connect(loops) as late:
        assert [facts(late, f"loaded/{number}") for number in range(300)] == [
            {"n": str(n)} for n in range(300)
        ]


def test_a_wrong_namespace_names_the_missing_topics(brokers):
    with pytest.raises(InvalidSetting, match=r"no topic misspelt\.context\.episodic.*contextloop topics"):
        contextloop.connect(brokers, namespace="misspelt")


def test_a_secret_never_leaves_the_client(loops):
    with connect(loops, source="billing-agent") as client, client.run("secretive") as run:
        run.record("login", {"password": "hunter2hunter2"}, ok=True)
    sent = b"".join(m.value() for m in read_topic(loops, Topic.EVENTS) if m.key() == b"run/secretive")
    assert b"billing-agent" in sent
    assert b"login" in sent
    assert b"hunter2" not in sent


def test_subjects_limit_the_mirror_but_not_a_clients_open_runs(loops):
    with connect(loops, subjects=["kept/*"]) as client:
        for subject in ("kept/a", "dropped/a"):
            client.emit("fact", subject, {"name": "n", "value": 1})
        with client.run("filtered", about=["ticket/filtered"]) as run:
            run.record("ping", ok=False, error="no such host")
            settle(client)
            assert sorted(client._transport.subjects()) == ["kept/a", "run/filtered", "ticket/filtered"]
            assert "no such host" in run.context().text
        settle(client)
        assert client._transport.subjects() == ["kept/a"]
        assert client.context("dropped/a").snapshot is None


def test_a_write_is_acknowledged_with_its_position_and_can_be_waited_for(loops):
    rows, stored = {}, []
    transport = KafkaTransport(loops, rows=lambda: rows)
    try:
        transport.start(PATIENCE)
        transport.outbox.send(Event("fact", "doc/acked", Fact("n", "1"), id="a"), stored.append)
        transport.flush(PATIENCE)
        (position,) = stored
        assert position.partition == partition_of("doc/acked", 2)
        assert transport.mirror.wait(lambda: transport.mirror.includes("doc/acked", position), PATIENCE)
        assert transport.snapshot("doc/acked").version == position.offset
        assert isinstance(rows["doc/acked"], bytes)
    finally:
        transport.close()


def test_a_mirror_that_was_away_too_long_is_loaded_again(loops, caplog):
    with connect(loops) as client:
        client.emit("fact", "doc/survivor", {"name": "n", "value": 1})
        settle(client)
        rows = client._transport.mirror.snapshots.rows
        # A row whose tombstone has been compacted away looks like this.
        rows["doc/deleted"] = rows["doc/survivor"]

        def sleep_for_a_day():
            client._transport._consumer.bookmark.heard -= feed.REBUILD_SECONDS
            return "too far behind" in caplog.text

        wait_until(sleep_for_a_day, "a rebuild")
        wait_until(lambda: "doc/deleted" not in rows and client.context("doc/survivor").status == "fresh")
        assert facts(client, "doc/survivor") == {"n": "1"}


def test_the_loader_waits_for_room_and_then_for_the_context(loops, monkeypatch):
    monkeypatch.setattr("contextloop._client.kafka.loader.BUFFER_EVENTS", 100)
    left = []
    with Loader(loops, PATIENCE) as loader:
        for number in range(1000):
            loader.send(Event("fact", f"bulk/{number % 7}", Fact("n", str(number)), about=["bulk/all"]))
        loader.wait_until_processed(left.append)
    assert left[-1] == 0
    with connect(loops) as client:
        assert client.context("bulk/all").snapshot.events == 1000


def test_asyncio_connects_by_await_and_by_async_with(loops):
    async def main():
        client = await aio.connect(loops.brokers, namespace=loops.namespace)
        await client.emit("fact", "doc/awaited", {"name": "n", "value": 1})
        await client.close()
        async with aio.connect(loops.brokers, namespace=loops.namespace) as client:
            await asyncio.to_thread(settle, client._sync)
            return await client.context("doc/awaited")

    assert "n: 1" in asyncio.run(main()).text


def test_a_script_that_never_closes_its_client_loses_nothing(loops):
    run_script(loops, "import contextloop; contextloop.connect().emit('note', 'doc/unclosed')")
    assert [m.key() for m in read_topic(loops, Topic.EVENTS)].count(b"doc/unclosed") == 1


def test_a_client_works_on_both_sides_of_a_fork(loops):
    script = """
        import os, sys, threading, contextloop

        client = contextloop.connect(timeout=60)
        client.emit("fact", "doc/forked", {"name": "before", "value": 1})
        client._transport.wait_until_processed(60)
        stop = threading.Event()

        def chatter():
            while not stop.wait(0.001):
                client.emit("note", "doc/chatter")
                client.context("doc/chatter")

        threading.Thread(target=chatter, daemon=True).start()
        children = []
        for child in range(4):
            client.emit("note", "doc/forked")
            if pid := os.fork():
                children.append(pid)
                continue
            if child:
                assert threading.active_count() == 1
                assert "before" in client.context("doc/forked").text
                client.emit("note", "doc/forked")
                client.emit("fact", f"doc/child-{child}", {"name": "n", "value": child})
                client._transport.wait_until_processed(60)
                assert client.context(f"doc/child-{child}").snapshot.version >= 0
            sys.exit(0)
        print([os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children])
        stop.set()
        client._transport.wait_until_processed(60)
        print(client.context("doc/forked").snapshot.events)
    """
    assert run_script(loops, script).splitlines() == ["[0, 0, 0, 0]", "8"]
    assert [m.key() for m in read_topic(loops, Topic.EVENTS)].count(b"doc/forked") == 8
