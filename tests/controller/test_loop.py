"""Deciding: context, working memory, outdated decisions, tasks, sleep and replay."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from contextloop import (
    Call,
    Complete,
    Controller,
    Done,
    InvalidEvent,
    InvalidSetting,
    Policy,
    Wait,
    aio,
    testing,
)
from tests.support.deciders import Script, calls
from tests.support.kafka import PATIENCE, wait_until


def echo(text):
    return text


def set_price(client, value):
    client.emit("fact", "doc/pricing", {"name": "price", "value": value})


def test_a_run_reads_context_acts_records_and_ends(client):
    set_price(client, 39)
    script = Script(Call(echo, text="hello"), lambda step: Done(step.last.result))

    result = Controller(client, script, [echo]).run("1", intent="greet", reads=["doc/pricing"])

    assert (result.id, result.ok, result.summary, result.steps) == ("1", True, "hello", 2)
    assert "price: 39" in script.steps[0].context.text
    assert script.steps[0].facts["doc/pricing"] == {"price": 39}
    assert [step.number for step in script.steps] == [1, 2]
    run = client.context("run/1").snapshot.run
    assert (run.intent, run.ok, run.summary, run.calls) == ("greet", True, "hello", 1)


def test_state_lasts_the_run_and_scratch_one_decision(client):
    def read(scratch):
        return scratch["lock"] is lock

    def first(step):
        step.state["seen"].append((1, 2))
        step.scratch["lock"] = lock
        return Call(read)

    lock, initial = threading.Lock(), {"seen": []}
    script = Script(first)
    result = Controller(client, script, [read]).run(state=initial)

    assert script.steps[1].last.result is True
    assert script.steps[1].scratch == {}
    assert result.state == {"seen": [[1, 2]]}
    assert initial == {"seen": []}


@pytest.mark.parametrize(("value", "message"), [(object(), "step.scratch"), ("x" * 200_000, "the limit is")])
def test_state_that_cannot_be_stored_stops_the_run_before_it_acts(client, value, message):
    def decide(step):
        step.state["value"] = value
        return Call(echo, text="x")

    with pytest.raises(InvalidEvent, match=message):
        Controller(client, decide, [echo]).run("1")
    assert calls(client, "run/1") == []


def test_a_decision_on_a_fact_that_changed_meanwhile_is_made_again(client):
    set_price(client, 39)

    def quote(step):
        price = step.facts["doc/pricing"]["price"]
        step.state.setdefault("quoted", []).append(price)
        set_price(client, 49)
        return Call(echo, text=price)

    script = Script(quote, quote)
    result = Controller(client, script, [echo]).run("1", reads=["doc/pricing"])

    assert [step.number for step in script.steps] == [1, 1, 2]
    assert "NEW FACT doc/pricing price: 49 (was 39)" in script.steps[1].context.text
    assert result.state == {"quoted": [49]}
    assert [outcome.result for outcome in script.outcomes] == [49]
    assert calls(client, "run/1") == [("echo", "ok")]


@pytest.mark.parametrize(
    ("event", "again"),
    [
        (("fact", "user/1", {"name": "plan", "value": "pro"}), True),
        (("user_message_sent", "ticket/1", {"text": "never mind"}), True),
        (("incident", "ticket/1", {"kind": "outage"}), True),
        (("change", "ticket/1", {"kind": "deploy"}), True),
        (("task", "ticket/1", {"name": "call back"}), True),
        (("link", "ticket/1", {"relation": "from", "target": "user/1", "removed": True}), True),
        (("fact", "user/1", {"name": "plan", "value": "free"}), False),
        (("fact", "user/2", {"name": "plan", "value": "pro"}), False),
        (("fact", "ticket/1", {"name": "cpu", "value": 95}), False),
        (("log", "ticket/1", {"message": "noise"}), False),
    ],
)
def test_what_outdates_a_decision(client, event, again):
    client.emit("link", "ticket/1", {"relation": "from", "target": "user/1"})
    client.emit("fact", "user/1", {"name": "plan", "value": "free"})
    script = Script(lambda _: client.emit(*event) and Done())

    Controller(client, script, volatile=["cpu"]).run(about=["ticket/1"])

    assert len(script.steps) == 1 + again


def test_a_fact_that_changes_while_the_checkpoint_is_stored_still_stops_the_call(client, monkeypatch):
    def confirm(subject, _timeout):
        if "pending" in client.context(subject).snapshot.checkpoint.state:
            set_price(client, 49)

    monkeypatch.setattr(client._transport, "wait_until_folded", confirm)
    script = Script(Call(echo, text="39"))
    Controller(client, script, [echo]).run("1", reads=["doc/pricing"])

    assert [step.number for step in script.steps] == [1, 1]
    assert calls(client, "run/1") == []


def test_a_run_gives_up_rather_than_act_on_facts_that_never_settle(client):
    prices = iter(range(100))

    def decide(_step):
        set_price(client, next(prices))
        return Call(echo, text="x")

    result = Controller(client, decide, [echo]).run("1", reads=["doc/pricing"])

    assert not result.ok
    assert "`price` of doc/pricing" in result.summary
    assert calls(client, "run/1") == []


def test_the_step_limit_ends_a_run_and_a_higher_one_takes_it_further(client):
    def decide(step):
        return Call(echo, text=step.number) if step.number < 5 else Done()

    stopped = Controller(client, decide, [echo], max_steps=3).run("1")
    assert (stopped.ok, stopped.steps, stopped.summary) == (False, 3, "stopped at the limit of 3 steps")
    assert client.context("run/1").snapshot.run.ok is False

    assert Controller(client, decide, [echo]).run("1").steps == 5
    assert len(calls(client, "run/1")) == 4


def test_tasks_are_taken_by_priority_across_subjects_and_a_new_one_jumps_the_queue(client):
    client.emit("task", "ticket/1", {"name": "low", "priority": 1})
    client.emit("task", "ticket/2", {"name": "high", "priority": 5})
    client.emit("task", "ticket/1", {"name": "due", "priority": 1, "due": "2030-01-01T00:00:00Z"})
    client.emit("task", "doc/1", {"name": "not ours", "priority": 99})

    def work(name):
        if name == "due":
            client.emit("task", "ticket/2", {"name": "urgent", "priority": 9})

    def decide(step):
        if task := step.state.pop("working on", None):
            return Complete(tasks[task])
        if step.task is None:
            return Done()
        step.state["working on"], tasks[step.task.name] = step.task.name, step.task
        return Call(work, name=step.task.name)

    tasks = {}
    Controller(client, decide, [work]).run(about=["ticket/1", "ticket/2"], reads=["doc/1"])

    assert list(tasks) == ["high", "due", "urgent", "low"]
    assert "TASK" not in client.context("ticket/1").text + client.context("ticket/2").text


def test_a_run_sleeps_through_its_own_events_and_noise_until_a_subject_changes(client):
    script = Script(Call(echo, text="question"), Wait())
    controller = Controller(client, script, [echo], volatile=["cpu"])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(controller.run, "1", about=["ticket/1"])
        wait_until(lambda: len(script.steps) == 2 and client._transport._listeners, "the run to sleep")
        client.emit("log", "ticket/1", {"message": "noise"})
        client.emit("fact", "ticket/1", {"name": "cpu", "value": 1})
        client.emit("user_message_sent", "ticket/2", {"text": "somebody else"})
        with pytest.raises(TimeoutError):
            running.result(0.2)
        client.emit("user_message_sent", "ticket/1", {"text": "the answer"})
        assert running.result(PATIENCE).steps == 3

    assert "the answer" in script.steps[2].context.text
    assert script.steps[2].last is None


def test_an_event_between_deciding_and_sleeping_is_not_missed(client):
    script = Script(lambda _: client.emit("ticket_status_changed", "ticket/1", {"to": "closed"}) and Wait())
    assert Controller(client, script).run(about=["ticket/1"]).steps == 2


def test_a_sleep_ends_by_the_clients_clock(client):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(Controller(client, Script(Wait(3600))).run)
        wait_until(lambda: client.advance(3600) or running.done(), "the sleep to end", interval=0.2)
    assert running.result().ok


class Shop:
    """`get_order` fails until `log_in` has been called."""

    def __init__(self):
        self.logged_in = False

    def log_in(self):
        self.logged_in = True

    def get_order(self, order):
        if not self.logged_in:
            raise PermissionError("session expired")
        return order


def teach(client, times):
    for order in range(times):
        shop = Shop()
        with client.run() as run:
            with pytest.raises(PermissionError):
                run.call(shop.get_order, order=order)
            run.call(shop.log_in)
            run.call(shop.get_order, order=order)


def test_a_proven_playbook_is_replayed_without_asking_decide(client):
    teach(client, 3)
    shop, script = Shop(), Script(Call("get_order", order=77))

    Controller(client, script, [shop.log_in, shop.get_order], replay=["log_in", "get_order"]).run("1")

    assert calls(client, "run/1") == [("get_order", "failed"), ("log_in", "ok"), ("get_order", "ok")]
    assert [(each.result, each.replayed) for each in script.outcomes] == [(77, True)]


@pytest.mark.parametrize(("lessons", "allowed"), [(1, ["log_in", "get_order"]), (3, ["get_order"]), (3, [])])
def test_a_playbook_that_is_unproven_or_not_allowed_is_left_to_decide(client, lessons, allowed):
    teach(client, lessons)
    shop, script = Shop(), Script(Call("get_order", order=77))

    Controller(client, script, [shop.log_in, shop.get_order], replay=allowed).run("1")

    assert calls(client, "run/1") == [("get_order", "failed")]
    assert "log_in" in script.steps[1].context.text


@pytest.mark.parametrize(
    "rule",
    [
        {"when": {"tool": "get_order", "error": "Session"}},
        {"when": {"tool": "log_in"}, "action": "block"},
        {"when": {"tool": "log_in"}, "action": "warn"},
        None,
    ],
)
def test_a_written_rule_or_a_review_stops_a_replay(client, rule):
    teach(client, 3)
    if rule:
        client.emit("playbook", "rules/shop", rule | {"advice": "Ask the customer."})
    else:
        review = {"id": "scope", "state": "approved", "who": "security", "why": "an audit"}
        client.emit("contextloop_review", "contextloop/reviews", review)
    shop, script = Shop(), Script(Call("get_order", order=77))

    Controller(
        client, script, [shop.log_in, shop.get_order], replay=["log_in", "get_order"], guard="off"
    ).run("1")

    assert calls(client, "run/1") == [("get_order", "failed")]


def test_a_replay_stops_at_its_first_failure(client):
    teach(client, 3)
    shop, script = Shop(), Script(Call("get_order", order=77))
    tools = [testing.inject(shop.log_in, ValueError("wrong password")), shop.get_order]

    Controller(client, script, tools, replay=["log_in", "get_order"]).run("1")

    assert calls(client, "run/1") == [("get_order", "failed"), ("log_in", "failed")]
    assert script.outcomes[0].error == "ValueError: wrong password"


def test_decide_is_retried_with_a_new_step_and_then_falls_back(client):
    def model(step):
        step.state["spoiled"] = True
        tries.append(step)
        return "not a decision" if len(tries) == 1 else hung.wait(PATIENCE)

    tries, hung = [], threading.Event()
    decide = Policy(model, timeout=0.2, retries=1, backoff=0, fallback=lambda _: Done("by the rules"))
    result = Controller(client, decide).run()
    hung.set()

    assert (result.summary, result.state) == ("by the rules", {})
    wait_until(lambda: len(tries) == 2)


def test_an_error_in_decide_reaches_the_caller_and_leaves_the_run_open(client):
    with pytest.raises(TypeError, match="decide returned None; expected a Call"):
        Controller(client, lambda _: None).run("1")
    assert client.context("run/1").snapshot.run.ended is None


def test_decide_sees_stale_context_as_such(client):
    script = Script()
    with client.stale():
        Controller(client, script).run()
    assert script.steps[0].context.status == "stale"
    assert client.context("nobody").status == "empty"


def test_async_functions_share_one_event_loop_in_a_plain_run(client):
    async def look():
        return id(asyncio.get_running_loop())

    async def decide(step):
        return Done(str(step.last.result == await look())) if step.last else Call(look)

    assert Controller(client, decide, [look]).run().summary == "True"


def test_arun_serves_many_runs_on_the_callers_loop_and_context(client):
    request = contextvars.ContextVar("request")

    async def main():
        meeting = asyncio.Barrier(20)

        async def meet():
            await meeting.wait()
            return request.get()

        async def one(number):
            request.set(str(number))
            return (await controller.arun()).summary

        def decide(step):
            return Done(step.last.result) if step.last else Call(meet)

        controller = Controller(aio.Client(client), decide, [meet])
        return await asyncio.gather(*map(one, range(20)))

    assert asyncio.run(main()) == [str(number) for number in range(20)]


def test_cancelling_arun_cancels_the_call_and_leaves_its_outcome_unknown(client):
    async def main():
        began, cancelled = asyncio.Event(), asyncio.Event()

        async def pay():
            began.set()
            try:
                await asyncio.sleep(PATIENCE)
            finally:
                cancelled.set()

        task = asyncio.create_task(Controller(client, Script(Call(pay)), [pay]).arun("1"))
        await began.wait()
        task.cancel()
        await asyncio.wait_for(cancelled.wait(), PATIENCE)

    asyncio.run(main())
    script = Script()
    Controller(client, script).run("1")
    assert script.outcomes[0].status == "unknown"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_steps": 0}, "max_steps is 0"),
        ({"guard": "strict"}, "guard is 'strict'"),
        ({"replay": ["ecko"]}, "replay names 'ecko'"),
        ({"tools": [echo, Policy(echo)]}, "two tools are named 'echo'"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(client, options, message):
    with pytest.raises(InvalidSetting, match=message):
        Controller(client, Script(), **options)
