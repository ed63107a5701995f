"""An app on real workers, Kafka and RocksDB, read through a mirror, a gateway and the commands."""

import shutil
from pathlib import Path

import pytest

from contextloop import testing
from contextloop._memory.stats.app_records import AppRow
from contextloop._memory.stats.records import Stat
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.topics import ADDED_TOPICS, Topic
from tests.support.commands import run, run_json
from tests.support.fleet import connect, settle
from tests.support.gateway import Gateway
from tests.support.kafka import PATIENCE, delete_topics, fresh_namespace, wait_until
from tests.support.workers import Worker, records

pytestmark = pytest.mark.usefixtures("patient")

APP = str(Path(__file__).with_name("app.py"))


@pytest.fixture(scope="module")
def worker(brokers, tmp_path_factory):
    with (
        fresh_namespace(brokers, 3) as settings,
        Worker(settings, tmp_path_factory.mktemp("app") / "data", "all", "--app", APP) as worker,
    ):
        yield worker.wait_ready()


@pytest.fixture(scope="module")
def gateway(worker, tmp_path_factory):
    with Gateway(worker.settings, tmp_path_factory.mktemp("app") / "gateway").wait_fresh() as gateway:
        yield gateway


@pytest.fixture(scope="module")
def mirror(worker):
    with connect(worker.settings) as client:
        yield client


def sell(client, shop, *amounts, **envelope):
    """The orders fall on every partition, so most are regrouped."""
    for number, usd in enumerate(amounts):
        client.emit("sale", f"order/{shop}-{number}", {"shop": shop, "usd": usd}, **envelope)


def told(client, subject):
    return client.context(subject).text.splitlines()[1:]


@pytest.mark.parametrize("way", ["memory", "kafka", "gateway"])
def test_statistics_and_lines_reach_every_kind_of_client_and_forget_takes_them_back(way, request):
    if way == "gateway":
        client = request.getfixturevalue("gateway").connect()
    else:
        client = (
            testing.connect(app=APP)
            if way == "memory"
            else connect(request.getfixturevalue("worker").settings)
        )
    shop = f"shop/{way}"
    with client, client.watch(shop) as watch:
        sell(client, way, *[1] * 12, owner=f"ann/{way}")
        sell(client, way, 100, 100, owner=f"bob/{way}")
        client.emit("metric", f"pod/{way}", {"ms": 7}, about=[f"service/{way}"])
        settle(client)
        assert client.stats(shop) == {"spend": 212}
        assert sorted(told(client, shop)) == ["APP total: 12", "APP total: 200", "STAT spend 1h: 212"]
        assert client.stats(f"service/{way}") == {"ms.count": 1, "ms.p50": 7, "ms.p95": 7}
        assert watch.get(PATIENCE).subject == shop

        client.forget(f"ann/{way}")
        settle(client)  # A sale that overtook the forget would be erased with the row that it joined.
        assert sorted(told(client, shop)) == ["APP total: 200", "STAT spend 1h: 200"]
        sell(client, way, 5, owner=f"ann/{way}")
        settle(client)
        assert sorted(told(client, shop)) == ["APP total: 200", "APP total: 5", "STAT spend 1h: 205"]
        client.forget(shop)
        settle(client)
        assert (client.stats(shop), told(client, shop)) == ({}, [])


def test_the_route_reads_its_own_write_and_the_command_agrees(worker, gateway):
    event = {"type": "sale", "subject": "order/route", "payload": {"shop": "route", "usd": 2.5}}
    with gateway.http() as http:
        after = http.post("/v1/events", json=event).json()["after"]
        answer = http.get("/v1/stats/shop/route", params={"after": after}).json()
    assert (answer["subject"], answer["stats"]) == ("shop/route", {"spend": 2.5})
    assert run_json(worker.settings, "stats", "shop/route") == {"spend": 2.5}
    assert run(worker.settings, "stats", "shop/route").stdout.split() == [
        "statistic",
        "value",
        "spend",
        "2.5",
    ]


def test_sending_a_dead_letter_again_repeats_only_the_agent_that_failed(worker, mirror, tmp_path):
    mirror.emit("sale", "order/dead", {"shop": "dead", "usd": 3, "needs": str(tmp_path / "file")})
    settle(mirror)
    assert told(mirror, "shop/dead") == ["STAT spend 1h: 3"]
    (letter,) = run_json(worker.settings, "dead-letters")
    assert letter["reason"].startswith("agent add_up at app.py:") and "FileNotFoundError" in letter["reason"]

    (tmp_path / "file").touch()
    run(worker.settings, "dead-letters", "--resend")
    settle(mirror)
    assert told(mirror, "shop/dead") == ["APP total: 3", "STAT spend 1h: 3"]


def test_keys_past_the_cap_show_in_a_metric(worker, mirror):
    for number in range(10):
        mirror.emit("visit", f"page/{number}")
    settle(mirror)
    kept = sum(bool(mirror.stats(f"page/{number}")) for number in range(10))
    assert 1 <= kept <= 3
    assert worker.metric("app_skipped_total", reason="over_cap") == 10 - kept


def test_rows_outlive_a_crash_and_a_lost_disk_but_not_a_changed_definition(settings, tmp_path, monkeypatch):
    """It starts from a namespace as release 0.1.0 made it, which the worker completes."""
    delete_topics(TopicAdmin(settings), ADDED_TOPICS)
    with connect(settings) as client, Worker(settings, tmp_path / "data", "all", "--app", APP) as worker:
        sell(client, "a", 1, 2, 3)
        wait_until(lambda: told(client, "shop/a") == ["APP total: 6", "STAT spend 1h: 6"], "the first sums")

        worker.kill()
        shutil.rmtree(worker.data / settings.name("slow") / "v1")
        monkeypatch.setenv("WINDOW", "2h")
        worker.start().wait_ready()
        assert worker.metric("restored_records_total", loop="slow") > 0
        wait_until(lambda: client.stats("shop/a") == {}, "the old definition's numbers to go")
        sell(client, "a", 10)
        settle(client)
        assert told(client, "shop/a") == ["APP total: 16", "STAT spend 2h: 10"]

        client.forget("shop/a")
        settle(client)
    assert not records(settings, Topic.STATS, Stat)
    assert {row[0] for row in records(settings, Topic.APP_TABLES, AppRow)} == {"@"}
