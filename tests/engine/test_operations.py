"""Probes, hand-overs and the worker's own exits."""

import asyncio
import fnmatch
import json
import logging
import os
import re
import resource
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions
from prometheus_client.metrics import MetricWrapperBase

from contextloop._engine import checkpoint, disk, health, metrics
from contextloop._engine.failure import Failure
from contextloop._engine.logs import JsonFormatter
from contextloop._engine.status import Status
from contextloop._errors import InvalidSetting
from contextloop._local.process import free_ports
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.admin_requests import persist
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE, wait_until
from tests.support.workers import end_offsets, heartbeats, latest, produce_keyed, wait_folded

ROUND = [(f"key{number}", b"+") for number in range(20)]


def test_probes_answer_during_recovery(settings, counter, tmp_path):
    worker = counter()
    produce_keyed(settings, ROUND)
    wait_folded(settings)
    worker.stop()

    worker = counter("empty", hold_recovery_until=str(tmp_path / "go"))
    wait_until(lambda: worker.metric("restore_remaining_records") > 0)
    assert worker.get("/healthz") == (200, '{"fast": "restoring"}')
    assert worker.get("/readyz")[0] == 503
    assert worker.get("/other")[0] == 404
    (tmp_path / "go").touch()
    worker.wait_ready()
    assert worker.metric("state", state="running") == worker.metric("recovery_seconds_count") == 1


def test_a_row_whose_expiry_fails_stays_whole_and_the_sweep_goes_on(settings, counter):
    worker, others = counter(sweep_period=1), [(f"expired {number}", b"+") for number in range(20)]
    produce_keyed(settings, [("expired and buggy", b"+"), *others])
    wait_folded(settings)
    wait_until(lambda: "could not be expired" in str(worker.log()), "the planted bug")
    produce_keyed(settings, [("expired and buggy", b"+")])
    wait_until(lambda: latest(settings, Topic.EPISODIC, int) == {"expired and buggy": 2}, "the sweep")


def test_an_idle_worker_beats_sweeps_reports_its_offsets_and_may_open_many_files(settings, counter):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        worker = counter(sweep_period=1)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    produce_keyed(settings, [*ROUND, ("expired", b"+")])
    wait_folded(settings)
    ends, now = end_offsets(settings, Topic.EVENTS), time.time() * 1e6
    wait_until(lambda: all(beat.caught_up > now for beat in heartbeats(settings, Topic.EPISODIC).values()))
    wait_until(lambda: latest(settings, Topic.EPISODIC, int).keys() == dict(ROUND).keys(), "the sweep")

    admin, group = TopicAdmin(settings, PATIENCE).client, ConsumerGroupTopicPartitions(settings.name("fast"))

    def group_offsets():
        (future,) = persist(lambda: admin.list_consumer_group_offsets([group])).values()
        return {place.partition: place.offset for place in future.result().topic_partitions}

    wait_until(lambda: group_offsets() == ends, "the group's offsets")
    wait_until(lambda: worker.metric("store_bytes") > 0 and worker.metric("lag_records") == 0, "the gauges")
    process = psutil.Process(worker.process.pid)
    listening = [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"]
    assert process.rlimit(resource.RLIMIT_NOFILE)[0] >= min(hard, 4096)


def test_a_standby_follows_and_takes_over_from_a_graceful_stop(settings, counter):
    # With this session, only leaving the group can hand the partitions over in time.
    one, two = (counter(name, standbys=1, session_timeout=300) for name in ("one", "two"))
    two.wait_ready()
    wait_until(lambda: all(worker.metric("partitions", role="standby") == 1 for worker in (one, two)))
    produce_keyed(settings, ROUND)
    wait_until(lambda: sum(worker.metric("restored_records_total") for worker in (one, two)) >= len(ROUND))
    one.stop()
    produce_keyed(settings, ROUND)
    wait_folded(settings)
    assert set(latest(settings, Topic.EPISODIC, int).values()) == {2}
    assert two.get("/readyz")[0] == 200


def test_a_restart_under_an_instance_id_moves_no_partition(settings, counter, tmp_path):
    def start(name):
        return counter(name, instance_id=name, session_timeout=300, unused_store_seconds=0)

    def stores():
        """Unlike `rglob`, `walk` passes over a directory that is removed under it."""
        folders = (name for _, names, _ in os.walk(tmp_path / "one") for name in names)
        return fnmatch.filter(folders, "*episodic-*.db")

    one = start("one").wait_ready()
    two = start("two").wait_ready()
    wait_until(lambda: one.metric("partitions", role="active") == 1)
    wait_until(lambda: len(stores()) == 1, "the unused store to go")
    rebalances = one.metric("rebalances_total")
    two.stop()
    start("two").wait_ready()
    produce_keyed(settings, ROUND)
    wait_folded(settings)
    assert one.metric("rebalances_total") == rebalances


def test_a_worker_with_lag_and_no_progress_exits(settings, counter):
    produce_keyed(settings, [("key", b"hang")])
    assert "made no progress for 3 s" in counter(stall_timeout=3).failure()


def test_a_worker_that_loses_kafka_as_it_starts_names_the_outage_and_no_bug(counter):
    (port,) = free_ports(1)
    words = counter("joining", join_at=port).failure()
    assert words.startswith("Kafka stopped answering") and str(port) in words
    words = counter("recovering", withhold_offsets_for=200).failure()
    assert words.startswith("Kafka stopped answering") and "offsets" in words


def test_a_checkpoint_has_a_deadline():
    async def never(_sent):
        await asyncio.Event().wait()

    writer, forwarder = SimpleNamespace(name="fast-0", timeout=0.01), SimpleNamespace(confirm=never)
    with pytest.raises(Failure, match="checkpoint of fast-0 took over"):
        asyncio.run(checkpoint.Checkpoint(writer, forwarder, None, [], []).run())


def test_closing_waits_for_a_fence_that_was_cancelled(settings):
    calls, release = [], threading.Event()

    def init_transactions(_timeout):
        calls.append("fencing")
        release.wait(PATIENCE)
        calls.append("fenced")

    async def revoke():
        writer = checkpoint.Writer(settings, "fast-0", 10)
        writer.producer = SimpleNamespace(
            init_transactions=init_transactions, close=lambda: calls.append("closed")
        )
        fencing = asyncio.create_task(writer.fence([]))
        await asyncio.to_thread(wait_until, lambda: calls)
        fencing.cancel()
        asyncio.get_running_loop().call_later(0.05, release.set)
        await writer.close()

    asyncio.run(revoke())
    assert calls == ["fencing", "fenced", "closed"]


def test_liveness_means_that_the_loop_turns_and_readiness_outlasts_a_rebalance():
    status = Status("test")
    assert health.is_live(status)
    status.turned_at -= health.LIVENESS_SECONDS
    assert not health.is_live(status)
    readiness = []
    for state in ("restoring", "running", "restoring", "stopping"):
        status.enter(metrics.State(state))
        readiness.append(status.is_ready)
    assert readiness == [False, True, True, False]


def test_a_data_directory_has_one_worker_and_a_copy_has_another_name(tmp_path):
    name = disk.claim(tmp_path / "new" / "parents")
    with pytest.raises(InvalidSetting, match="another worker is using"):
        disk.claim(tmp_path / "new" / "parents")
    (tmp_path / "lock").write_bytes((tmp_path / "new" / "parents" / "lock").read_bytes())
    assert disk.claim(tmp_path) != name


def test_logs_are_json_lines_without_secrets():
    secret = 'hunter2 "quoted"'
    settings = Settings(sasl_mechanism="PLAIN", sasl_username="me", sasl_password=secret)
    error = ValueError(secret)
    record = logging.LogRecord("x", logging.ERROR, "", 0, "login\n%s", (secret,), (ValueError, error, None))
    line = JsonFormatter(settings).format(record)
    assert "\n" not in line
    assert "hunter2" not in line
    assert json.loads(line)["message"] == "login\n***"


def test_every_metric_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    declared = {m._name for m in vars(metrics).values() if isinstance(m, MetricWrapperBase)}
    assert declared <= set(re.findall(r"`(contextloop_\w+?)(?:_total)?`", page))
