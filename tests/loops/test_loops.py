"""Both loops, as `contextloop worker all` runs them, fed by producers that know nothing of us."""

import json
import time
import uuid

import pytest

from contextloop._engine.dedup import ROUTE_HEADER, origin_header
from contextloop._events.json_form import parse_event
from contextloop._events.types import Event
from contextloop._memory import keys
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.room import CAPS
from contextloop._memory.semantic.records import Semantic
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.partitioner import partition_of
from contextloop._wire.records import DeadLetter
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE, fresh_namespace, produce, read_topic, wait_until
from tests.support.workers import Worker, end_offsets, heartbeats, produce_keyed, records, wait_folded

PARTITIONS = 3


@pytest.fixture(scope="module")
def settings(brokers):
    with fresh_namespace(brokers, PARTITIONS) as settings:
        yield settings


@pytest.fixture(scope="module", autouse=True)
def worker(settings, tmp_path_factory):
    with Worker(
        settings, tmp_path_factory.mktemp("{loops}") / "data", "all", "--redact", r"PIN-\d+"
    ) as worker:
        yield worker.wait_ready()


def event(kind, subject, payload=None, **envelope):
    return json.dumps({"type": kind, "subject": subject, "payload": payload or {}, **envelope}).encode()


def call(subject, tool, ok=True, error="no such order", **envelope):
    payload = {"tool": tool, "arguments": {"n": uuid.uuid4().hex}, "ok": ok, "error": None if ok else error}
    return event("tool_call", subject, payload, **envelope)


def snapshots(settings):
    wait_folded(settings, rounds=4)
    return records(settings, Topic.EPISODIC, Snapshot)


def learned(settings, topic, cls):
    wait_folded(settings)
    wait_folded(settings, Topic.OBSERVATIONS, topic, rounds=1)
    return records(settings, topic, cls)


def calls_of(settings, tool):
    return sum(
        bucket.calls
        for bucket in learned(settings, Topic.SEMANTIC, Semantic)[keys.tool_key(tool, None)].stats.hours
    )


def test_events_reach_their_subjects_once_from_any_partition(settings):
    about = [f"ticket/{number}" for number in range(6)]
    for partition in range(PARTITIONS):
        produce(settings, Topic.EVENTS, [call("run/any", "lookup", about=about)], partition=partition)
    found = snapshots(settings)
    assert [found[subject].events for subject in ("run/any", *about)] == [PARTITIONS] * 7
    assert calls_of(settings, "lookup") == PARTITIONS
    for message in read_topic(settings, Topic.EPISODIC):
        assert message.key().startswith(b"_") or message.partition() == partition_of(
            message.key(), PARTITIONS
        )


def test_a_forwarded_event_keeps_the_time_of_its_first_append(settings):
    away = (partition_of("doc/time", PARTITIONS) + 1) % PARTITIONS
    produce(settings, Topic.EVENTS, [event("ping", "doc/time")], key="first", partition=away)
    wait_folded(settings)
    stored = {message.key(): message for message in read_topic(settings, Topic.EVENTS)}
    with SchemaStore(settings) as schemas:
        copy = schemas.reader(Event).decode(stored[b"doc/time"].value())
    assert copy.timestamp // 1000 == stored[b"first"].timestamp()[1]


def test_the_version_is_the_offset_and_the_live_record_agrees(settings):
    with SchemaStore(settings) as schemas:
        value = schemas.writer(Event, Topic.EVENTS).encode(
            parse_event({"type": "ping", "subject": "doc/avro"})
        )
    produce_keyed(settings, [("doc/avro", value)])
    snapshot = snapshots(settings)["doc/avro"]
    assert snapshot.version == end_offsets(settings, Topic.EVENTS)[partition_of("doc/avro", PARTITIONS)] - 1
    assert wait_until(lambda: records(settings, Topic.LIVE, Snapshot).get("doc/avro")) == snapshot


def test_bridged_events_are_routed_and_their_repeats_dropped(settings):
    for offset in (0, 1, 0, 1, 2):
        headers = [origin_header("orders", 0, offset, 0)]
        value = event("ping", "doc/bridged", about=["ticket/a", "ticket/b", "ticket/c"])
        produce(settings, Topic.EVENTS, [value], partition=0, headers=headers)
    found = snapshots(settings)
    assert {found[subject].events for subject in ("doc/bridged", "ticket/a", "ticket/b", "ticket/c")} == {3}


def test_bad_records_become_dead_letters_and_the_loop_goes_on(settings):
    bad = {
        b"not json": "not JSON",
        None: "no value",
        event("ping", "_heartbeat/0"): "starts with `_`",
        event("ping", "nul\0byte"): "control",
        b"\xc3\x01unknown!body": "not in the schemas topic",
    }
    produce(settings, Topic.EVENTS, [*bad, event("ping", "doc/after")], partition=0)
    forged = event("ping", "doc/forged")
    produce(settings, Topic.EVENTS, [forged], key="other", headers={ROUTE_HEADER: "forward"})
    assert "doc/after" in snapshots(settings)
    reasons = {
        letter.value: letter.reason for letter in records(settings, Topic.DEAD_LETTERS, DeadLetter).values()
    }
    for value, reason in {**bad, forged: "forwarded copy"}.items():
        assert reason in reasons[value]


def test_a_bad_observation_is_a_dead_letter(settings):
    produce(settings, Topic.OBSERVATIONS, [b"nonsense"], key="tool/x")
    produce(settings, Topic.OBSERVATIONS, [b"nonsense"], key="_heartbeat/0")

    def count():
        letters = records(settings, Topic.DEAD_LETTERS, DeadLetter).values()
        return [letter.topic for letter in letters].count(settings.name(Topic.OBSERVATIONS))

    wait_folded(settings, Topic.OBSERVATIONS, Topic.SEMANTIC, rounds=1)
    wait_until(lambda: count() == 2, "the dead letters")


def test_secrets_from_a_plain_producer_are_redacted_before_they_are_forwarded_or_stored(settings):
    about = ["ticket/x", "ticket/y", "ticket/z"]
    produce(settings, Topic.EVENTS, [event("note", "run/secret", {"text": "it is PIN-1234"}, about=about)])
    assert "it is" in repr(snapshots(settings)["ticket/x"])
    messages = read_topic(settings, Topic.EPISODIC) + read_topic(settings, Topic.EVENTS)
    assert sum(b"PIN-1234" in (message.value() or b"") for message in messages) == 1


def test_forget_reaches_every_partition_and_cascades(settings):
    owned = [f"run/alice{number}" for number in range(6)]
    produce_keyed(settings, [(s, event("note", s, {"text": "private"}, owner="user/alice")) for s in owned])
    shared = [f"ticket/shared{number}" for number in range(6)]
    produce_keyed(settings, [(s, event("note", s, {"text": "public"})) for s in shared])
    produce_keyed(settings, [(owned[0], event("note", owned[0], {"text": "private"}, about=shared))])
    before = snapshots(settings)
    assert all("private" in repr(before[subject]) for subject in (owned[5], shared[5]))
    assert {before[subject].recent[-1].owner for subject in shared} == {"user/alice"}
    produce(settings, Topic.EVENTS, [event("forget", "user/alice")])
    found = snapshots(settings)
    assert all(found[subject].erased for subject in owned)
    assert "private" not in repr(found)
    assert all("public" in repr(found[subject]) for subject in shared)


def test_many_calls_make_few_observations_and_a_fix_makes_a_playbook(settings):
    calls = [call("run/hot", "refund", ok=False), *(call("run/hot", "refund") for _ in range(999))]
    produce_keyed(settings, [("run/hot", value) for value in calls])
    assert calls_of(settings, "refund") == 1000
    key = keys.tool_key("refund", None).encode()
    assert sum(message.key() == key for message in read_topic(settings, Topic.OBSERVATIONS)) < 100
    assert any(
        "refund" in playbook.summary for playbook in learned(settings, Topic.PROCEDURAL, Playbook).values()
    )


def test_a_tool_that_is_down_shows_in_the_metrics_until_it_is_back(settings, worker):
    failures = [call(f"run/down{number}", "pay", False, "503 Service Unavailable") for number in range(6)]
    produce(settings, Topic.EVENTS, failures)
    wait_until(lambda: worker.metric("tool_down", tool="pay") == 1)
    assert worker.metric("tools_down") == 1
    produce(settings, Topic.EVENTS, [call("run/down0", "pay")])
    wait_until(lambda: worker.metric("tools_down") == worker.metric("tool_down") == 0)


def test_what_a_cap_keeps_from_being_learned_shows_in_the_metrics(settings, worker):
    names = [f"job{number}" for number in range(CAPS["signal"].scope + 100)]
    rules = [event("playbook", f"rules/{n}", {"when": {"signal": n}, "advice": "wait"}) for n in names]
    produce_keyed(settings, [(f"rules/{name}", rule) for name, rule in zip(names, rules, strict=True)])
    kept = sum(key.startswith("signal/") for key in learned(settings, Topic.PROCEDURAL, Playbook))
    assert 0 < len(names) - kept == worker.metric("over_cap_total", kind="signal")
    assert worker.metric("over_cap_total") == len(names) - kept


def test_an_open_transaction_on_observations_holds_the_slow_heartbeat_back(settings):
    def caught_up(partition):
        return heartbeats(settings, Topic.PROCEDURAL)[partition].caught_up

    wait_until(lambda: len(heartbeats(settings, Topic.PROCEDURAL)) == PARTITIONS)
    crashed = clients.producer(settings, {"transactional.id": settings.name("crashed")})
    crashed.list_topics(settings.name(Topic.OBSERVATIONS), PATIENCE)
    crashed.init_transactions(PATIENCE)
    crashed.begin_transaction()
    crashed.produce(settings.name(Topic.OBSERVATIONS), b"", "key", 0)
    crashed.flush(PATIENCE)
    held = time.time() * 1e6
    wait_until(lambda: heartbeats(settings, Topic.PROCEDURAL)[0].time > held + 1e6 and caught_up(1) > held)
    assert caught_up(0) <= held
    crashed.abort_transaction(PATIENCE)
    wait_until(lambda: caught_up(0) > held)


def test_a_table_without_heartbeats_is_written_to_so_that_it_gets_compacted(settings):
    wait_folded(settings)
    assert sum(message.key() == b"_tick" for message in read_topic(settings, Topic.OWNERS)) >= PARTITIONS


def test_the_log_is_json_and_has_no_errors(worker):
    log = worker.log()
    assert "ready" in [entry["message"] for entry in log]
    assert {entry["level"] for entry in log} <= {"info", "warning"}


def test_the_groups_share_out_only_the_topics_of_the_first_release(settings):
    """A 0.1.0 worker that takes a newer one's place is handed its assignment, and crashes on any other."""
    admin = TopicAdmin(settings, PATIENCE).client

    def assigned():
        (described,) = admin.describe_consumer_groups([settings.name("slow")]).values()
        members = described.result().members
        return {place.topic for member in members for place in member.assignment.topic_partitions}

    first = (Topic.OBSERVATIONS, Topic.SLOW_PROGRESS, Topic.SEMANTIC, Topic.PROCEDURAL)
    assert wait_until(assigned, "the assignment") == set(map(settings.name, first))
