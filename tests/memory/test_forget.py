import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextloop._memory.episodic.erasure import owners
from contextloop._record import DAY, SECOND
from contextloop._wire import codec
from tests.support.scene import Scene
from tests.support.strategies import events, seeded


@pytest.fixture
def scene():
    return Scene()


def stored(scene):
    view = scene.view
    records = [*view.snapshots.rows.values()]
    records += [view.semantic(key) for key in view.semantics.scan("")]
    records += [view.playbook(key) for key in view.playbooks.scan("")]
    return b"".join(map(codec.encode, records))


def test_forget_erases_the_subject_what_it_owns_and_its_entries_elsewhere(scene):
    scene.fact("user/alice", "city", "PRIVATE")
    scene.emit("run_started", "run/1", owner="user/alice", about=["service/a"])
    scene.call("run/1", "t", {"name": "PRIVATE"}, error="no user 'PRIVATE'", about=["service/a"])
    scene.emit("run_checkpoint", "checkpoint/1", {"step": 1, "state": "PRIVATE"}, owner="run/1")
    scene.fact("doc/faq", "public", "kept")
    scene.emit("user_message_sent", "doc/faq", "PRIVATE", owner="user/alice")
    scene.emit("playbook", "rule/1", {"when": {"tool": "t"}, "advice": "PRIVATE"}, owner="user/alice")
    scene.call("run/2", "t", owner="user/bob", about=["service/a"])
    assert b"PRIVATE" in stored(scene)

    scene.emit("forget", "user/alice")

    assert b"PRIVATE" not in stored(scene)
    left = {subject for subject in scene.view.snapshots.rows if scene.snapshot(subject)}
    assert left == {"doc/faq", "service/a", "run/2"}
    assert [entry.origin for entry in scene.snapshot("service/a").recent] == ["run/2"]
    assert "kept" in scene.text("doc/faq")


def test_a_subject_with_two_owners_loses_only_the_entries_of_one(scene):
    scene.fact("ticket/1", "address", "PRIVATE", owner="user/alice")
    scene.fact("ticket/1", "address", "unknown", owner="user/bob")
    scene.emit("forget", "user/alice")
    assert b"PRIVATE" not in stored(scene)
    assert "unknown" in scene.text("ticket/1")


def test_a_late_event_cannot_bring_it_back_but_a_new_one_starts_afresh(scene):
    scene.fact("user/alice", "a", "PRIVATE")
    scene.emit("forget", "user/alice")
    scene.fact("user/alice", "b", "PRIVATE", ago=SECOND)
    scene.fact("run/1", "c", "PRIVATE", ago=SECOND, owner="user/alice")
    scene.emit("ping", "run/2", ago=SECOND, about=["user/alice"])
    assert scene.snapshot("user/alice") is None
    scene.fact("user/alice", "d", "new")
    assert [fact.name for fact in scene.snapshot("user/alice").facts] == ["d"]
    assert b"PRIVATE" not in stored(scene)


def test_subjects_that_own_each_other_are_both_erased(scene):
    scene.emit("ping", "a", owner="b")
    scene.emit("ping", "b", owner="a")
    scene.emit("forget", "a")
    assert (scene.snapshot("a"), scene.snapshot("b")) == (None, None)


def test_the_index_and_the_markers_empty_themselves(scene):
    scene.call("run/1", "t", owner="user/alice")
    scene.emit("forget", "user/bob")
    for _ in range(3):
        scene.wait(8 * DAY)
    assert scene.view.snapshots.rows == scene.view._owners.rows == {}


@seeded
@given(st.lists(events, max_size=25), st.sampled_from(["user/a", "run/1"]))
def test_nothing_of_a_forgotten_owner_is_left(forms, owner):
    scene = Scene()
    for form in forms:
        scene.emit(**form)
    scene.wait(2 * DAY)
    scene.emit("forget", owner)
    assert scene.snapshot(owner) is None
    assert all(owner not in owners(snapshot) for snapshot in scene.view.snapshots.rows.values())
