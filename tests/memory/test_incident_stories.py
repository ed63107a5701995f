import json

import pytest

from contextloop._events.times import format_time
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.episodic.stories import story_of
from contextloop._record import HOUR, MINUTE
from contextloop._sources.alertmanager import from_notification
from contextloop._sources.cdevents import from_cdevent
from contextloop._sources.github import from_github
from tests.support.scene import START, Scene

CART = "service/cart"
OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def scene():
    return Scene()


def at(minute):
    return format_time(START - HOUR + minute * MINUTE)


def by_github(scene, minute, sha, task="deploy"):
    deployment = {"id": minute, "sha": sha, "ref": "main", "task": task, "created_at": at(minute)}
    body = {"repository": {"name": "cart", "full_name": "shop/cart"}, "deployment": deployment}
    (event,) = from_github({"x-github-event": "deployment"}, json.dumps(body).encode())
    scene.view.apply(event, scene.now)


def by_cdevents(scene, minute, sha):
    verb = "rolledback" if minute > 20 else "upgraded"
    context = {"id": str(minute), "source": "/cd", "type": f"dev.cdevents.service.{verb}.0.2.0"}
    content = {"environment": {"id": "prod"}, "artifactId": f"pkg:oci/cart@{sha}"}
    event = {"context": context | {"timestamp": at(minute)}, "subject": {"id": "cart", "content": content}}
    scene.view.apply(from_cdevent(event), scene.now)


def by_hand(scene, minute, sha):
    scene.emit("change", CART, {"kind": "deploy", "version": sha}, timestamp=at(minute))


def alert(scene, labels, began, ended=None):
    said = {"labels": {"alertname": "Errors", **labels}, "startsAt": at(began)}
    said |= {"status": "resolved", "endsAt": at(ended)} if ended else {"endsAt": "0001-01-01T00:00:00Z"}
    (event,) = from_notification({"alerts": [said]}, snapshots=scene.snapshot)
    scene.view.apply(event, scene.now)
    return event.subject


def story(scene, subject):
    snapshot = scene.snapshot(subject)
    return story_of(scene.snapshot, snapshot, snapshot.incidents[-1])


@pytest.mark.parametrize("deploy", [by_github, by_cdevents, by_hand])
@pytest.mark.parametrize(
    "labels",
    [
        {"service": "cart"},
        {"service": "cart", "instance": "10.0.0.7:80"},
        {"job": "kube-state-metrics", "namespace": "shop", "pod": "cart-7d9f8b6c5d-q2x4z"},
        {"job": "kube-state-metrics", "namespace": "shop", "deployment": "cart"},
    ],
)
def test_an_alert_shows_the_deploy_before_it_and_the_rollback_that_resolved_it(scene, deploy, labels):
    deploy(scene, -600, OLD)
    deploy(scene, 10, NEW)
    subject = alert(scene, labels, 20)
    deploy(scene, 30, OLD)
    assert ([act.name for act in story(scene, subject).tried], story(scene, subject).resolved_by) == (
        ["rollback"],
        None,
    )
    alert(scene, labels, 20, 35)
    deploy(scene, 50, "c" * 40)
    (change,), (tried,), resolved_by, is_partial = story(scene, subject)
    assert (change.name, change.text[:12], tried.name, tried.text[:12]) == (
        "deploy",
        NEW[:12],
        "rollback",
        OLD[:12],
    )
    assert (resolved_by, is_partial) == (tried, False)
    alert(scene, labels, 55)
    assert "Resolved Errors after: rollback 1/1" in scene.text(subject)


def test_a_call_about_two_of_its_subjects_is_one_act_and_a_failed_one_gets_no_credit(scene):
    scene.emit("incident", "pod/1", {"kind": "down"}, about=[CART])
    scene.call("run/1", "restart", about=["pod/1", CART])
    scene.call("run/1", "scale", error="no", about=[CART])
    scene.emit("incident", "pod/1", {"kind": "down", "status": "resolved"})
    told = story(scene, "pod/1")
    assert [(act.name, act.ok, act.subject) for act in told.tried] == [
        ("restart", True, "run/1"),
        ("scale", False, "run/1"),
    ]
    assert told.resolved_by == told.tried[0]
    for _ in range(CAPS["actions"]):
        scene.call("run/2", "tidy", about=[CART])
    assert story(scene, "pod/1").is_partial


def test_a_deployment_may_say_that_it_is_a_rollback(scene):
    alert(scene, {"service": "cart"}, 20)
    by_github(scene, 30, OLD, "deploy:rollback")
    assert [act.name for act in story(scene, CART).tried] == ["rollback"]


def test_a_resolution_reaches_the_subjects_of_its_opening(scene):
    scene.emit("incident", "pod/1", {"id": "1", "kind": "down"}, about=[CART])
    assert firing(scene) == ["1"]
    scene.emit("incident", "pod/1", {"id": "1", "status": "resolved"})
    assert firing(scene) == []


def firing(scene):
    return [each.id for each in scene.snapshot(CART).incidents if each.resolved is None]


def fire(scene, numbers, status="open", **envelope):
    for number in numbers:
        said = {"id": str(number), "kind": "slow", "status": status, "summary": f"alert {number}"}
        scene.emit("incident", CART, said, **envelope)


@pytest.mark.parametrize("count", [12, 300])
def test_no_firing_alert_vanishes(scene, count):
    fire(scene, range(count))
    assert f"OPEN {count} incidents on {CART}, including {count} slow" in scene.text(CART)
    fire(scene, range(4, count), "resolved")
    assert firing(scene) == ["0", "1", "2", "3"]
    assert scene.text(CART).count("OPEN slow") == 4


def test_alerts_that_read_alike_are_counted(scene):
    for disk in "ab":
        alert(scene, {"service": "cart", "disk": disk}, 1)
    assert f"OPEN 2 incidents on {CART}" in scene.text(CART)


def test_past_the_cap_the_lost_alerts_are_counted(scene, monkeypatch):
    monkeypatch.setitem(CAPS, "incidents", 20)
    fire(scene, range(25))
    assert (len(firing(scene)), scene.snapshot(CART).dropped) == (20, {"incidents": 5})
    assert "past its caps: 5 incidents" in scene.text(CART)


def test_the_count_of_open_incidents_leaves_out_other_owners(scene):
    scene.emit("fact", CART, {"name": "tier", "value": 1})
    fire(scene, range(9), owner="user/ann")
    fire(scene, range(9, 20), owner="user/bob")
    scene.emit("run_started", "run/1", {"reads": [CART]}, owner="user/ann")
    assert f"OPEN 9 incidents on {CART}" in scene.text("run/1")


def test_a_lasting_alert_keeps_its_summary_while_another_flaps(scene):
    fire(scene, ["lasting"])
    for _ in range(110):
        fire(scene, ["flapping"])
        fire(scene, ["flapping"], "resolved")
    text = scene.text(CART)
    assert ("alert lasting" in text, text.count("RESOLVED")) == (True, 1)
    assert len(scene.snapshot(CART).incidents) == 101


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (1, 0, 2, 3), (1, 2, 0, 3), (2, 1, 0, 3), (2, 3, 1, 0)])
def test_one_kind_twice_with_no_id_is_two_incidents(scene, order):
    said = [{"summary": "first"}, {"status": "resolved"}, {"summary": "second"}, {"status": "resolved"}]
    for index in order:
        scene.emit("incident", CART, {"kind": "slow", **said[index]}, timestamp=at(index))
    found = sorted(
        (format_time(each.opened), format_time(each.resolved), each.summary)
        for each in scene.snapshot(CART).incidents
    )
    assert found == [(at(0), at(1), "first"), (at(2), at(3), "second")]
    assert len(scene.view.semantic("incident/slow").stats.cases) == 2
