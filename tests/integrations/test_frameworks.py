"""What every integration promises, in each framework's real loop."""

import contextlib
import functools

import pytest

import contextloop
from contextloop import aio
from contextloop.integrations import write_note
from contextloop.integrations._session import PREAMBLE
from tests.integrations.frameworks import DRIVERS, payloads
from tests.support.deciders import calls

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
    requests, history, _ = drive(
        [raise_price], [("raise_price", {})] * 2, reads=["doc/pricing"], intent="sell"
    )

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
    requests, *_ = drive([refund], [REFUND, REFUND], guard="enforce")

    assert refunds == [7]
    assert requests[2][-1].startswith("Blocked, and not run:")
    assert "already refunded" in requests[2][-1]
    assert calls(client, "run/1") == [("refund", "failed"), ("refund", "blocked")]


def test_by_default_a_repeat_is_made_and_warned_of(drive, refund, refunds):
    requests, *_ = drive([refund], [REFUND, REFUND])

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
    requests, *_ = DRIVERS["pydantic"](aio.Client(client), [refund], [], about=["ticket/1"])
    assert "FAILED" in requests[0][-1]
    assert "already refunded" in requests[0][-1]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"guard": "on"}, ValueError),
        ({"abuot": []}, TypeError),
        ({"share": "all"}, ValueError),
        ({"place": "top"}, ValueError),
    ],
)
def test_a_wrong_option_is_refused(drive, options, error):
    with pytest.raises(error, match=next(iter(options))):
        drive([], [], **options)


def test_the_run_starts_once_with_the_users_task_and_all_its_tools(drive, refund, sent):
    def look_up() -> str:
        """Look up."""

    drive([refund, look_up], [REFUND], say="Refund order 7", share="values")

    [started] = payloads(sent, "run_started")
    assert (started.goal, started.tools) == ("Refund order 7", ["refund", "look_up"])
    assert [(event.type, event.share) for event in sent] == [
        ("run_started", "values"),
        ("tool_call", "values"),
        ("run_ended", "values"),
    ]


@pytest.mark.parametrize(("goal", "stored"), [("refund", "refund"), ("", None)])
def test_a_goal_and_tools_that_are_given_stand_in_for_those_found(drive, refund, sent, goal, stored):
    drive([refund], [REFUND], say="Refund order 7", goal=goal, tools=["pay"])

    [started] = payloads(sent, "run_started")
    assert (started.goal, started.tools) == (stored, ["pay"])


def test_the_goal_is_the_latest_task_and_a_bare_yes_keeps_it(drive, sent):
    messages = ()
    for say in ("Refund order 7", "Yes, please!", "Now cancel order 8", "continue"):
        messages = drive([], [], say=say, earlier=messages).messages

    goals = [started.goal for started in payloads(sent, "run_started")]
    assert goals == ["Refund order 7"] * 2 + ["Now cancel order 8"] * 2
    assert len(payloads(sent, "user_turn_started")) == 3


def test_the_agents_own_calls_are_no_news_to_it(drive, refund):
    def look_up() -> str:
        """Look up."""
        return "order 7 is closed"

    first = drive([refund, look_up], [("look_up", {}), REFUND], say="Refund order 7")
    second = drive([refund], [], say="Why not?", earlier=first.messages)

    assert len(first.requests) == 3
    assert PREAMBLE not in str([first.requests, second.requests])


def test_a_runs_earlier_calls_are_news_to_a_new_transcript(drive, refund):
    drive([refund], [REFUND])
    assert "already refunded" in drive([refund], []).requests[0][-1]


def test_the_users_next_message_lifts_a_block_for_one_call(client, drive, refund):
    first = drive([refund], [REFUND], guard="enforce", say="Refund order 7")
    drive([refund], [REFUND, REFUND], guard="enforce", say="try again", earlier=first.messages)

    assert calls(client, "run/1") == [("refund", "failed"), ("refund", "failed"), ("refund", "blocked")]


@pytest.mark.parametrize("say", ["ok, thanks", "Why was it refused?"])
def test_talk_after_a_failure_does_not_count_as_ending_well(client, drive, refund, say):
    first = drive([refund], [REFUND], say="Refund order 7")
    drive([refund], [], say=say, earlier=first.messages)

    run = client.context("run/1").snapshot.run
    assert (run.ended is not None, run.ok) == (True, None)


def test_the_block_can_go_inside_the_last_result_or_prompt(client, drive, refund):
    client.emit("fact", "doc/pricing", {"name": "price", "value": 39})
    plain = drive([refund], [REFUND], id="2")
    requests, history, _ = drive([refund], [REFUND], reads=["doc/pricing"], place="tool_result")

    assert [len(request) for request in requests] == [len(request) for request in plain.requests]
    assert requests[0][-1].startswith(f"go\n\n{PREAMBLE}")
    assert requests[1][-1].startswith(f"Error: the order is already refunded\n\n{PREAMBLE}")
    assert requests[1][0] == "go"
    assert PREAMBLE not in history


@pytest.mark.parametrize("outer", ["langchain", "langgraph-async", "openai", "pydantic"])
def test_an_agent_inside_a_tool_keeps_its_callers_owner_and_shares_no_more(client, sent, monkeypatch, outer):
    def ask() -> str:
        """Ask billing."""
        return DRIVERS["langchain"](client, [], [], say="Pay back 7").history

    monkeypatch.setattr(client, "_share", "values")
    DRIVERS[outer](client, [ask], [("ask", {})], owner="user/1", share="common")

    assert len({event.subject for event in sent}) == 2
    assert {(event.owner, event.share) for event in sent} == {("user/1", "common")}


def test_the_model_can_write_a_note_which_is_no_call_and_lifts_no_block(client, drive, refund, sent):
    drive([refund, write_note], [REFUND, ("write_note", {"text": "7 is refunded"}), REFUND], guard="enforce")

    assert [note.data for note in payloads(sent, "run_note")] == ['{"text":"7 is refunded"}']
    assert calls(client, "run/1") == [("refund", "failed"), ("refund", "blocked")]
    assert write_note("outside any run").startswith("Not noted")
