"""What a run that is held out is told, and what is kept from it."""

import asyncio
import json
from contextlib import suppress

import pytest

from contextloop import Blocked, InvalidEvent, InvalidSetting, aio, connect, testing
from contextloop._client.impact_reads import read_guard_log, read_impact
from contextloop._memory.episodic.arms import is_held_out
from contextloop._sources.claude_code import parse_hook
from contextloop.integrations._hook_replies import HookOptions, answer
from contextloop.integrations._session import Session
from tests.support.holdout import BAD_DUE, bill, ids

GOAL = "Send the March invoice"
HELD, ADVISED = next(ids(True)), next(ids(False))


@pytest.fixture
def trial(client):
    """A second client of the same memory, which holds half its runs out."""
    return testing.Client(client._transport, share="values", holdout=0.5)


def words(run):
    return {line.removeprefix("NEW ").split()[0] for line in run.context(budget=3000).text.split("\n")[1:]}


def test_a_held_out_run_gets_facts_and_rules_and_no_learned_line(client, trial):
    for number in range(6):
        with client.run(goal=GOAL, intent="bill") as run:
            run.record("mail", {"n": number}, ok=False, error="503 Service Unavailable")
            bill(run, advised=False)
            run.note("The March invoice needs a German date")
    client.run().record("ship", ok=False, error="no such carrier")
    client.emit("fact", "shop/1", {"name": "currency", "value": "EUR"})
    client.emit("playbook", "rules/1", {"when": {"tool": "invoice"}, "advice": "Ask accounting."})
    held, advised = (trial.run(id, goal=GOAL, intent="bill", reads=["shop/1"]) for id in (HELD, ADVISED))

    assert words(held) == {"FACT"}
    assert words(advised) >= {"FACT", "WORKED", "NOTE", "FLEET"}
    for run in (held, advised):
        run.record("invoice", {"due": "2027-03-10"}, ok=False, error=BAD_DUE)
    assert words(held) == {"FACT", "FAILED", "RULE"}
    assert {"FIX", "RULE"} <= words(advised)


def test_an_outage_neither_shows_nor_blocks_in_the_held_out_arm(client, trial):
    for number in range(8):
        other = testing.Client(client._transport, source=f"host{number}").run(owner=f"user/{number}")
        other.record("mail", ok=False, error="503 Service Unavailable")
    held, advised = trial.run(HELD), trial.run(ADVISED)

    assert ("DOWN" in words(advised), advised.check("mail").action) == (True, "block")
    assert (words(held), held.check("mail").action) == (set(), "allow")


def test_a_held_out_run_may_repeat_a_call_and_has_no_playbook_to_replay(client, trial):
    for _ in range(3):
        with client.run() as run:
            bill(run, advised=False)
    verdicts = []
    for run in (trial.run(HELD), trial.run(ADVISED)):
        run.record("invoice", {"due": "2027-03-10"}, ok=False, error=BAD_DUE)
        verdicts.append(run.check("invoice", {"due": "2027-03-10"}))

    assert [(each.action, each.playbook is None) for each in verdicts] == [("allow", True), ("block", False)]


def test_a_written_block_holds_in_both_arms_and_is_logged(client, trial):
    def refund(amount):
        return amount

    when = {"tool": "refund", "if": "arguments.amount > `100`"}
    client.emit("playbook", "rules/1", {"when": when, "action": "block", "advice": "Ask for approval."})
    for run in (trial.run(HELD), trial.run(ADVISED)):
        assert run.call(refund, amount=5) == 5
        with pytest.raises(Blocked, match="Ask for approval"):
            run.call(refund, amount=500)

    rows = read_guard_log(client._transport, None, None, None, 10)
    assert [(row.subject, row.enforced) for row in rows] == [(f"run/{id}", True) for id in (ADVISED, HELD)]
    assert all(row.rule == "written" and "Ask for approval" in row.reason for row in rows)


def test_notes_and_blocks_do_not_reach_it_through_a_shared_subject(client, trial):
    def deploy():
        raise ValueError("no such target")

    other = client.run(about=["shop/1"], guard="enforce")
    other.note("Use the eu target")
    for _ in range(2):
        with suppress(ValueError, Blocked):
            other.call(deploy)
    held, advised = (trial.run(id, about=["shop/1"]).context().text for id in (HELD, ADVISED))

    assert ("eu target" in advised, "BLOCKED" in advised) == (True, True)
    assert ("eu target" in held, "BLOCKED" in held) == (False, False)


def test_its_recall_leaves_out_runs_and_playbooks(trial, monkeypatch):
    monkeypatch.setattr(trial, "recall", lambda query, kinds, **options: [kinds])

    assert trial.run(ADVISED).recall("invoice") == [None]
    assert trial.run(HELD).recall("invoice") == [["incident", "document"]]
    assert trial.run(HELD).recall("invoice", kinds=["run"]) == []


@pytest.mark.parametrize("holdout", [0, 0.01, 1])
def test_a_resumed_run_stays_in_its_arm_whatever_its_new_client_holds_out(client, trial, holdout):
    trial.run(HELD).end()
    trial.run(ADVISED).end()
    client.run("earlier").end()
    other = testing.Client(client._transport, holdout=holdout)

    arms = [is_held_out(other.run(id).context().snapshot) for id in (HELD, ADVISED, "earlier")]

    assert arms == [True, False, False]
    (found,) = read_impact(client._transport, None, 2, "all")
    assert (found.holdout, found.advised_runs, found.held_out_runs) == (0.5, 1, 1)


def test_the_asyncio_client_holds_out_too(trial):
    async def arm(id):
        async with aio.Client(trial).run(id) as run:
            return is_held_out((await run.context()).snapshot)

    assert [asyncio.run(arm(id)) for id in (HELD, ADVISED)] == [True, False]


def test_a_framework_counts_only_the_context_that_it_hands_to_the_model(client, trial):
    def tokens():
        return read_impact(client._transport, None, 2, "all")[0].measures[-1].advised

    session = Session(trial, ADVISED, {"reads": ["shop/1"]})
    assert session.context(None) is None
    session.run.record("look", ok=True)
    assert tokens() == 0
    client.emit("fact", "shop/1", {"name": "currency", "value": "EUR"})
    assert "EUR" in session.context(None)
    session.leave()
    assert tokens() > 10


def test_hooks_hold_sessions_out_count_their_tokens_and_log_their_blocks(client):
    def hook(session, event, **fields):
        payload = {"hook_event_name": event, "session_id": session, "cwd": "/src/shop", **fields}
        options = HookOptions("enforce", about=["shop/1"], holdout=0.5)
        return json.dumps(answer(client, parse_hook(json.dumps(payload).encode()), options))

    client.emit("fact", "shop/1", {"name": "currency", "value": "EUR"})
    call, denied = {"tool_name": "Bash", "tool_input": {"command": "make"}}, []
    for session in (HELD, ADVISED):
        assert "EUR" in hook(session, "UserPromptSubmit", prompt="Build the shop")
        hook(session, "PostToolUseFailure", error="make: no rule for all", **call)
        denied.append("deny" in hook(session, "PreToolUse", **call))

    assert denied == [False, True]
    (found,) = read_impact(client._transport, "shop", 2, "all")
    *counts, tokens = [(each.advised, each.held_out) for each in found.measures]
    assert counts == [(1, 1), (1, 1), (0, 0), (1, 0)]
    assert min(tokens) > 10
    (row,) = read_guard_log(client._transport, None, "shop", None, 10)
    assert (row.subject, row.rule, row.enforced) == (f"run/{ADVISED}", "repeat", True)


def test_with_no_holdout_a_run_sends_and_leaves_nothing_more(client):
    with client.run("1") as run:
        bill(run)

    assert client.context("run/1").snapshot.events == 4
    assert client._transport.playbooks_under("lesson/impact/") == []


@pytest.mark.parametrize("holdout", [-0.1, 10, float("nan"), "0.1", True, None])
def test_a_holdout_that_is_no_share_is_refused(holdout):
    for make in (testing.connect, connect, HookOptions):
        with pytest.raises(InvalidSetting, match="holdout is"):
            make(holdout=holdout)


def test_an_event_with_a_holdout_that_is_no_share_is_refused(client):
    with pytest.raises(InvalidEvent, match="holdout"):
        client.emit("run_started", "run/1", {"holdout": 10})
