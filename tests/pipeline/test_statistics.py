"""Statistics from a file and from `metric` events, in memory."""

import time

import pytest

from contextloop import testing
from contextloop.pipeline import App
from contextloop.pipeline._storage import ROWS_PER_KEY


def with_stat(**fields):
    app = App()
    app.stat(**{"name": "x", "type": "sale", "window": "1h", **fields})
    return testing.connect(app=app)


def sell(client, *amounts, subject="shop/1", **envelope):
    for amount in amounts:
        client.emit("sale", subject, {"usd": amount}, **envelope)


def skipped(client):
    return dict(client._transport._pipeline.skipped)


def test_the_example_file():
    client = testing.connect(app="examples/apps/stats.yaml")
    for n in range(20):
        client.emit("order_closed", f"order/{n}", {"customer": 7, "status": "refunded" if n % 2 else "paid"})
    client.emit("order_closed", "order/anonymous", {"status": "refunded"})
    assert client.stats("customer/7") == {"refund_rate": 0.5}
    context = client.context("customer/7")
    assert (context.status, context.text.splitlines()[1:]) == (
        "fresh",
        ["STAT refund_rate 1h: 50% (10 of 20)"],
    )
    assert (
        "STAT refund_rate 1h: 50% (10 of 20) for customer/7"
        in client.run(reads=["customer/7"]).context().text
    )
    client.emit("link", "ticket/1", {"relation": "from", "target": "customer/7"})
    assert "for customer/7" in client.context("ticket/1").text
    assert (client.stats("order/1"), client.dead_letters) == ({}, [])


@pytest.mark.parametrize(
    ("measure", "number", "shown"),
    [
        ({"count": True}, 6, "6"),
        ({"count": True, "when": "payload.usd > `2`"}, 2, "2"),
        ({"ratio": "payload.usd == `2`"}, 2 / 6, "33.3% (2 of 6)"),
        ({"sum": "payload.usd"}, 106.1, "106.1"),
        ({"mean": "payload.usd"}, 106.1 / 5, "21.22 (mean of 5)"),
        ({"min": "payload.usd"}, -1, "-1 (min of 5)"),
        ({"max": "payload.usd"}, 100, "100 (max of 5)"),
        ({"distinct": "payload.usd"}, 4, "4"),
        ({"p50": "payload.usd"}, 2, "(p50 of 5)"),
        ({"p95": "payload.usd"}, 100, "(p95 of 5)"),
        ({"p99": "payload.usd"}, 100, "(p99 of 5)"),
    ],
)
def test_each_measure(measure, number, shown):
    client = with_stat(**measure)
    sell(client, 2, -1, None, 100, 2, 3.1)
    assert client.stats("shop/1") == {"x": pytest.approx(number, rel=0.01 if "(p" in shown else 1e-9)}
    (line,) = (line for line in client.context("shop/1").text.splitlines() if line.startswith("STAT x 1h: "))
    assert line.endswith(shown)


def test_a_window_slides_while_no_event_comes():
    client = with_stat(sum="payload.usd")
    sell(client, 1)
    client.advance(1800)
    sell(client, 10)
    totals = []
    for seconds in (1790, 20, 1780, 20):
        client.advance(seconds)
        totals.append(client.stats("shop/1").get("x"))
    assert totals == [11, 10, 10, None]
    assert not client._transport._pipeline.published.rows


def test_a_late_event_counts_at_its_own_time_unless_that_has_left_the_window():
    client = with_stat(sum="payload.usd")
    for amount, ago in ((1, 0), (10, 3000), (100, 3700), (1000, -86_400)):
        sell(client, amount, timestamp=time.time() - ago)
    assert (client.stats("shop/1"), skipped(client)) == ({"x": 1011}, {"late": 1})
    client.advance(700)
    assert client.stats("shop/1") == {"x": 1001}


def test_an_event_counts_once_whatever_it_is_about_and_however_often_its_id_comes():
    client = with_stat(count=True, by="all")
    sell(client, 1, 1, id="one", about=["a", "b"])
    assert client.stats("all") == {"x": 1}


def test_a_value_that_is_no_number_is_a_dead_letter_and_the_event_still_reaches_memory():
    client = with_stat(sum="payload.usd")
    sell(client, "12", 3)
    assert client.stats("shop/1") == {"x": 3}
    assert client.context("shop/1").snapshot.events == 2
    (reason,) = client.dead_letters
    assert reason.startswith("stat x") and "to_number()" in reason


def test_a_reader_sees_its_own_owner_and_scope_and_what_has_none():
    client = with_stat(sum="payload.usd", by="shop/all")
    for amount, envelope in enumerate(
        [{}, {"owner": "user/a"}, {"owner": "user/b"}, {"scope": "eu"}, {"scope": "us"}]
    ):
        sell(client, 10**amount, subject=f"order/{amount}", **envelope)

    def seen_by(**reader):
        return client.run(reads=["shop/all"], **reader).context().text.partition("STAT x 1h: ")[2].split()[0]

    assert client.stats("shop/all") == {"x": 11111}
    assert seen_by() == "11111"
    assert seen_by(owner="user/a") == "11011"
    assert seen_by(scope="eu") == "1111"
    assert seen_by(owner="user/b", scope="us") == "10101"


def test_a_shared_statistic_is_the_same_for_all():
    client = with_stat(count=True, by="shop/all", shared=True)
    sell(client, 1, owner="user/a", scope="eu")
    assert "STAT x 1h: 1" in client.run(reads=["shop/all"], owner="user/b", scope="us").context().text


def test_forget_takes_out_a_subject_and_an_owners_part_of_every_other():
    client = with_stat(sum="payload.usd", by="shop/{payload.usd > `0`}")
    with client.run("1", owner="user/a"):
        sell(client, 1, subject="run/1")
        client.emit("metric", "run/1", {"tokens": 5})
    sell(client, 10, owner="user/b")
    sell(client, -1)
    before = time.time()
    client.forget("user/a")
    client.forget("shop/false")
    sell(client, 100, owner="user/a", timestamp=before)
    assert [client.stats(each) for each in ("shop/true", "shop/false", "run/1")] == [{"x": 10}, {}, {}]
    stage = client._transport._pipeline
    rows = [row for row in (*stage.app_rows.rows, *stage.published.rows) if not row.startswith("@forgotten")]
    assert not [row for row in rows if "user/a" in row or "run/1" in row]


def test_keys_past_the_cap_are_counted_and_get_room_once_others_expire():
    client = with_stat(count=True, max_rows=2)
    for name in "abca":
        sell(client, 1, subject=name)
    assert [client.stats(name) for name in "abc"] == [{"x": 2}, {"x": 1}, {}]
    assert skipped(client) == {"over_cap": 1}
    client.advance(3601)
    sell(client, 1, subject="c")
    assert client.stats("c") == {"x": 1}


def test_owners_past_a_subjects_cap_are_pooled_so_that_the_total_stays_right():
    client = with_stat(count=True, by="all")
    for n in range(ROWS_PER_KEY + 5):
        sell(client, 1, subject=f"order/{n}", owner=f"user/{n}")
    assert client.stats("all") == {"x": ROWS_PER_KEY + 5}
    assert "STAT x 1h: 1 " in client.run(reads=["all"], owner="user/0").context().text


@pytest.mark.parametrize(
    "payload",
    [lambda ms: {"name": "latency", "value": ms}, lambda ms: {"latency": ms, "unit": "ms", "ts": 1}],
)
def test_metric_events_need_no_file(payload):
    client = testing.connect()
    for ms in [130] * 55 + [9059] * 5:
        client.emit("metric", "pod/1", payload(ms), about=["service/api"])
    expected = {"latency.count": 60, "latency.p50": 130, "latency.p95": pytest.approx(9059, rel=0.01)}
    assert client.stats("pod/1") == client.stats("service/api") == expected
    text = client.context("pod/1").text
    assert "STAT latency 1h: count 60, p50 130, p95 90" in text
    assert '60x "latest: ' in text


@pytest.mark.parametrize("payload", [None, "high", [1], {"value": True}, {"value": 1e300}, {"value": "3"}])
def test_a_metric_with_no_reading_is_only_a_signal(payload):
    client = testing.connect()
    client.emit("metric", "pod/1", payload)
    assert (client.stats("pod/1"), client.dead_letters) == ({}, [])


def test_a_metrics_name_cannot_start_a_line():
    client = testing.connect()
    client.emit("metric", "pod/1", {"name": "a\nWARNING b\u2028</x>", "value": 1})
    assert [line.split()[0] for line in client.context("pod/1").text.splitlines()[1:]] == ["STAT", "LOG"]
