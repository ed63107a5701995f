"""What every integration promises, in each framework's real loop."""

import contextlib
import functools

import pytest

import contextloop
from contextloop import aio
from contextloop.integrations._session import PREAMBLE
from tests.integrations import frameworks
from tests.support.deciders import calls

DRIVERS = {
    "langchain": functools.partial(frameworks.drive_langchain, mode="sync"),
    "langchain-async": functools.partial(frameworks.drive_langchain, mode="async"),
    "openai": functools.partial(frameworks.drive_openai, mode="async"),
    "openai-sync": functools.partial(frameworks.drive_openai, mode="sync"),
    "openai-stream": functools.partial(frameworks.drive_openai, mode="stream"),
    "pydantic": functools.partial(frameworks.drive_pydantic, mode="async"),
}
REFUND = ("refund", {"order": 7})


@pytest.fixture(params=DRIVERS)
def drive(request, client):
    return functools.partial(DRIVERS[request.param], client, id="1")


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def refund(refunds):
    def refund(order: int) -> str:
        """Refund an order."""
        refunds.append(order)
        return "Error: the order is already refunded"

    return refund


def test_the_newest_context_ends_each_request_once_and_stays_out_of_the_history(client, drive):
    def raise_price() -> str:
        """Raise the price."""
        client.emit("fact", "doc/pricing", {"name": "price", "value": 49})
        return "raised"

    client.emit("fact", "doc/pricing", {"name": "price", "value": 39})
    requests, history = drive([raise_price], [("raise_price", {})] * 2, reads=["doc/pricing"], intent="sell")

    assert [sum(PREAMBLE in part for part in request) for request in requests] == [1, 1, 1]
    assert requests[0][-1].endswith("price: 39")
    assert "NEW FACT doc/pricing price: 49 (was 39)" in requests[1][-1]
    assert PREAMBLE not in history
    assert calls(client, "run/1") == [("raise_price", "ok")] * 2
    snapshot = client.context("run/1").snapshot
    assert (snapshot.run.intent, snapshot.run.ok) == ("sell", True)
    assert snapshot.actions[0].receipt == client._transport.receipts("run/1")[0].id


def test_with_nothing_known_the_request_is_left_alone(drive):
    assert drive([], []).requests == [["go"]]


def test_an_enforced_guard_keeps_a_repeat_from_the_tool_and_tells_the_model_why(
    client, drive, refund, refunds
):
    requests, _ = drive([refund], [REFUND, REFUND], guard="enforce")

    assert refunds == [7]
    assert requests[2][-2].startswith("Blocked, and not run:")
    assert "already refunded" in requests[2][-2]
    assert calls(client, "run/1") == [("refund", "failed"), ("refund", "blocked")]


def test_by_default_a_repeat_is_made_and_warned_of(drive, refund, refunds):
    requests, _ = drive([refund], [REFUND, REFUND])

    assert refunds == [7, 7]
    assert "WARNING this refund call failed" in requests[2][-1]


def test_what_a_tool_raises_is_recorded_with_its_marks(client, drive):
    @contextloop.tool(dependency="bank")
    def refund(order: int) -> str:
        """Refund an order."""
        raise ConnectionError("connection refused")

    with contextlib.suppress(ConnectionError):
        drive([refund], [REFUND])

    [failure] = client.context("run/1").snapshot.failures
    assert (failure.error, failure.error_kind) == ("ConnectionError: connection refused", "unavailable")
    assert "tool/dependency/bank" in [record.key for record in client._transport.semantics()]


def test_a_tool_is_blocked_while_its_dependency_is_down(client, drive, refund, refunds):
    for _ in range(10):
        client.run().record("balance", ok=False, error="connection refused", dependency="bank")

    drive([contextloop.tool(dependency="bank")(refund)], [REFUND], guard="enforce")

    assert (refunds, calls(client, "run/1")) == ([], [("refund", "blocked")])


def test_an_answer_after_a_failed_call_does_not_count_as_ending_well(client, drive, refund):
    drive([refund], [REFUND])

    run = client.context("run/1").snapshot.run
    assert (run.ended is not None, run.ok) == (True, None)


def test_one_agents_failure_reaches_an_agent_of_another_framework(client, refund):
    DRIVERS["langchain"](client, [refund], [REFUND], about=["ticket/1"])
    requests, _ = DRIVERS["pydantic"](aio.Client(client), [refund], [], about=["ticket/1"])
    assert "FAILED" in requests[0][-1]
    assert "already refunded" in requests[0][-1]


@pytest.mark.parametrize(("options", "error"), [({"guard": "on"}, ValueError), ({"abuot": []}, TypeError)])
def test_a_wrong_option_is_refused(drive, options, error):
    with pytest.raises(error, match=next(iter(options))):
        drive([], [], **options)
