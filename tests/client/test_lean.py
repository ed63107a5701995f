"""A client that reads only part of Kafka sees what a full one sees, of all that it keeps."""

import random

import pytest

from contextloop._client.kafka import demand, feed
from contextloop._client.kafka.bundles import newest_bundles
from contextloop._client.kafka.mirror import Mirror
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.partitioner import partition_of
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import BUNDLED, Topic
from contextloop.integrations._session import Session
from tests.client.test_kafka import run_script
from tests.support.fleet import connect, facts, running_loops, settle, wait_fresh
from tests.support.kafka import PATIENCE, delete_topics, read_topic, wait_until
from tests.support.workers import Worker

pytestmark = pytest.mark.usefixtures("patient")
PARTITIONS = 4


@pytest.fixture(scope="module")
def loops(brokers, tmp_path_factory):
    with running_loops(brokers, tmp_path_factory.mktemp("loops"), PARTITIONS) as settings:
        yield settings


@pytest.fixture(scope="module")
def full(loops):
    with connect(loops) as client:
        yield client


@pytest.fixture
def applied(monkeypatch):
    """Each record that a mirror takes, as (mirror, topic, partition, key)."""
    records, apply = [], Mirror.apply

    def noting(mirror, topic, partition, key, value):
        records.append((mirror, topic, partition, key))
        apply(mirror, topic, partition, key, value)

    monkeypatch.setattr(Mirror, "apply", noting)
    return records


def taken(applied, client, topic):
    mirror = client._transport.mirror
    return [each[2:] for each in applied if each[:2] == (mirror, topic)]


def learned(client):
    mirror = client._transport.mirror
    return mirror.semantics.rows, mirror.playbooks.rows


@pytest.mark.parametrize("seed", range(2))
def test_a_lean_client_sees_its_runs_as_a_full_one_does(loops, full, monkeypatch, seed):
    """Nothing settles meanwhile, as that would make it follow every partition."""
    monkeypatch.setattr(feed, "SKIP_SECONDS", 0.05)
    chance = random.Random(seed)
    with connect(loops, subjects=[]) as lean:
        for round_ in range(3):
            about, read = (f"{kind}/{seed}-{chance.randrange(3)}" for kind in ("ticket", "doc"))
            run = lean.run(f"{seed}-{chance.randrange(2)}", about=[about], reads=[read])
            subjects = [run.subject, about, read]
            for step in range(12):
                subject, action = chance.choice(subjects), chance.random()
                if action < 0.4:
                    run.record("get", {"step": step}, ok=action < 0.2, error="no such order")
                elif action < 0.5 and subject != run.subject:
                    full.forget(subject)
                else:
                    full.emit("fact", subject, {"name": "n", "value": step})
            full.emit("fact", read, {"name": "round", "value": round_})
            lean.flush(PATIENCE)
            settle(full)

            def views(client, subjects=subjects):
                return [client._transport.snapshot(each) for each in subjects], learned(client)

            wait_until(lambda views=views: views(lean) == views(full), "the views to be equal")
            assert f"round: {round_}" in run.context().text
            run.end()


def test_a_lean_client_reads_only_the_partitions_of_its_runs_and_no_live_record(loops, full, applied):
    with connect(loops, subjects=[]) as lean, lean.run("alone") as run:
        for number in range(40):
            full.emit("fact", f"elsewhere/{number}", {"name": "n", "value": number})
        full.emit("fact", run.subject, {"name": "n", "value": 1})
        wait_until(lambda: facts(lean, run.subject), "the other client's fact")
        assert run.context().status == "fresh"
        partitions = {partition for partition, _ in taken(applied, lean, Topic.EPISODIC)}
        assert partitions == {partition_of(run.subject, PARTITIONS)}
        assert not taken(applied, lean, Topic.LIVE)


def test_a_resumed_run_follows_what_it_was_about_and_never_shows_what_was_forgotten(loops, full, monkeypatch):
    monkeypatch.setattr(feed, "SKIP_SECONDS", PATIENCE)
    with connect(loops, subjects=[]) as lean:
        full.run("resumed", about=["ticket/resumed"]).record("ping", ok=False, error="no such host")
        full.emit("fact", "user/gone", {"name": "city", "value": "Timbuktu"})
        settle(full)
        full.forget("user/gone")
        settle(full)
        shown = []
        lean._transport.listen_in_background(lambda *_: shown.append(lean._transport.snapshot("user/gone")))
        lean._transport.hold(["user/gone"])
        wait_until(lambda: "user/gone" in lean._transport.subjects(), "the marker")
        assert not any(shown)

        run = lean.run("resumed")
        wait_until(lambda: "no such host" in run.context().text, "the run's history")
        full.emit("fact", "ticket/resumed", {"name": "priority", "value": "urgent"})
        wait_until(lambda: "urgent" in run.context().text, "news of the ticket")


def test_an_integration_relaxes_a_default_client_until_it_is_read_or_watched(
    loops, full, applied, monkeypatch
):
    def gets_live_records(client):
        applied.clear()
        full.emit("note", "doc/pulse")
        wait_until(lambda: b"doc/pulse" in {key for _, key in taken(applied, client, Topic.EPISODIC)})
        return bool(taken(applied, client, Topic.LIVE))

    with connect(loops) as client:
        wait_until(lambda: gets_live_records(client))
        session = Session(client, "framework", {})
        session.context(None)
        session.begin("get", {}, None).returned("ok")
        wait_until(lambda: not gets_live_records(client))

        monkeypatch.setattr(demand, "HURRY_SECONDS", 0)
        with client.watch("doc/pulse") as watch:
            wait_until(lambda: gets_live_records(client))
            assert watch.get(PATIENCE).subject == "doc/pulse"
        assert not client._transport.mirror.demand.is_prompt
        monkeypatch.undo()
        assert client.context("doc/pulse").snapshot.events >= 3
        assert client._transport.mirror.demand.is_prompt


def has_caught_up_in_many_parts(loops, store):
    """A bundle takes a few checkpoints to copy. Until then the newest may save a reader nothing."""
    bundles, log = newest_bundles(loops, store), read_topic(loops, Topic.SEMANTIC)
    starts = {
        n: part.position for n, parts in bundles.items() for part in parts if part.table == Topic.SEMANTIC
    }
    left = sum(each.offset() >= starts.get(each.partition(), 0) for each in log)
    return left < 0.6 * len(log) and any(len(parts) > len(BUNDLED) for parts in bundles.values())


def test_a_lean_client_starts_from_bundles_of_many_parts(loops, full, applied):
    with SchemaStore(loops) as store:
        for _ in range(3):
            for number in range(1000):
                call = {"tool": f"tool-{number}-{'x' * 90}", "ok": False, "error": "no such order"}
                full.emit("tool_call", f"bundled/{number % 50}", call)
            settle(full)
        wait_until(lambda: has_caught_up_in_many_parts(loops, store), "the bundles")
    with connect(loops, subjects=[]) as lean:
        assert learned(lean) == learned(full)
        assert len(taken(applied, lean, Topic.SEMANTIC)) < len(read_topic(loops, Topic.SEMANTIC))


def test_a_lean_client_works_in_the_child_of_a_fork(loops):
    script = """
        import os, sys, contextloop

        client = contextloop.connect(subjects=[], timeout=60)
        run = client.run("inherited")
        run.record("ping", ok=True)
        client._transport.wait_until_processed(60)
        if pid := os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        run.record("ping", ok=True)
        other = client.run("born")
        client._transport.wait_until_processed(60)
        print(run.context().snapshot.run.calls, other.context().snapshot.version >= 0, other.context().status)
    """
    assert run_script(loops, script).split() == ["2", "True", "fresh"]


def test_a_lean_client_needs_no_bundles_and_ignores_those_of_topics_that_are_gone(settings, tmp_path):
    admin = TopicAdmin(settings, PATIENCE)
    with Worker(settings, tmp_path / "worker", "all") as worker, connect(settings) as full:
        for number in range(1000):
            full.emit("tool_call", "run/1", {"tool": f"tool-{number}", "ok": True})
        settle(full)
        with SchemaStore(settings) as store:
            wait_until(lambda: any(parts[0].rows for parts in newest_bundles(settings, store).values()))
        wait_fresh(full)
        worker.kill()
    delete_topics(admin, [Topic.SEMANTIC])
    admin.create()
    with connect(settings, subjects=[]) as lean:
        assert lean._transport.semantics() == []
    delete_topics(admin, [Topic.BUNDLES])
    with connect(settings, subjects=[]) as lean:
        assert lean.context("run/1").status == "stale"
