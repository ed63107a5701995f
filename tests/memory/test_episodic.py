import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextloop._events.json_form import parse_event
from contextloop._events.validation import Validator
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.episodic.fold import fold, fork
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.episodic.state import pending_tasks
from contextloop._memory.observations import Observations
from contextloop._record import DAY, HOUR, MINUTE, SECOND
from contextloop._wire import codec
from tests.support.scene import START, Scene
from tests.support.strategies import events, seeded


@pytest.fixture
def scene():
    return Scene()


def test_the_window_keeps_the_last_100_events_and_says_what_it_dropped(scene):
    for number in range(130):
        scene.emit("ping", "a", number)
    snapshot = scene.snapshot("a")
    assert [entry.text for entry in snapshot.recent] == [str(number) for number in range(30, 130)]
    assert (snapshot.events, snapshot.dropped) == (130, {"recent": 30})


def test_reads_and_logs_push_out_neither_actions_nor_messages(scene):
    scene.emit("user_message_sent", "a", {"text": "help"})
    scene.call("a", "restart")
    for number in range(150):
        scene.call("a", "look", {"page": number}, read_only=True)
        scene.emit("log", "a", {"message": f"pool exhausted after {number} ms"})
    snapshot = scene.snapshot("a")
    assert [entry.name for entry in snapshot.actions] == ["restart"]
    assert [entry.text for entry in snapshot.messages] == ["help"]
    assert [group.count for group in snapshot.logs] == [150]


def test_one_off_log_lines_do_not_push_out_the_flood(scene):
    for word in "abcdefghijklmnopqrstuvwxyz":
        scene.emit("log", "a", "pool exhausted")
        scene.emit("log", "a", "pool exhausted")
        scene.emit("log", "a", f"{word}orp")
    assert max(group.count for group in scene.snapshot("a").logs) == 52


@seeded
@given(st.permutations(range(5)))
def test_the_newest_fact_link_and_task_win_in_any_order(order):
    scene = Scene()
    for age in order:
        scene.fact("a", "price", age, ago=age * SECOND)
        scene.emit("link", "a", {"relation": "r", "target": "b", "removed": age == 0}, ago=age * SECOND)
        scene.emit("task", "a", {"name": "t", "done": age == 0}, ago=age * SECOND)
    snapshot = scene.snapshot("a")
    assert (snapshot.facts[0].value, snapshot.links[0].removed, snapshot.tasks[0].done) == ("0", True, True)


def test_a_fact_keeps_the_last_different_value(scene):
    for value in ("$29", "$39", "$49", "$49"):
        scene.fact("a", "price", value)
    (fact,) = scene.snapshot("a").facts
    assert (fact.value, fact.previous) == ('"$49"', '"$39"')


def test_a_clock_that_runs_ahead_does_not_win(scene):
    scene.fact("a", "price", 1, ago=-DAY)
    scene.fact("a", "price", 2)
    assert scene.snapshot("a").facts[0].value == "2"


def test_facts_past_the_cap_drop_the_oldest_visibly(scene):
    for number in range(CAPS["facts"] + 3):
        scene.fact("a", f"f{number}", number)
    assert scene.snapshot("a").facts[0].name == "f3"
    assert "DROPPED from a, past its caps: 3 facts" in scene.text("a")


def test_tasks_queue_by_priority_then_due_time(scene):
    scene.emit("task", "a", {"name": "low"})
    scene.emit("task", "a", {"name": "later", "priority": 1, "due": START + HOUR})
    scene.emit("task", "a", {"name": "some day", "priority": 1})
    scene.emit("task", "a", {"name": "sooner", "priority": 1, "due": START + MINUTE})
    assert [task.name for task in pending_tasks(scene.snapshot("a"))] == [
        "sooner",
        "later",
        "some day",
        "low",
    ]


def test_a_retry_counts_once_among_the_last_256_ids(scene):
    for number in (*range(256), 0):
        scene.emit("ping", "a", id=number, about=["b"])
    assert scene.snapshot("a").events == scene.snapshot("b").events == 256


def test_two_subjects_may_use_one_id_about_a_third(scene):
    scene.emit("ping", "a", id="1", about=["c"])
    scene.emit("ping", "b", id="1", about=["c"])
    assert [entry.origin for entry in scene.snapshot("c").recent] == ["a", "b"]


def test_a_checkpoint_from_a_fenced_holder_is_ignored(scene):
    for step, attempt, holder in [
        (1, 1, "a"),
        (1, 2, "b"),
        (5, 1, "a"),
        (5, 2, "c"),
        (2, 2, "b"),
        (0, 2, "b"),
    ]:
        scene.emit("run_checkpoint", "c", {"step": step, "attempt": attempt, "holder": holder})
    checkpoint = scene.snapshot("c").checkpoint
    assert (checkpoint.step, checkpoint.holder) == (2, "b")


def test_a_claim_takes_the_run_without_rolling_it_back(scene):
    scene.emit("run_checkpoint", "c", {"step": 7, "state": "kept", "attempt": 1, "holder": "a"})
    scene.emit("run_checkpoint", "c", {"step": 0, "attempt": 2, "holder": "b"})
    checkpoint = scene.snapshot("c").checkpoint
    assert (checkpoint.step, checkpoint.state, checkpoint.holder) == (7, '"kept"', "b")


def test_idle_runs_expire_and_facts_stay(scene):
    scene.call("run/1", "t", ago=400 * DAY)
    scene.fact("doc/1", "price", 1)
    scene.emit("ping", "host/1")
    scene.wait(6 * DAY)
    assert scene.snapshot("run/1")
    scene.wait(2 * DAY)
    assert scene.view.snapshots.get("run/1").erased
    scene.wait(30 * DAY)
    scene.wait(2 * DAY)
    assert list(scene.view.snapshots.rows) == ["doc/1"]


@seeded
@given(st.lists(events, max_size=25))
def test_a_snapshot_folds_the_same_when_stored_or_forked_between_events(forms):
    kept, stored = Snapshot("run/1"), Snapshot("run/1")
    for form in forms:
        event = Validator().validate(parse_event(form))
        before, twin = copy.deepcopy(kept), fork(kept)
        fold(twin, event, START, Observations())
        assert kept == before
        kept = twin
        fold(stored, event, START, Observations())
        stored = codec.decode(Snapshot, codec.encode(stored))
    assert stored == kept


def test_a_snapshot_stays_bounded_however_much_it_is_sent(scene, monkeypatch):
    monkeypatch.setitem(CAPS, "incidents", 100)

    def fill(numbers):
        for number in numbers:
            text = f"{number} " + "long words " * 500
            scene.call("a", f"tool{number}", {"text": text}, error=text, id=number)
            scene.fact("a", text, text)
            scene.emit("chat_message", "a", text, labels={f"l{number}": text})
            scene.emit("task", "a", {"name": text})
            scene.emit("change", "a", {"summary": text})
            scene.emit("incident", "a", {"kind": f"k{number}", "summary": text})
        return len(codec.encode(scene.snapshot("a")))

    full = fill(range(100, 360))
    assert fill(range(360, 500)) < 1.02 * full
    assert full < 96 * 1024
