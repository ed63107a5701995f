"""Acting: the guard, time-outs, retries, fallbacks and idempotency keys."""

import asyncio
import threading

import pytest

import contextloop
from contextloop import Call, Controller, InvalidSetting, Policy
from contextloop._controller.policy import pauses
from contextloop.testing import inject
from tests.support.deciders import Script, calls
from tests.support.kafka import PATIENCE

DOWN = ConnectionError("connection refused")


@pytest.fixture
def keys():
    return []


@pytest.fixture
def pay(keys):
    def pay(amount, idempotency_key):
        keys.append(idempotency_key)
        return amount

    return pay


def pay_by_cheque(amount):
    return f"cheque for {amount}"


def outcomes(client, tool, *decisions, run="1", **options):
    script = Script(*decisions)
    Controller(client, script, [tool], **options).run(run, reads=["doc/1"])
    return script.outcomes


def test_a_failure_is_an_outcome_and_its_repeat_is_blocked(client, pay):
    declined = inject(pay, ValueError("card declined"))
    failed, blocked = outcomes(client, declined, Call(pay, amount=5), Call(pay, amount=5))

    assert (failed.status, failed.error) == ("failed", "ValueError: card declined")
    assert blocked.status == "blocked"
    assert "card declined" in blocked.error
    assert calls(client, "run/1") == [("pay", "failed"), ("pay", "blocked")]


def test_with_the_guard_only_warning_the_repeat_is_made(client, pay):
    declined = inject(pay, ValueError("card declined"))
    assert outcomes(client, declined, Call(pay, amount=5), Call(pay, amount=5), guard="warn")[1].ok


def test_a_call_that_a_model_got_wrong_is_a_failure_that_says_why(client, pay):
    misnamed, mistyped = outcomes(client, pay, Call("pey", amount=5), Call(pay, sum=5, timeout=1, function=2))

    assert misnamed.error == "no tool is named 'pey'; the tools are pay"
    assert "unexpected keyword argument 'sum'" in mistyped.error


def test_passing_failures_are_retried_under_one_key(client, pay, keys):
    flaky = inject(pay, DOWN, RuntimeError("429 Too Many Requests"), TimeoutError(), after=True)
    first, second = outcomes(client, Policy(flaky, retries=3, backoff=0), *[Call(pay, amount=5)] * 2)

    assert first.ok
    assert second.ok
    assert [status for _, status in calls(client, "run/1")] == ["failed"] * 3 + ["ok"] * 2
    assert len(set(keys[:4])) == 1
    assert keys[4] != keys[0]


def test_a_retry_sits_out_a_stated_wait_that_the_guard_would_block(client, pay):
    throttled = inject(pay, RuntimeError("429 Too Many Requests. Retry-After: 0.2"))
    assert outcomes(client, Policy(throttled, retries=1, backoff=0), Call(pay, amount=5))[0].ok
    assert calls(client, "run/1") == [("pay", "failed"), ("pay", "ok")]


def test_a_refusal_is_not_retried(client, pay):
    outcomes(client, Policy(inject(pay, ValueError("card declined")), retries=3), Call(pay, amount=5))
    assert calls(client, "run/1") == [("pay", "failed")]


def test_retries_stop_once_the_decision_is_outdated(client):
    def pay():
        client.emit("fact", "doc/1", {"name": "order", "value": "cancelled"})
        raise DOWN

    outcomes(client, Policy(pay, retries=3, backoff=0, fallback=pay_by_cheque), Call(pay))
    assert calls(client, "run/1") == [("pay", "failed")]


def test_retries_stop_once_the_fleet_finds_the_tool_down(client, pay):
    for _ in range(4):
        client.run().record("pay", {}, ok=False, error=DOWN)

    outcomes(client, Policy(inject(pay, *[DOWN] * 50), retries=49, backoff=0), Call(pay, amount=5))
    assert 0 < calls(client, "run/1").count(("pay", "failed")) < 10


def test_pauses_double_up_to_a_minute_with_jitter():
    first, *rest = pauses(Policy(print, retries=8, backoff=1))
    assert first == 0
    assert all(top / 2 <= pause <= top for pause, top in zip(rest, [1, 2, 4, 8, 16, 32, 60, 60], strict=True))


def test_a_fallback_takes_over_after_the_retries(client, pay):
    policy = Policy(inject(pay, DOWN, DOWN), retries=1, backoff=0, fallback=pay_by_cheque)
    [outcome] = outcomes(client, policy, Call(pay, amount=5))

    assert (outcome.call, outcome.result) == (Call(pay_by_cheque, amount=5), "cheque for 5")
    assert calls(client, "run/1") == [("pay", "failed"), ("pay", "failed"), ("pay_by_cheque", "ok")]


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_a_time_out_is_unknown_and_has_no_fallback(client, kind):
    release = threading.Event()

    def plain(amount):
        release.wait(PATIENCE)

    async def awaited(amount):
        await asyncio.sleep(PATIENCE)

    hang = plain if kind == "plain" else awaited
    [outcome] = outcomes(client, Policy(hang, timeout=0.05, fallback=pay_by_cheque), Call(hang, amount=5))
    release.set()

    assert (outcome.status, outcome.error) == ("unknown", "TimeoutError: timed out after 0.05 seconds")


def test_a_time_out_stays_unknown_when_its_retry_fails_plainly(client, pay):
    policy = Policy(inject(pay, TimeoutError(), DOWN), retries=1, backoff=0, fallback=pay_by_cheque)
    assert outcomes(client, policy, Call(pay, amount=5))[0].status == "unknown"


def test_a_read_that_times_out_has_failed_and_falls_back(client):
    @contextloop.tool(read_only=True)
    def quote(amount): ...

    policy = Policy(inject(quote, TimeoutError()), fallback=pay_by_cheque)
    assert outcomes(client, policy, Call(quote, amount=5))[0].ok


def test_a_call_in_doubt_keeps_its_key_until_it_succeeds(client, pay, keys):
    lost = inject(pay, TimeoutError(), after=True)
    five, six = Call(pay, amount=5), Call(pay, amount=6, idempotency_key="made up")
    outcomes(client, lost, five, six, five, five)
    outcomes(client, pay, five, run="2")

    assert keys[0] == keys[2]
    assert len(set(keys)) == 4
    assert "made up" not in keys


@pytest.mark.parametrize("options", [{"timeout": 0}, {"retries": -1}, {"backoff": float("nan")}])
def test_a_wrong_policy_is_refused(options):
    with pytest.raises(InvalidSetting, match=next(iter(options))):
        Policy(print, **options)


def test_injected_faults_follow_their_script_for_async_functions_too():
    async def fetch():
        made.append(True)
        return "page"

    made = []
    faulty = inject(fetch, None, DOWN)
    assert asyncio.run(faulty()) == "page"
    with pytest.raises(ConnectionError):
        asyncio.run(faulty())
    assert asyncio.run(faulty()) == "page"
    assert len(made) == 2
