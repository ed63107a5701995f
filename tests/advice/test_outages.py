from dataclasses import replace

import pytest

from bench.outage import Scenario, Simulation
from contextloop._advice.outages import TURN_EVERY
from contextloop._memory.semantic import tools
from contextloop._record import MINUTE, SECOND
from contextloop._sources.formats import RUN_SOURCES
from tests.support.guarded import GuardedScene


def fail(scene, tool="charge", runs=3, calls=5, arguments=None, error="HTTP 503", ago=0, **payload):
    for number in range(calls):
        call = {"tool": tool, "arguments": arguments or {"n": number}, "ok": False, "error": error, **payload}
        scene.emit("tool_call", f"run/{number % runs}", call, ago=ago)
    return scene


def test_a_tool_that_is_down_is_blocked_and_no_other():
    scene = fail(GuardedScene())
    verdict = scene.check("run/new", "charge")
    assert verdict.action == "block"
    assert verdict.reason == "charge is down: its last 5 calls, from 3 runs, found it unavailable"
    assert scene.action("run/new", "refund") == "allow"
    assert scene.action("run/new", "charge", stale=True) == "allow"
    scene.emit("run_started", "run/elsewhere", scope="eu")
    assert scene.action("run/elsewhere", "charge") == "allow"


@pytest.mark.parametrize(
    "evidence",
    [
        {"calls": 4},
        {"runs": 2, "calls": 50},
        {"error": "429 Too Many Requests"},
        {"error": "403 Forbidden"},
        {"ago": 6 * MINUTE},
    ],
)
def test_less_is_no_outage(evidence):
    assert fail(GuardedScene(), **evidence).action("run/new", "charge") == "allow"


def test_a_written_rule_says_what_to_do_meanwhile():
    scene = fail(GuardedScene())
    scene.emit("playbook", "doc/rules", {"when": {"tool": "charge", "error": "503"}, "advice": "queue it"})
    assert scene.check("run/new", "charge").reason.endswith("; advice: queue it")


def test_workers_probe_at_different_times_and_none_waits_long():
    scene = fail(GuardedScene(), runs=20, calls=20)
    waits = sorted(scene.check(f"run/w{number}", "charge").retry_after for number in range(20))
    assert 2 <= waits[0] < 4 < 10 < waits[-1] <= 12
    scene.wait(round(waits[0] * SECOND))
    assert [scene.action(f"run/w{number}", "charge") for number in range(20)].count("allow") == 1


@pytest.mark.parametrize(
    ("error", "action"), [("HTTP 503", "block"), (None, "allow"), ("card declined", "allow")]
)
def test_any_answer_to_a_probe_reopens_the_tool(error, action):
    scene = fail(GuardedScene())
    scene.wait(round(scene.check("run/probe", "charge").retry_after * SECOND))
    assert scene.check("run/probe", "charge").reason.endswith("this call is a probe")
    scene.call("run/probe", "charge", {"n": 9}, error)
    assert scene.action("run/other", "charge") == action


def test_a_dependency_that_is_down_holds_back_every_tool_behind_it():
    scene = GuardedScene()
    scene.emit("tool_call", "run/0", {"tool": "refund", "ok": True, "dependency": "bank"})
    fail(scene, dependency="bank")
    assert scene.check("run/new", "refund").reason.startswith("bank is down")
    assert scene.action("run/new", "payout", dependency="bank") == "block"
    assert scene.action("run/new", "charge", dependency="other bank") == "allow"


def test_a_shell_is_not_down_because_runs_poll_a_closed_port():
    scene = fail(GuardedScene(), "bash", arguments={"command": "curl localhost"}, error="Connection refused")
    assert scene.action("run/new", "bash", {"command": "curl localhost"}) == "block"
    assert scene.action("run/0", "bash", {"command": "systemctl start web"}) == "allow"


def test_twenty_workers_waste_few_calls_and_resume_within_seconds():
    scenario = Scenario(down_from=5, down_until=65, ends=85)
    bare, guarded = Simulation(replace(scenario, guard=False)).run(), Simulation(scenario).run()
    assert bare.wasted > 1000
    assert guarded.wasted < bare.wasted / 10
    assert guarded.blocked_before == 0
    assert guarded.resumed < 5


@pytest.mark.parametrize("field", ["source", "owner"])
def test_one_source_or_owner_holds_back_only_itself(field):
    scene = GuardedScene()
    for name in "ab":
        scene.emit("run_started", f"run/{name}", **{field: name})
    for number in range(10):
        scene.call(f"run/{number}", "charge", {"n": number}, "HTTP 503", **{field: "a"})
    assert [scene.action(f"run/{name}", "charge") for name in "ab"] == ["block", "allow"]
    assert "DOWN" not in scene.text("run/b")
    scene.call("run/c", "charge", {}, "HTTP 503", **{field: "c"})
    assert scene.action("run/b", "charge") == "block"


def test_a_source_that_only_names_a_format_is_no_one_host():
    assert {tools.caller(source, None) for source in RUN_SOURCES} == {(None, None)}


def test_failures_to_find_the_service_from_unknown_hosts_only_warn():
    assert fail(GuardedScene(), error="Name or service not known").action("run/new", "charge") == "warn"


@pytest.mark.parametrize("failures_a_second", [1, 20])
def test_a_probe_comes_due_while_another_caller_keeps_failing(failures_a_second):
    scene, waiting = fail(GuardedScene()), {f"run/w{number}" for number in range(10)}
    for _ in range(43):
        fail(scene, calls=failures_a_second).wait(SECOND)
        waiting = {subject for subject in waiting if scene.action(subject, "charge") == "block"}
    assert not waiting


def test_a_run_that_asks_seldom_probes_once_it_has_been_held_back_for_a_turn():
    scene = fail(GuardedScene())
    scene.emit("tool_call", "run/rare", {"tool": "charge", "ok": False, "blocked": True})
    scene.wait(TURN_EVERY)
    assert fail(scene).check("run/rare", "charge").reason.endswith("this call is a probe")
