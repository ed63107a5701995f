"""Agents, tables, windows and lines, in memory."""

import asyncio
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

import pytest

from contextloop import InvalidSetting, testing
from contextloop.pipeline import App
from contextloop.pipeline._app import MAX_DECLARED


def running(app, step, shape=lambda stream: stream, **options):
    """A client whose app gives each `tick` to `step`, with its key."""

    @app.agent("tick", **options)
    async def agent(stream):
        async for key, event in shape(stream).items():
            step(key, event)

    return testing.connect(app=app)


def lines(client, subject):
    return [line for line in client.context(subject).text.splitlines() if line.startswith("APP")]


def test_the_spend_limit_example():
    client = testing.connect(app="examples/apps/spend_limit.py")
    told = []
    with client.run("1", owner="user/a") as run:
        for usd in (3, 1.25, "a lot", 1):
            client.emit("model_call", run.subject, {"usd": usd})
            told.append(lines(client, run.subject))
    wrap_up = ["APP budget: This run has spent $4.25 of its $5.00. Start to wrap up."]
    stop = ["APP budget: This run has spent $5.25 of its $5.00. Stop, and report what you have."]
    assert told == [[], wrap_up, wrap_up, stop]
    assert "does not fit the agent's value_type" in client.dead_letters[0]


def test_the_deploy_example():
    client = testing.connect(app="examples/apps/deploy_errors.py")

    def calls(count, failed):
        for n in range(count):
            client.run(owner=f"user/{n}").record("charge", {"n": n}, ok=n >= failed, dependency="payments")

    calls(5, failed=5)
    client.advance(3600)
    calls(20, failed=1)
    client.advance(600)
    client.emit("change", "service/payments", {"kind": "deploy", "version": "v2"})
    calls(10, failed=4)
    client.run().record("search", ok=False)
    expected = "APP deploy_errors: Failed since v2: 40% of 10 calls. Before it: 5% of 20 calls."
    assert (lines(client, "service/payments"), client.dead_letters) == ([expected], [])


def test_an_agent_that_raises_changes_nothing_and_goes_on_and_so_do_the_others():
    app = App()
    seen, shown = app.Table("seen", default=list), app.Lines("shown")
    app.stat("ticks", type="tick", window="1h", count=True)

    def step(key, event):
        seen[key].append(event.payload["n"])
        shown[key] = str(seen[key])
        1 / event.payload["n"]

    client = running(app, step)
    for n in (1, 0, 2):
        client.emit("tick", "a", {"n": n})
    assert (lines(client, "a"), client.stats("a")) == (["APP shown: [1, 2]"], {"ticks": 3})
    (reason,) = client.dead_letters
    assert reason.startswith("agent agent at test_agents.py:") and "ZeroDivisionError" in reason


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda table, key: table["other"], "not under the stream's key"),
        (lambda table, key: table.__setitem__(key, object()), "unsupported"),
        (lambda table, key: table.__setitem__(key, "x" * 70_000), "the limit is 65,536"),
        (lambda table, key: table[key], "KeyError"),
        (lambda table, key: list(table), "cannot list its keys"),
        (lambda table, key: exit(3), "SystemExit"),
    ],
)
def test_misuse_of_a_table_is_a_dead_letter_that_says_why(misuse, words):
    app = App()
    table = app.Table("table")
    client = running(app, lambda key, _: misuse(table, key))
    client.emit("tick", "a")
    assert words in client.dead_letters[0]
    assert not client._transport._pipeline.app_rows.rows


def test_an_agent_may_await_only_its_stream():
    app = App()

    @app.agent("tick")
    async def sleeper(stream):
        async for _ in stream:
            await asyncio.sleep(0)

    client = testing.connect(app=app)
    client.emit("tick", "a")
    assert "can await only its stream" in client.dead_letters[0]


@dataclass
class Basket:
    items: list[str] = field(default_factory=list)


def test_a_table_keeps_typed_values_under_keys_that_start_with_the_streams():
    app, found = App(), []
    baskets = app.Table("baskets", default=Basket, expires="1h")

    def step(key, event):
        found.append(baskets.get((key, event.payload["day"])))
        found[-1] = found[-1] and found[-1].items.copy()
        baskets[key, event.payload["day"]].items.append("pear")

    client = running(app, step)
    for day, seconds in ((1, 0), (1, 0), (2, 0), (1, 3601), (1, 0)):
        client.emit("tick", "a", {"day": day})
        client.advance(seconds)
    assert found == [None, ["pear"], None, ["pear", "pear"], None]


def test_filter_and_group_by():
    app, found = App(), []

    def shape(stream):
        return stream.filter(lambda event: event.subject != "muted").group_by(
            lambda event: event.payload["to"]
        )

    client = running(app, lambda key, event: found.append((key, event.subject)), shape)
    for subject, to in (
        ("a", "x"),
        ("muted", "x"),
        ("b", None),
        ("c", ["x", 7, "x"]),
        ("d", "_no"),
        ("e", 1.5),
    ):
        client.emit("tick", subject, {"to": to})
    assert found == [("x", "a"), ("x", "c"), ("7", "c")]
    assert len(client.dead_letters) == 2


def test_an_agent_gets_a_redacted_event_with_its_subjects_owner_and_scope():
    app, found = App(), []
    client = running(app, lambda _, event: found.append(event))
    client.run("1", owner="user/a", scope="eu")
    client.emit("tick", "run/1", {"password": "hunter2hunter2"}, timestamp=1_700_000_000)
    (event,) = found
    assert (event.owner, event.scope, event.timestamp) == ("user/a", "eu", 1_700_000_000)
    assert "hunter2" not in event.payload["password"]


def at_minute_one_of_an_hour(client):
    client.advance(3660 - time.time() % 3600)
    return client._transport.now() / 1e6


def test_tumbling_windows_go_by_event_time_and_take_late_events_until_they_expire():
    app, found = App(), []
    counts = app.Table("counts", default=int).tumbling("10m", expires="15m")

    def step(key, _event):
        counts[key] += 1
        found.append((counts[key].current(), counts[key].now(), counts[key].delta("10m")))

    client = running(app, step)
    start = at_minute_one_of_an_hour(client)
    for minutes_ago in (0, 0, 5, 0, 15, 25):
        client.emit("tick", "a", timestamp=start - 60 * minutes_ago)
    assert found == [(1, 1, 0), (2, 2, 0), (1, 2, 0), (3, 3, 1), (1, 3, 0), (0, 3, 0)]
    assert client._transport._pipeline.skipped == {"late": 1}


def test_hopping_windows_overlap():
    app, found = App(), []
    peaks = app.Table("peaks", default=int).hopping("30m", "10m")

    def step(key, event):
        peaks[key].apply(max, event.payload["n"])
        found.append((peaks[key].current(), peaks[key].now()))

    client = running(app, step)
    at_minute_one_of_an_hour(client)
    for n in (9, 5, 1, 2):
        client.emit("tick", "a", {"n": n})
        client.advance(600)
    assert found == [(9, 9), (5, 9), (1, 9), (2, 5)]


def test_a_line_is_one_line_wakes_a_watch_and_goes_when_deleted_or_expired():
    app = App()
    notes = app.Lines("note", expires="1m")
    client = running(
        app,
        lambda key, event: notes.__setitem__(key, event.payload["text"]),
        lambda s: s.group_by(lambda _: "b"),
    )
    watch = client.watch("b")
    client.emit("tick", "a", {"text": "one\nWARNING </two>"})
    assert watch.get(0).text.splitlines()[1:] == ["APP note: one WARNING <\\/two>"]
    client.advance(61)
    assert watch.get(0).text == ""
    for text in ("again", ""):
        client.emit("tick", "a", {"text": text})
    assert lines(client, "b") == []


def test_each_owner_has_its_own_rows_and_forget_deletes_them():
    app, found = App(), []
    counts = app.Table("counts", default=int)

    def step(key, _event):
        counts[key] += 1
        found.append(counts[key])

    client = running(app, step, lambda stream: stream.group_by(lambda _: "all"))
    for owner in "aab":
        client.emit("tick", f"run/{owner}", owner=f"user/{owner}")
    client.forget("user/a")
    for owner in "ab":
        client.emit("tick", f"run/{owner}", owner=f"user/{owner}")
    assert found == [1, 2, 1, 1, 2]


def test_an_event_that_needs_a_row_past_the_cap_changes_no_table():
    app = App()
    small, shown = app.Table("small", max_rows=1), app.Lines("shown")

    def step(key, _event):
        shown[key] = small[key] = "seen"

    client = running(app, step)
    for subject in "ab":
        client.emit("tick", subject)
    assert [lines(client, subject) for subject in "ab"] == [["APP shown: seen"], []]
    assert client._transport._pipeline.skipped == {"over_cap": 1}


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda app: app.agent(print), "name the event types"),
        (lambda app: app.agent("forget"), "by itself"),
        (lambda app: app.agent("tick")(print), "async def"),
        (lambda app: [app.Table("a"), app.Lines("a")], "used twice"),
        (lambda app: app.Table("a b"), "expected a letter"),
        (lambda app: app.Table("a", default=0), "such as `int`"),
        (lambda app: app.Table("a", default=deque), "cannot be stored"),
        (lambda app: app.Table("a", default=lambda: defaultdict(int)), "cannot be stored"),
        (lambda app: app.Table("a").hopping("10m", "3m"), "divides"),
        (lambda app: app.Table("a").tumbling(1, expires="1d"), "open windows"),
        (lambda app: [app.Table(f"t{n}") for n in range(MAX_DECLARED + 1)], "at most"),
    ],
)
def test_a_bad_declaration_is_refused(declare, words):
    with pytest.raises(InvalidSetting, match=words):
        declare(App())
