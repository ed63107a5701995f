"""What a client promises, on every transport."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import contextloop
from contextloop import Blocked, ContextLoopError, InvalidEvent, InvalidSetting, aio
from contextloop._advice.reports import playbook_rows, tool_rows
from contextloop._wire.topics import Topic
from tests.support import lessons
from tests.support.fleet import facts, settle
from tests.support.kafka import PATIENCE, wait_until

pytestmark = pytest.mark.usefixtures("patient")


def set_fact(client, subject, value, name="state", **envelope):
    return client.emit("fact", subject, {"name": name, "value": value}, **envelope)


def calls(client, subject):
    return [entry for entry in client.context(subject).snapshot.recent if entry.type == "tool_call"]


def tool_row(client, name):
    rows = tool_rows(client._transport.semantics(), client._transport.now())
    return next(row for row in rows if row.tool == name)


def failing(name, error="no such order"):
    """A tool that always fails, and keeps its arguments in `.made`."""

    @contextloop.tool(name=name)
    def tool(order_id):
        tool.made.append(order_id)
        raise LookupError(error)

    tool.made = []
    return tool


def test_an_event_reaches_another_client(alice, bob):
    set_fact(alice, "doc/pricing", "$39", name="pro plan")
    set_fact(alice, "doc/pricing", "$49", name="pro plan")
    settle(alice, bob)
    context = bob.context("doc/pricing")
    assert "pro plan: $49 (was $39)" in context.text == str(context)
    assert (context.subject, context.snapshot.events) == ("doc/pricing", 2)
    assert 0 < context.tokens <= 500
    wait_until(lambda: bob.context("doc/pricing").status == "fresh")


def test_an_unknown_subject_is_empty(alice):
    wait_until(lambda: alice.context("ticket/unknown").status == "empty")
    context = alice.context("ticket/unknown")
    assert (context.text, context.tokens, context.snapshot) == ("", 0, None)


def test_a_client_sees_each_own_write_at_once_and_only_once(alice):
    for number in range(1, 201):
        set_fact(alice, "counter/own", number)
        snapshot = alice.context("counter/own").snapshot
        assert (snapshot.facts[0].value, snapshot.events) == (str(number), number)
    settle(alice)
    assert alice.context("counter/own").snapshot.events == 200


def test_a_context_that_was_read_does_not_change(alice):
    set_fact(alice, "doc/held", 1)
    held = alice.context("doc/held")
    set_fact(alice, "doc/held", 2)
    assert facts(alice, "doc/held") == {"state": "2"}
    assert held.snapshot.facts[0].value == "1"


def test_a_repeated_id_counts_once(alice, bob):
    assert set_fact(alice, "doc/retried", 1, id="e1") == set_fact(bob, "doc/retried", 1, id="e1") == "e1"
    assert set_fact(alice, "doc/retried", 2) != set_fact(alice, "doc/retried", 3)
    settle(alice, bob)
    assert alice.context("doc/retried").snapshot.events == 3


def test_the_text_keeps_to_its_budget(alice):
    for number in range(30):
        set_fact(alice, "doc/long", f"value number {number}", name=f"fact {number}")
    assert 0 < alice.context("doc/long", budget=60).tokens <= 60 < alice.context("doc/long").tokens


@pytest.mark.parametrize(
    ("arguments", "envelope", "field"),
    [
        (("fact", "doc/bad", {"value": 1}), {}, "payload.name"),
        (("fact", "_heartbeat/0", {"name": "a", "value": 1}), {}, "subject"),
        (("note", None), {}, "subject"),
        (("doc/bad", "fact", {"name": "a", "value": 1}), {}, "type"),
        (("tool_call", "doc/bad", {"tool": "t", "ok": "perhaps"}), {}, "payload.ok"),
        (("note", "doc/bad"), {"colour": "red"}, "colour"),
        (("note", "doc/bad"), {"timestamp": "yesterday"}, "timestamp"),
        (("note", "doc/bad"), {"about": [f"s/{n}" for n in range(17)]}, "about"),
    ],
)
def test_a_bad_event_is_refused_by_field(alice, arguments, envelope, field):
    with pytest.raises(InvalidEvent) as refusal:
        alice.emit(*arguments, **envelope)
    assert refusal.value.field == field
    assert alice.context("doc/bad").snapshot is None


def test_bad_arguments_say_what_was_expected(alice):
    with pytest.raises(InvalidSetting, match="budget is 0"):
        alice.context("doc/a", budget=0)
    with pytest.raises(InvalidSetting, match="off, warn, enforce"):
        alice.run("bad", guard="strict")
    with pytest.raises(InvalidSetting, match="expected a subject"):
        alice.watch(["doc/a"])
    with pytest.raises(InvalidEvent, match="subject"):
        alice.context(4711)
    with pytest.raises(InvalidEvent, match="not a pattern"):
        alice.forget("user/*")
    with pytest.raises(InvalidEvent, match="the tool's name"):
        alice.check("run/1", print)
    with pytest.raises(TypeError, match=r"run\.record"), alice.run() as run:
        run.call("get_order", order_id=7)


def test_secrets_are_redacted_with_the_clients_own_patterns(fleet, bob):
    client = fleet(redact=[r"ACME-\d+"])
    client.emit("note", "doc/secret", {"password": "hunter2hunter2", "text": "licence ACME-12345"})
    settle(client, bob)
    kept = repr(bob.context("doc/secret").snapshot)
    assert "licence" in kept
    assert "hunter2" not in kept
    assert "12345" not in kept


def test_watch_pushes_only_the_subjects_that_match(alice, bob):
    with bob.watch("watched/*", "ticket/9") as updates:
        for subject in ("ticket/99", "watched/a", "ticket/9"):
            set_fact(alice, subject, "open")
        pushed = [updates.get(PATIENCE), updates.get(PATIENCE)]
        assert {context.subject for context in pushed} == {"watched/a", "ticket/9"}
        assert all("state: open" in context.text for context in pushed)
        settle(alice, bob)
        assert updates.get(0) is None


def test_a_slow_watcher_gets_the_newest_state_once(alice, bob):
    with bob.watch("doc/busy") as updates:
        for number in range(100):
            set_fact(alice, "doc/busy", number)
        settle(alice, bob)
        assert updates.get(PATIENCE).snapshot.facts[0].value == "99"
        assert updates.get(0) is None


def test_closing_sends_what_is_left_and_ends_watches(fleet, bob):
    client = fleet()
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(list, client.watch("doc/never"))
        set_fact(client, "doc/last-words", "bye")
        client.close()
        assert watching.result(PATIENCE) == []
    client.close()
    with pytest.raises(ContextLoopError, match="closed"):
        set_fact(client, "doc/last-words", "more")
    settle(bob)
    assert facts(bob, "doc/last-words") == {"state": '"bye"'}


def test_forget_erases_what_a_subject_owns_on_every_partition(alice, bob):
    runs = [f"owned-{number}" for number in range(6)]
    set_fact(alice, "user/erin", "gold")
    set_fact(alice, "ticket/shared", "open")
    for name in runs:
        with alice.run(name, owner="user/erin", about=["ticket/shared"]) as run:
            run.record("note_address", {"street": "1 Private Lane"}, ok=True)
        set_fact(alice, f"file/{name}", "draft", owner=f"run/{name}")
    settle(alice, bob)
    assert "Private Lane" in bob.context("ticket/shared").text

    alice.forget("user/erin")
    assert alice.context("user/erin").snapshot is None
    settle(alice, bob)
    erased = ["user/erin", *(f"{kind}/{name}" for name in runs for kind in ("run", "file"))]
    assert [subject for subject in erased if bob.context(subject).snapshot] == []
    assert "Private Lane" not in repr(bob.context("ticket/shared").snapshot)
    assert facts(bob, "ticket/shared") == {"state": '"open"'}


def test_a_subject_starts_afresh_right_after_it_is_forgotten(alice, bob):
    subjects = [f"doc/reborn-{number}" for number in range(10)]
    for subject in subjects:
        set_fact(alice, subject, 1, name="old")
        alice.forget(subject)
        set_fact(alice, subject, 2, name="new")
        assert facts(alice, subject) == {"new": "2"}
    settle(alice, bob)
    assert [facts(bob, subject) for subject in subjects] == [{"new": "2"}] * 10


def test_a_run_reads_its_subjects_and_writes_only_those_it_is_about(alice, bob):
    set_fact(alice, "doc/policy", "30 days", name="refunds")
    with alice.run("reader", intent="refund", about="ticket/1", reads=["doc/policy"]) as run:
        assert "refunds: 30 days" in run.context().text
        run.record("refund", {"amount": 5}, ok=True)
    settle(alice, bob)
    assert [(call.name, call.origin) for call in calls(bob, "ticket/1")] == [("refund", "run/reader")]
    assert calls(bob, "doc/policy") == []


def test_a_run_ends_by_how_its_block_is_left(alice):
    with alice.run("well"):
        pass
    with pytest.raises(ValueError, match="broke"), alice.run("badly"):
        raise ValueError("broke")
    with pytest.raises(KeyboardInterrupt), alice.run("interrupted"):
        raise KeyboardInterrupt
    with alice.run("declared") as run:
        run.end(ok=False, summary="gave up")
    ends = [
        alice.context(f"run/{name}").snapshot.run for name in ("well", "badly", "interrupted", "declared")
    ]
    assert [(end.ok, end.summary) for end in ends] == [
        (True, None),
        (False, "ValueError: broke"),
        (None, "KeyboardInterrupt"),
        (False, "gave up"),
    ]


def test_a_run_left_after_a_failed_call_is_not_taken_for_a_success(alice):
    with alice.run("stuck") as run:
        run.record("pay", ok=False, error="declined")
    ended = alice.context("run/stuck").snapshot.run
    assert ended.ended and ended.ok is None


def test_a_resumed_run_keeps_its_subjects_and_owner(alice, bob):
    alice.run("resumed", intent="refund", about=["ticket/2"], owner="user/rae")
    settle(alice, bob)
    with bob.run("resumed") as run:
        assert run.context().snapshot.run.intent == "refund"
        run.record("close_ticket", ok=True)
    settle(bob)
    assert [(call.name, call.owner) for call in calls(bob, "ticket/2")] == [("close_ticket", "user/rae")]


def test_so_does_one_that_calls_before_it_reads(alice, bob):
    alice.run("hasty", about=["ticket/hasty"], owner="user/rae")
    settle(alice, bob)
    with bob.run("hasty") as run:
        run.call(sorted, [2, 1])
    settle(bob)
    assert [(call.name, call.owner) for call in calls(bob, "ticket/hasty")] == [("sorted", "user/rae")]


def test_a_call_is_timed_and_recorded_with_its_arguments_by_name(alice):
    def pack(items, express=False):
        items.append("changed by the tool")
        return {"boxes": 2}

    with alice.run("packing") as run:
        assert run.call(pack, ["book"], express=True) == {"boxes": 2}
    (call,) = calls(alice, "run/packing")
    assert (call.name, call.ok, call.outcome) == ("pack", True, '{"boxes":2}')
    assert "items=" in call.text
    assert "changed" not in call.text
    settle(alice)
    assert tool_row(alice, "pack").p50_ms is not None


def test_a_result_that_cannot_be_recorded_is_still_returned(alice, caplog):
    class Unprintable:
        def __str__(self):
            raise RuntimeError("no text")

    with alice.run() as run:
        assert isinstance(run.call(Unprintable), Unprintable)
    assert "could not record a call of Unprintable" in caplog.text


def test_by_default_a_repeat_is_made_and_the_next_context_warns(alice):
    tool = failing("warned_lookup")
    with alice.run("warned") as run:
        for _ in range(2):
            with pytest.raises(LookupError, match="no such order"):
                run.call(tool, 7)
        assert tool.made == [7, 7]
        assert "WARNING this warned_lookup call failed" in run.context().text
        assert "WARNING" not in run.context().text


def test_an_enforcing_guard_stops_a_repeat_and_records_the_block(alice):
    tool = failing("guarded_lookup")
    with alice.run("guarded", guard="enforce") as run:
        with pytest.raises(LookupError):
            run.call(tool, 7)
        assert run.check("guarded_lookup", {"order_id": 7}).action == "block"
        assert run.check("guarded_lookup", {"order_id": 8}).action == "allow"
        with pytest.raises(Blocked, match="no such order") as blocked:
            run.call(tool, order_id=7)
    assert tool.made == [7]
    assert pickle.loads(pickle.dumps(blocked.value)).verdict.retry_after > 0
    settle(alice)
    row = tool_row(alice, "guarded_lookup")
    assert (row.calls, row.failures, row.blocked) == (1, 1, 1)


def test_a_guard_that_is_off_says_nothing(alice):
    tool = failing("unguarded_lookup")
    with alice.run(guard="off") as run:
        for _ in range(2):
            with pytest.raises(LookupError):
                run.call(tool, 7)
        assert "WARNING" not in run.context().text


def test_an_outage_that_some_runs_met_blocks_another_tool_on_that_dependency(alice, bob):
    for number in range(6):
        with alice.run(scope="outage") as run:
            run.record("charge", {"n": number}, ok=False, error=ConnectionRefusedError(), dependency="bank")
    settle(alice, bob)
    with bob.run(scope="outage") as run:
        assert "bank is down" in run.check("repay", dependency="bank").reason
        assert run.check("search", dependency="catalogue").action == "allow"


def test_one_runs_fix_is_told_to_another(alice, bob):
    with alice.run(scope="fixes") as run:
        run.record("ship", {"id": 1}, ok=False, error="address not verified")
        run.record("verify_address", {"id": 1}, ok=True)
        run.record("ship", {"id": 1}, ok=True)
    settle(alice, bob)
    with bob.run(scope="fixes") as run:
        run.record("ship", {"id": 2}, ok=False, error="address not verified")
        assert "verify_address" in run.context().text
        assert run.check("ship", {"id": 2}).playbook.fixes[0].successes == 1
        (row,) = [row for row in playbook_rows(bob._transport.playbooks()) if row.scope == "fixes"]
        assert row.fixes[0].fix == "verify_address then retry"


def test_a_run_marks_what_changed_since_it_last_looked(alice, bob):
    set_fact(alice, "doc/news", "same", name="old")
    settle(alice, bob)
    with bob.run(reads=["doc/news"]) as run:
        assert "NEW" not in run.context().text
        set_fact(alice, "doc/news", "just in", name="latest")
        settle(alice, bob)
        (marked,) = [line for line in run.context().text.splitlines() if "NEW" in line]
        assert "just in" in marked


def test_a_receipt_holds_the_exact_text_until_its_run_is_forgotten(alice, bob):
    with alice.run("audited") as run:
        first = run.context()
        run.record("look", ok=False, error="nothing there")
        second = run.context()
    settle(alice, bob)
    receipts = bob._transport.receipts("run/audited")
    assert [receipt.text for receipt in receipts] == [first.text, second.text]
    assert calls(bob, "run/audited")[0].receipt == receipts[0].id

    alice.forget("run/audited")
    settle(alice, bob)
    assert bob._transport.receipts("run/audited") == []
    with alice.run("audited") as run:
        third = run.context()
    settle(alice, bob)
    assert [receipt.text for receipt in bob._transport.receipts("run/audited")] == [third.text]


def test_receipts_can_be_turned_off(fleet):
    client = fleet(receipts=False)
    with client.run("unaudited") as run:
        run.context()
        run.record("look", ok=True)
    settle(client)
    assert client._transport.receipts("run/unaudited") == []
    assert calls(client, "run/unaudited")[0].receipt is None


def test_confirm_returns_once_the_loop_has_folded_own_writes(alice):
    set_fact(alice, "doc/confirmed", 1)
    alice._transport.wait_until_folded("doc/confirmed", PATIENCE)
    assert alice.context("doc/confirmed").snapshot.version >= 0


def test_a_listener_hears_of_snapshots_until_it_is_stopped(alice):
    heard = []
    stop = alice._transport.listen(lambda *change: heard.append(change))
    set_fact(alice, "doc/heard", 1)
    wait_until(lambda: (Topic.EPISODIC, "doc/heard") in heard)
    stop()
    set_fact(alice, "doc/unheard", 1)
    settle(alice)
    assert (Topic.EPISODIC, "doc/unheard") not in heard


def test_threads_share_a_client(alice, bob):
    def work(thread):
        for number in range(50):
            set_fact(alice, "doc/threads", number, name=f"thread {thread}")
            assert facts(alice, "doc/threads")[f"thread {thread}"] == str(number)
            if number % 10 == 0:
                alice.flush(PATIENCE)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    settle(alice, bob)
    assert bob.context("doc/threads").snapshot.events == 300


def test_the_plain_client_records_an_async_tool_when_it_is_awaited(alice):
    async def fetch(page):
        await asyncio.sleep(0)
        raise TimeoutError

    with alice.run("awaiting") as run:
        pending = run.call(fetch, 3)
        assert calls(alice, "run/awaiting") == []
        with pytest.raises(TimeoutError):
            asyncio.run(pending)
    assert [(call.text, call.outcome) for call in calls(alice, "run/awaiting")] == [
        ("page=3", "TimeoutError")
    ]


def test_asyncio_runs_sync_tools_off_the_loop_and_guards_both_kinds(fleet):
    async def lookup(order_id):
        raise LookupError("no such order")

    async def agent():
        async with aio.Client(fleet()) as client:
            async with client.run("async", guard="enforce") as run:
                assert await run.call(threading.get_ident) != threading.get_ident()
                with pytest.raises(LookupError):
                    await run.call(lookup, 7)
                with pytest.raises(Blocked):
                    await run.call(lookup, 7)
                assert (await run.check("lookup", {"order_id": 7})).action == "block"
                await run.record("elsewhere", ok=True, result=3)
                assert "no such order" in (await run.context()).text
            await client.flush(PATIENCE)
            assert (await client.context("run/async")).snapshot.run.calls == 3
            await client.forget("run/async")
            assert (await client.check("run/async", "lookup", {"order_id": 7})).action == "allow"

    asyncio.run(agent())


def test_asyncio_watch_wakes_times_out_and_ends(alice, bob):
    async def follow(updates):
        async for context in updates:
            updates.close()
            last = context
        return last

    async def main():
        async with aio.Client(bob).watch("doc/async") as updates:
            assert await updates.get(0.01) is None
            following = asyncio.create_task(follow(updates))
            await asyncio.sleep(0.01)
            await aio.Client(alice).emit("fact", "doc/async", {"name": "a", "value": 1})
            return await asyncio.wait_for(following, PATIENCE)

    assert "a: 1" in asyncio.run(main()).text


def test_what_one_run_found_out_reaches_another_client_until_it_is_forgotten(alice, bob):
    where = {"goal": lessons.INVOICE, "tools": lessons.TOOLS, "scope": "lessons", "owner": "user/lea"}
    with alice.run(share="values", **where) as run:
        lessons.record(run, lessons.invoice("2027-03-10", lessons.BAD_DUE), lessons.invoice())
        run.note("Invoices are in cents.")
    settle(alice, bob)
    example, trap, note = lessons.told(bob, **where)
    assert 'due="10.03.2027"' in example and '-> "10.03.2027"' in trap and "in cents" in note
    example, trap = lessons.told(bob, **{**where, "owner": "user/max"})
    assert 'due="<DD.MM.YYYY>"' in example and '-> "<DD.MM.YYYY>"' in trap
    assert all(playbook.lessons is None for playbook in bob._transport.playbooks())
    alice.forget("user/lea")
    settle(alice, bob)
    assert [line.split()[0] for line in lessons.told(bob, **{**where, "owner": "user/max"})] == ["FLEET"]
