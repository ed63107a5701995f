"""Counting the runs of each arm, and comparing them."""

import random

import pytest

from contextloop import testing
from contextloop._advice.impact import CONFIDENCE, LEAST_RUNS, _t, comparisons
from contextloop._client.impact_reads import read_impact
from contextloop._events.types import Event, RunEnded, RunStarted, ToolCall
from contextloop._memory import keys, room
from contextloop._memory.episodic.arms import draw
from contextloop._memory.impact import ledger
from contextloop._memory.impact.records import KEPT_DAYS, Cohort
from contextloop._memory.lessons.records import Lessons
from contextloop._memory.procedural.records import Playbook
from contextloop._record import DAY
from contextloop._topology.in_memory import Pipeline
from tests.support.holdout import bill, ids

MONDAY = 20_003 * DAY


def measures(comparison):
    return {each.measure: each for each in comparison.measures}


def impact(client, scope=None, days=30, by="all"):
    return read_impact(client._transport, scope, days, by)


def rows(pipeline):
    return list(map(pipeline.playbook, pipeline.playbooks.scan(keys.IMPACT)))


def simulated(rng, runs, failing, saved=0.0):
    """A cohort's sums. Lengths have a long tail, and failures come in bursts."""
    made = []
    for _ in range(runs):
        failed = int(rng.expovariate(0.3)) + 1 if rng.random() < failing else 0
        calls = int(rng.lognormvariate(1.5, 0.9) * (1 - saved)) + failed
        made.append((calls, failed, rng.random() > (0.5 if failed else 0.03), 0, 0))
    columns = list(zip(*made, strict=True))
    return runs, [sum(each) for each in columns], [sum(x * x for x in each) for each in columns]


def compared(advised, held):
    cohorts = [Cohort(MONDAY, 0.1, False, *advised), Cohort(MONDAY, 0.1, True, *held)]
    return comparisons([Playbook("", lessons=Lessons(cohorts=cohorts))], MONDAY)[0]


def test_the_share_held_out_is_the_one_asked_for_and_a_larger_share_keeps_the_same_runs():
    held = [{n for n in range(10_000) if draw(f"run/{n}", share, None).held_out} for share in (0.1, 0.3, 1)]

    assert [len(each) for each in held] == pytest.approx([1_000, 3_000, 10_000], abs=100)
    assert held[0] < held[1]


def test_it_finds_what_advice_saves_an_agent_that_heeds_it():
    client = testing.connect(share="values", holdout=0.5)
    for number in range(80):
        with client.run(number, goal="Send the March invoice") as run:
            bill(run)

    (found,) = impact(client, days=2)

    assert found.advised_runs + found.held_out_runs == 80
    assert {name: each.finding for name, each in measures(found).items()} == {
        "calls": "lower",
        "failed_calls": "lower",
        "success": "no clear difference",
        "blocked_calls": "no clear difference",
        "tokens": "higher",
    }
    assert measures(found)["calls"].low < -1 < measures(found)["calls"].high


def test_it_finds_a_planted_effect_in_noisy_runs():
    rng = random.Random(1)
    found = [compared(simulated(rng, 1_800, 0.1, saved=0.35), simulated(rng, 200, 0.35)) for _ in range(20)]

    for name, finding in (("calls", "lower"), ("failed_calls", "lower"), ("success", "higher")):
        assert sum(measures(each)[name].finding == finding for each in found) >= 18


@pytest.mark.parametrize(("advised", "held", "failing"), [(30, 30, 0.3), (270, 30, 0.02), (270, 30, 0.3)])
def test_between_equal_arms_it_claims_an_effect_no_more_often_than_its_intervals_allow(
    advised, held, failing
):
    rng, trials = random.Random(2), 600
    found = [compared(simulated(rng, advised, failing), simulated(rng, held, failing)) for _ in range(trials)]

    claims = sum(any(each.finding != "no clear difference" for each in one.measures) for one in found)

    assert claims <= (1 - CONFIDENCE) * trials


def test_the_quantile_is_students():
    # These are the 1 - 0.05 / 6 quantiles for 30, 60 and 120 degrees of freedom.
    assert [_t(30), _t(60), _t(120)] == pytest.approx([2.536, 2.463, 2.428], abs=0.001)


@pytest.mark.parametrize("held", [0, 1, LEAST_RUNS - 1])
def test_it_says_too_few_runs_however_large_the_difference(held):
    found = compared(simulated(random.Random(3), 500, 0), (held, [99 * held] * 5, [99 * 99 * held] * 5))

    assert {(each.finding, each.low) for each in found.measures} == {("too few runs", None)}


def test_a_run_counts_once_through_repeats_and_resumes_and_without_an_end():
    client, names = testing.connect(holdout=0.5), ids(False)
    resumed, crashed = next(names), next(names)
    for ok in (False, True, True):
        with client.run(resumed, about=["shop/1"]) as run:
            run.record("look", ok=ok, error="no such order")
            client.emit("tool_call", run.subject, {"tool": "look", "ok": True}, id="again")
    client.run(crashed).record("look", ok=False, error="no such order")

    (found,) = impact(client, days=2)
    (row,) = client._transport.playbooks_under(keys.IMPACT)

    assert (found.advised_runs, found.held_out_runs) == (2, 0)
    assert [each.advised for each in found.measures[:3]] == [2.5, 1, 0.5]
    assert sum(each.squares[0] for each in row.lessons.cohorts) == 4**2 + 1**2


def test_the_sums_are_the_same_however_events_are_batched():
    def folded(batch):
        rng, pipeline = random.Random(4), Pipeline()
        payloads = {"run_started": RunStarted(holdout=0.5), "run_ended": RunEnded(True)}
        for index in range(400):
            kind = rng.choice(["run_started", "tool_call", "tool_call", "run_ended"])
            payload = payloads.get(kind) or ToolCall("look", rng.random() < 0.7)
            pipeline.fold(Event(kind, f"run/{rng.randrange(60)}", payload), MONDAY + index)
            if index % batch == batch - 1:
                pipeline.learn(MONDAY + index)
        runs = [each.run for each in pipeline.snapshots.rows.values() if each.run and each.run.arm]
        (row,) = rows(pipeline)
        assert sum(each.runs for each in row.lessons.cohorts) == len(runs) > 20
        assert sum(each.squares[0] for each in row.lessons.cohorts) == sum(run.calls**2 for run in runs)
        return row.lessons

    assert folded(1) == folded(50)


def test_the_sums_outlast_snapshots_and_go_after_their_days():
    client = testing.connect(holdout=0.5)
    client.run("1").end()
    client.advance(20 * 86_400)

    assert client.context("run/1").snapshot is None
    assert (len(impact(client)), impact(client, days=10)) == (1, [])
    client.advance(KEPT_DAYS * 86_400)
    assert client._transport.playbooks_under(keys.IMPACT) == []


def test_scopes_periods_and_shares_are_compared_apart():
    pipeline = Pipeline()
    for number, (day, scope, share) in enumerate(
        [(0, "a", 0.1), (6, "b", 0.1), (7, "a", 0.1), (7, None, 0.2)]
    ):
        event = Event("run_started", f"run/{number}", RunStarted(holdout=share), scope=scope)
        pipeline.apply(event, MONDAY + day * DAY + 5)

    def groups(by):
        found = comparisons(rows(pipeline), MONDAY + 8 * DAY, by=by)
        return [(each.group, each.holdout, each.advised_runs + each.held_out_runs) for each in found]

    assert groups("all") == [(None, 0.1, 3), (None, 0.2, 1)]
    assert groups("scope") == [(None, 0.2, 1), ("a", 0.1, 2), ("b", 0.1, 1)]
    assert groups("week") == [("2024-10-07", 0.1, 2), ("2024-10-14", 0.1, 1), ("2024-10-14", 0.2, 1)]
    assert len(groups("day")) == 4


def test_the_rows_are_bounded_in_size_and_number(monkeypatch):
    monkeypatch.setitem(room.CAPS, "impact", room.Cap(2, 3))
    monkeypatch.setattr(ledger, "COHORTS", 5)
    pipeline = Pipeline()
    for number in range(1, 100):
        started = RunStarted(holdout=number / 100)
        pipeline.apply(Event("run_started", f"run/{number}", started, scope=str(number // 20)), MONDAY)

    assert (len(rows(pipeline)), max(len(row.lessons.cohorts) for row in rows(pipeline))) == (3, 5)
