"""The client never takes an agent down."""

import pytest

import contextloop
from contextloop import Unavailable
from contextloop._client.kafka.loader import Loader
from contextloop._events.types import Event, Signal
from contextloop._local.kafka import LocalKafka
from contextloop._local.process import free_ports
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from tests.support.fleet import connect, facts, settle, wait_fresh
from tests.support.kafka import PATIENCE, delete_topics, wait_until
from tests.support.workers import Worker


def test_with_kafka_away_emit_buffers_to_its_bound_reads_are_stale_and_all_recovers(tmp_path, caplog):
    with LocalKafka(tmp_path / "kafka") as kafka:
        settings = Settings(brokers=kafka.brokers)
        TopicAdmin(settings, PATIENCE).create(2)
        with Worker(settings, tmp_path / "worker", "all") as worker, connect(settings, buffer=20) as client:
            client.emit("fact", "doc/before", {"name": "n", "value": 1})
            settle(client)
            wait_fresh(client)

            kafka.kill()
            worker.kill()
            run = client.run("during", reads=["doc/before"], guard="enforce")
            run.record("lookup", {"id": 7}, ok=False, error="no such order")
            for number in range(18):
                client.emit("fact", "doc/during", {"name": "n", "value": number})
            with pytest.raises(
                Unavailable, match=f"buffer is full: 20 records wait for Kafka at {kafka.brokers}"
            ):
                client.emit("fact", "doc/during", {"name": "n", "value": "refused"})
            assert run.call(abs, -3) == 3
            assert "dropping the events of runs" in caplog.text
            with pytest.raises(Unavailable, match="20 records wait"):
                client.flush(0.1)

            newcomer = connect(settings, timeout=0)
            newcomer.emit("fact", "doc/newcomer", {"name": "n", "value": 2})
            assert newcomer.context("doc/before").status == "loading"
            wait_until(lambda: client.context("doc/before").status == "stale", "the context to be stale")
            context = run.context()
            assert context.age > 5
            assert "STALE" in context.text
            assert "n: 1" in context.text
            assert facts(client, "doc/during") == {"n": "17"}
            assert run.check("lookup", {"id": 7}).action == "block"

            kafka.start()
            clients.reach(settings, PATIENCE)
            worker.start()
            with pytest.raises(Unavailable, match="1 event was dropped by runs"):
                client.flush(PATIENCE)
            with newcomer:
                settle(client, newcomer)
                wait_fresh(client)
                assert newcomer.context("doc/during").snapshot.events == 18
                assert newcomer.context("run/during").snapshot.run.calls == 1
                assert facts(client, "doc/newcomer") == {"n": "2"}


def test_a_wrong_address_fails_and_says_what_was_tried():
    (port,) = free_ports(1)
    with pytest.raises(Unavailable, match=rf"could not reach Kafka at 127\.0\.0\.1:{port}.*refused"):
        contextloop.connect(f"127.0.0.1:{port}", timeout=3)


def test_closing_with_kafka_away_logs_what_is_lost(caplog, monkeypatch):
    monkeypatch.setattr("contextloop._client.client.CLOSE_SECONDS", 0.1)
    (port,) = free_ports(1)
    with contextloop.connect(f"127.0.0.1:{port}", timeout=0) as client, client.run("doomed") as run:
        assert run.call(abs, -1) == 1
    assert "giving up on unsent events: after 0.1 s, 3 records wait" in caplog.text


def test_with_no_worker_events_are_stored_and_own_writes_stay_bounded(settings, monkeypatch):
    monkeypatch.setattr("contextloop._client.own_writes.STORED", 100)
    with connect(settings) as client:
        for number in range(1000):
            client.emit("fact", f"doc/{number}", {"name": "n", "value": number})
        client.flush(PATIENCE)
        assert 0 < len(client._transport._own_writes.subjects()) <= 100
        assert facts(client, "doc/999") == {"n": "999"}
        assert (client.context("doc/999").status, client.context("doc/999").age) == ("stale", float("inf"))
        with pytest.raises(Unavailable, match="fast loop has not folded them"):
            client._transport.wait_until_folded("doc/999", 0.1)
    with (
        Loader(settings, 0.1) as loader,
        pytest.raises(Unavailable, match="Is `contextloop worker fast` running"),
    ):
        loader.send(Event("note", "doc/waiting", Signal()))
        loader.wait_until_processed()


def test_an_event_that_kafka_refuses_is_reported_once_and_leaves_the_context(settings):
    with connect(settings, kafka_properties={"message.max.bytes": 50_000}) as client:
        client.emit("fact", "doc/large", {"name": "small", "value": 1})
        client.emit("run_checkpoint", "doc/large", {"step": 1, "state": "word " * 20_000})
        with pytest.raises(Unavailable, match=r"1 event was not stored: .*too large"):
            client.flush(PATIENCE)
        client.flush(PATIENCE)
        assert facts(client, "doc/large") == {"small": "1"}
        assert client.context("doc/large").snapshot.checkpoint is None


def test_a_client_follows_topics_that_were_made_anew(settings, tmp_path):
    with connect(settings) as client:
        with Worker(settings, tmp_path / "old", "all"):
            for number in range(20):
                client.emit("fact", "doc/a", {"name": "old", "value": number})
            settle(client)
        admin = TopicAdmin(settings, PATIENCE)
        delete_topics(admin)
        admin.create(2)
        with Worker(settings, tmp_path / "new", "all"), connect(settings) as other:
            other.emit("fact", "doc/a", {"name": "new", "value": 1})
            wait_until(lambda: facts(client, "doc/a") == {"new": "1"}, "the mirror to be loaded again")
            client.emit("fact", "doc/b", {"name": "n", "value": 1})
            settle(client, other)
            assert facts(other, "doc/b") == {"n": "1"}
