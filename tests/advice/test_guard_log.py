"""The log of the guard's warnings and blocks."""

from contextlib import suppress

import pytest

from contextloop import Blocked, testing
from contextloop._client.impact_reads import read_guard_log
from contextloop._events.types import RULING, TOLD
from contextloop._memory import keys
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.impact import ledger


def refund(order):
    raise ValueError(f"no such order {order}")


def attempt(run, order="A7", times=2):
    for _ in range(times):
        with suppress(ValueError, Blocked):
            run.call(refund, order=order)


def log(client, subject=None, scope=None, owner=None, limit=50):
    return read_guard_log(client._transport, subject, scope, owner, limit)


def test_a_block_is_listed_once_with_its_rule_and_what_the_run_did_next(client):
    with client.run("1", guard="enforce", about=["shop/1"]) as run:
        attempt(run, times=4)
        (row,) = log(client)
        assert (row.subject, row.rule, row.enforced, row.count) == ("run/1", "repeat", True, 3)
        assert (row.tool, "A7" in row.arguments, "no such order" in row.reason) == ("refund", True, True)
        assert (row.next, row.run) == ("no call", "open")
        run.record("create_order", ok=True)
        assert [(row.next, row.instead) for row in log(client)] == [("other call worked", "create_order")]
        run.record("refund", {"order": "A7"}, ok=True)

    assert [(row.next, row.run) for row in log(client)] == [("same call worked", "ok")]
    assert log(client, "shop/1") == []
    assert "contextloop" not in client.context("run/1").text


def test_a_call_that_was_let_through_shows_how_it_went(client):
    run = client.run("1")
    attempt(run)
    client.advance(600)
    attempt(run, times=1)

    assert [(row.action, row.enforced, row.next) for row in log(client)] == [
        ("warn", False, "same call failed"),
        ("block", False, "same call failed"),
    ]


def test_nothing_is_listed_for_a_mere_check_or_with_the_guard_off(client):
    attempt(run := client.run(guard="off"))

    assert run.check("refund", {"order": "A7"}).rule == "repeat"
    assert log(client) == []


def test_the_newest_come_first_within_a_scope_and_a_limit(client):
    for number, scope in enumerate("abab"):
        attempt(client.run(number, scope=scope), f"A{number}")

    assert [row.subject for row in log(client, limit=3)] == ["run/3", "run/2", "run/1"]
    assert [row.subject for row in log(client, scope="a")] == ["run/2", "run/0"]


@pytest.mark.parametrize("options", [{"owner": "user/ann"}, {"about": ["account/ann"]}])
def test_an_owners_text_is_shown_only_to_her(options):
    client = testing.connect()
    client.emit("fact", "account/ann", {"name": "plan", "value": "pro"}, owner="user/ann")
    attempt(client.run("anns-run", **options), "anns-order")

    for reader, is_shown in ((None, False), ("user/bob", False), ("user/ann", True), ("*", True)):
        for subject in (None, "run/anns-run"):
            (row,) = log(client, subject, owner=reader)
            assert ("anns-" in repr(row), row.rule) == (is_shown, "repeat")


def test_a_run_of_nobodys_that_reads_her_subject_does_not_put_her_error_in_the_log(client):
    hers = client.run(owner="user/ann", about=["shop/1"])
    hers.record("refund", {"order": "A7"}, ok=False, error="no such order for 'ann@example.org'")
    attempt(client.run(reads=["shop/1"]), times=1)

    assert [(row.rule, "ann@" in repr(row)) for row in log(client)] == [("same subject", False)]


def test_a_run_of_two_owners_shows_its_text_to_neither(client):
    attempt(client.run("1", owner="user/ann"), "anns-order", times=1)
    attempt(client.run("1", owner="user/bob"), "anns-order", times=1)

    assert [log(client, owner=each)[0].reason is None for each in ("user/ann", "user/bob", "*")] == [1, 1, 0]


@pytest.mark.parametrize("forgotten", ["user/ann", "run/anns-run"])
def test_forget_takes_a_run_out_of_the_log_and_its_index(client, forgotten):
    attempt(client.run("anns-run", owner="user/ann"), "anns-order")
    attempt(client.run("other"), "B1")
    assert "anns-run" in repr(client._transport.playbooks_under(keys.IMPACT))

    client.forget(forgotten)

    assert [row.subject for row in log(client, owner="*")] == ["run/other"]
    assert "anns-" not in repr(client._transport.playbooks_under(keys.IMPACT))


def test_the_log_keeps_no_copy_of_a_fix_that_another_run_taught(client):
    with client.run("teacher") as teacher:
        attempt(teacher, times=1)
        teacher.record("reopen", {"desk": "north"}, ok=True)
        teacher.record("refund", {"order": "A7"}, ok=True)
    attempt(run := client.run("pupil"))

    assert "north" in run.check("refund", {"order": "A7"}).reason
    assert [("no such order" in row.reason, "north" in row.reason) for row in log(client)] == [(True, False)]


def test_a_secret_in_a_call_is_not_logged():
    client = testing.connect(redact=[r"PIN\d{200}"])
    attempt(client.run(), "PIN" + "7" * 200)

    (row,) = log(client)
    assert "PIN7" not in repr(row)


def test_the_log_is_bounded(client, monkeypatch):
    monkeypatch.setattr(ledger, "RULED_RUNS", 2)
    for number in range(3):
        attempt(client.run(number), f"A{number}")
    attempt(client.run("long"), times=CAPS["rulings"] + 5)

    assert [row.subject for row in log(client)] == ["run/long"] * CAPS["rulings"] + ["run/2"]


@pytest.mark.parametrize("payload", [None, "text", {"action": "warn"}, {"tokens": -5}, {"tokens": 10**30}])
def test_a_malformed_signal_of_ours_does_no_harm(payload):
    client = testing.connect(holdout=1)
    run = client.run()
    for kind in (RULING, TOLD):
        client.emit(kind, run.subject, payload)

    assert (log(client), client.context(run.subject).snapshot.run.arm.tokens) == ([], 0)
