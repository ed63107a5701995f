import itertools

import pytest

from contextloop._record import DAY, HOUR, MINUTE
from tests.support.scene import Scene

KEY = "incident/m5.large/high_cpu"


@pytest.fixture
def scene():
    return Scene()


def incident(scene, identity, status="open", ago=0, **payload):
    payload |= {"id": identity, "status": status, "kind": "high_cpu" if status == "open" else None}
    scene.emit("incident", "instance/1", payload, ago, about=["service/a"], labels={"class": "m5.large"})


def fixes(scene):
    return {
        " ".join(step.tool for step in fix.steps): (fix.successes, fix.tries)
        for fix in scene.view.playbook(KEY).fixes
    }


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
def test_a_deploy_on_the_service_explains_an_alert_on_the_instance_in_any_order(scene, order):
    steps = [
        lambda: scene.emit("change", "service/a", {"kind": "deploy", "version": "v2"}, ago=30 * MINUTE),
        lambda: incident(scene, "1", ago=20 * MINUTE),
        lambda: scene.call("run/1", "rollback", about=["instance/1"], ago=15 * MINUTE),
        lambda: incident(scene, "1", "resolved", ago=10 * MINUTE, cause="bad deploy"),
    ]
    for index in order:
        steps[index]()
    stats = scene.view.semantic(KEY).stats
    assert (len(stats.cases), stats.after_change, stats.versions[0].name) == (1, 1, "v2")
    assert (stats.causes[0].name, round(stats.median_seconds_to_resolve)) == ("bad deploy", 600)
    assert fixes(scene) == {"rollback": (1, 1)}


def test_the_base_rate_is_the_share_of_all_time_that_follows_a_change(scene):
    for number in range(120):
        scene.emit("change", "service/a", {"kind": "deploy"})
        scene.now += 10 * MINUTE if number % 2 else 2 * HOUR
        incident(scene, str(number))
        scene.now += MINUTE
        incident(scene, str(number), "resolved")
        scene.now += 5 * HOUR - scene.now % HOUR - (0 if number % 2 else 2 * HOUR)
    summary = scene.view.semantic(KEY).summary
    assert summary == "Last 100 high_cpu on m5.large: 50 began within 30m of a deploy (base rate 10%)."


def test_an_action_counts_only_if_the_incident_then_resolves(scene):
    incident(scene, "1")
    scene.call("run/1", "scale_up", about=["instance/1"])
    scene.call("run/1", "get_metrics", about=["instance/1"], read_only=True)
    scene.call("run/1", "rollback", about=["instance/1"])
    assert fixes(scene) == {}
    incident(scene, "1", "resolved")
    assert fixes(scene) == {"rollback": (1, 1), "scale_up": (0, 1)}


def test_doing_nothing_is_a_candidate(scene):
    incident(scene, "1")
    incident(scene, "1", "resolved")
    incident(scene, "2")
    scene.now += 20 * MINUTE
    scene.call("run/1", "restart", about=["instance/1"])
    incident(scene, "2", "resolved")
    assert fixes(scene) == {"restart": (1, 1), "": (1, 2)}


def test_a_repeated_alert_is_one_incident_and_a_returning_one_is_two(scene):
    for status in ("open", "open", "resolved", "resolved", "open"):
        incident(scene, "1", status)
        scene.now += DAY
    assert [case.resolved is None for case in scene.view.semantic(KEY).stats.cases] == [False, True]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_backfill_may_bring_all_the_changes_before_or_after_all_the_incidents(scene, order):
    def changes(number, ago):
        if number % 10 < 7:
            scene.emit("change", "service/a", {"kind": "deploy"}, ago=ago + 10 * MINUTE)

    def incidents(number, ago):
        incident(scene, str(number), ago=ago)
        scene.call(f"run/{number}", "rollback", about=["instance/1"], ago=ago - MINUTE)
        incident(scene, str(number), "resolved", ago=ago - 2 * MINUTE)

    for index in order:
        for number in range(100):
            (changes, incidents)[index](number, (100 - number) * 5 * HOUR)
    assert scene.view.semantic(KEY).stats.after_change == 70
    assert fixes(scene) == {"rollback": (100, 100)}


def test_later_deploys_on_a_subject_that_lags_do_not_displace_what_was_done(scene):
    opening = {"id": "1", "kind": "high_cpu"}
    for number in range(20):
        scene.emit("change", "service/a", {"kind": "deploy"}, ago=number * MINUTE)
    scene.emit("incident", "instance/1", opening, DAY, labels={"class": "m5.large"})
    scene.call("run/1", "rollback", about=["instance/1"], ago=DAY - MINUTE)
    scene.emit("incident", "instance/1", {"id": "1", "status": "resolved"}, DAY - 2 * MINUTE)
    scene.emit("incident", "service/a", opening, DAY, labels={"class": "m5.large"})
    assert fixes(scene) == {"rollback": (1, 1)}
