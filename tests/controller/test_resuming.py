"""Checkpoints, in memory, on Kafka and through a gateway. Each test has its own run in one namespace."""

import json
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import contextloop
from contextloop import Call, Complete, Controller, Done, RunLost, Wait, testing
from contextloop._controller.checkpoints import Checkpoints
from contextloop._local.process import free_ports
from contextloop.testing import Crash, inject
from tests.controller import victim
from tests.support import fleet
from tests.support.deciders import Script
from tests.support.gateway import Gateway
from tests.support.kafka import PATIENCE, wait_until

pytestmark = pytest.mark.usefixtures("patient")
SECRET = "sk-ant-api03-" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 2


@pytest.fixture(scope="module")
def loops(brokers, tmp_path_factory):
    with fleet.running_loops(brokers, tmp_path_factory.mktemp("loops")) as settings:
        yield settings


@pytest.fixture(scope="module", params=["memory", "kafka", "gateway"])
def pair(request, tmp_path_factory):
    """Two clients of one context. On Kafka the second keeps only the subjects that its runs name."""
    if request.param == "memory":
        first = testing.connect()
        yield first, testing.Client(first._transport)
        return
    loops = request.getfixturevalue("loops")
    if request.param == "kafka":
        with fleet.connect(loops) as first, fleet.connect(loops, subjects=["nothing"]) as second:
            yield first, second
        return
    with (
        Gateway(loops, tmp_path_factory.mktemp("gateway") / "data").wait_fresh() as gateway,
        gateway.connect() as first,
        gateway.connect() as second,
    ):
        yield first, second


@pytest.fixture
def id():
    return uuid.uuid4().hex


def echo(text):
    return text


def remember(**values):
    def decide(step):
        step.state.update(values)
        return Call(echo, text="kept")

    return decide


def die(_step):
    raise Crash


def crash(client, id, *decisions, tools=(echo,), **options):
    with pytest.raises(Crash):
        Controller(client, Script(*decisions, die), tools).run(id, **options)


def test_another_process_resumes_with_the_state_and_the_last_outcome(pair, id):
    crash(pair[0], id, remember(count=1), state={"given": True}, intent="refund")
    script = Script()

    result = Controller(pair[1], script).run(id, state={"ignored": True})

    assert (script.steps[0].number, script.steps[0].last.result) == (2, "kept")
    assert (result.state, result.steps) == ({"given": True, "count": 1}, 2)


@pytest.mark.parametrize("landed", [False, True])
def test_a_call_in_flight_is_reported_as_unknown_and_repeated_only_on_request(pair, id, landed):
    def pay(amount, idempotency_key):
        keys.append(idempotency_key)

    keys = []
    crash(pair[0], id, Call(pay, amount=5), tools=[inject(pay, Crash(), after=landed)])

    def repeat(step):
        assert len(keys) == landed
        return step.last.call

    script = Script(repeat)
    Controller(pair[1], script, [pay]).run(id)

    assert [outcome.status for outcome in script.outcomes] == ["unknown", "ok"]
    assert "outcome of the last pay call is unknown" in script.steps[0].context.text
    assert len(keys) == 1 + landed
    assert len(set(keys)) == 1


def test_a_finished_run_returns_its_result_again_and_does_nothing(pair, id):
    first = Controller(pair[0], Script(remember(count=1), Done("paid", ok=False)), [echo]).run(id)
    assert Controller(pair[1], die).run(id) == first


def test_a_holder_that_lost_the_run_makes_no_further_call(pair, id):
    def stall(_step):
        stalled.set()
        assert resumed.wait(PATIENCE)
        return Call(pay)

    def pay():
        payments.append(True)

    stalled, resumed, payments = threading.Event(), threading.Event(), []
    with ThreadPoolExecutor() as pool:
        zombie = pool.submit(Controller(pair[0], stall, [pay]).run, id)
        assert stalled.wait(PATIENCE)
        Controller(pair[1], Script(Call(pay)), [pay]).run(id)
        resumed.set()
        with pytest.raises(RunLost, match="another process has resumed"):
            zombie.result(PATIENCE)

    assert payments == [True]


def test_a_resumer_whose_mirror_is_behind_does_not_roll_the_run_back(pair, id, monkeypatch):
    crash(pair[0], id, remember(count=1))
    crash(pair[0], id, remember(count=2))
    read, behind = Checkpoints._read, [None]
    monkeypatch.setattr(Checkpoints, "_read", lambda self: behind.pop() if behind else read(self))

    assert Controller(pair[1], Script()).run(id).state == {"count": 2}
    assert not behind


@pytest.mark.parametrize("whom", ["run", "user"])
def test_forgetting_the_run_or_its_owner_erases_the_checkpoint(pair, id, whom):
    client = pair[0]
    crash(client, id, remember(address="1 Main St"), owner=f"user/{id}")
    assert "1 Main St" in client.context(f"checkpoint/{id}").snapshot.checkpoint.state

    client.forget(f"{whom}/{id}")
    wait_until(lambda: client.context(f"checkpoint/{id}").snapshot is None, "the checkpoint to go")

    assert Controller(client, Script()).run(id).state == {}


def test_a_run_that_is_forgotten_while_it_sleeps_stops_and_writes_nothing_back(client):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            Controller(client, Script(remember(address="1 Main St"), Wait()), [echo]).run, "1"
        )
        wait_until(lambda: client._transport._listeners, "the run to sleep")
        client.forget("run/1")
        with pytest.raises(RunLost, match="was forgotten"):
            running.result(PATIENCE)
    assert client.context("checkpoint/1").snapshot is None


def test_a_secret_in_a_call_is_not_stored_and_its_stand_in_is_never_sent(client):
    crash(client, "1", Call(echo, text=SECRET))
    assert SECRET not in client.context("checkpoint/1").snapshot.checkpoint.state

    script = Script(lambda step: step.last.call, Call(echo, text=SECRET))
    Controller(client, script, [echo]).run("1")

    assert "build the call again" in script.outcomes[1].error
    assert script.outcomes[2].result == SECRET


def test_a_huge_result_reaches_decide_whole_and_the_checkpoint_cut(client):
    def download():
        return {"body": "\N{GRINNING FACE}" * 900_000, "lock": threading.Lock()}

    def check(step):
        assert len(step.last.result["body"]) == 900_000
        raise Crash

    crash(client, "1", Call(download), check, tools=[download], state={"notes": "x" * 130_000})
    script = Script()
    Controller(client, script).run("1")
    assert "[cut " in script.outcomes[0].result["body"]


def test_events_lost_after_the_last_checkpoint_are_sent_by_the_resumer(client, monkeypatch):
    def send(event):
        if event.type in doomed:
            doomed.remove(event.type)
            raise Crash
        original(event)

    client.emit("task", "ticket/1", {"name": "refund"})
    doomed, original = ["task", "run_ended"], client._transport.send
    monkeypatch.setattr(client._transport, "send", send)
    script = Script(lambda step: Complete(step.task), Done("refunded"))
    for _ in range(2):
        with pytest.raises(Crash):
            Controller(client, script).run("1", about=["ticket/1"])

    assert Controller(client, die).run("1").summary == "refunded"
    assert script.steps[1].task is None
    assert client.context("run/1").snapshot.run.ok is True


def test_a_checkpoint_of_another_writer_is_not_taken_for_ours(client):
    client.emit("run_checkpoint", "checkpoint/1", {"step": 3, "state": [1, 2]})
    with pytest.raises(contextloop.ContextLoopError, match="that the controller did not write"):
        Controller(client, Script()).run("1")


def test_with_kafka_away_a_run_acts_only_if_it_keeps_no_checkpoints(monkeypatch):
    monkeypatch.setattr("contextloop._controller.checkpoints.FLUSH_SECONDS", 0.2)
    monkeypatch.setattr("contextloop._client.client.CLOSE_SECONDS", 0.1)
    with contextloop.connect(f"127.0.0.1:{free_ports(1)[0]}", timeout=0) as client:
        with pytest.raises(contextloop.Unavailable):
            Controller(client, die).run("1")
        assert Controller(client, Script(remember(n=1)), [echo], checkpoints=False).run("2").state == {"n": 1}


def check_payments(client, directory, offset):
    result = Controller(client, die).run("payments")
    tried, paid = ((directory / name).read_text().split() for name in ("tried", "paid"))
    cut_short = sum(moment == "before_effect" for moment, _ in victim.deaths(offset)[:-1])
    assert (result.ok, result.state) == (True, {"receipts": [number**2 for number in range(victim.STEPS)]})
    assert paid == [str(number) for number in range(victim.STEPS)]
    assert len(tried) == victim.STEPS + cut_short
    assert len(set(tried)) == victim.STEPS, "one idempotency key for each payment"


@pytest.mark.timeout(600)
def test_a_50_step_run_killed_at_every_step_ends_in_the_same_state_and_repeats_no_effect(loops, tmp_path):
    command = [sys.executable, victim.__file__, loops.brokers, loops.namespace, tmp_path]
    exits = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    assert exits == [-signal.SIGKILL] * victim.STEPS + [0]
    with fleet.connect(loops) as client:
        check_payments(client, tmp_path / "killed", 0)


@pytest.mark.parametrize("offset", range(len(victim.MOMENTS)))
def test_so_does_one_that_crashes_at_every_moment_of_every_step(client, tmp_path, offset):
    for fatal in victim.deaths(offset)[:-1]:
        with pytest.raises(Crash):
            victim.run(client, tmp_path, fatal, lambda: die(None))
    victim.run(client, tmp_path)
    check_payments(client, tmp_path, offset)
