import pytest

from contextloop._memory.procedural.errors import advise, replay
from tests.support.guarded import GuardedScene

ORDER = {"order": 7}
CLOSED = ("refund", ORDER, "order is closed")
REFUND = ("refund", ORDER)


@pytest.fixture
def scene():
    return GuardedScene()


def run(scene, *calls, times=1, ok=None, **envelope):
    for _ in range(times):
        subject = f"run/{scene.now}"
        for call in calls:
            scene.call(subject, *call, **envelope)
        scene.emit("run_ended", subject, {"ok": ok}, **envelope)


def bash(command, error=None):
    return "bash", {"command": command}, error


INSTALL = bash("pytest", "pytest: command not found"), bash("pip install pytest"), bash("pytest")


@pytest.mark.parametrize(
    ("calls", "ok", "advice"),
    [
        ([REFUND], None, "retry unchanged"),
        ([("refund", {"order": 7, "force": True})], None, "change force"),
        ([("reopen", ORDER), REFUND], None, "reopen then retry"),
        ([("think",), ("get_order",), ("reopen", ORDER), ("get_user",), REFUND], None, "reopen then retry"),
        ([("get_a",), ("get_b",), ("get_c",), ("get_d",), ("reopen",), REFUND], None, "reopen then retry"),
        ([("get_order",), ("refund", {"order": 8})], None, "get_order then change order"),
        ([("nudge", {}, "no"), ("fetch_token",), REFUND], None, "fetch_token then retry"),
        ([("get_order",), ("credit", ORDER), ("notify",)], True, "credit instead"),
        ([("get_order",), ("think",)], True, "doing nothing"),
    ],
)
def test_a_fix_is_what_lay_between_a_failure_and_its_end(scene, calls, ok, advice):
    run(scene, CLOSED, *calls, ok=ok)
    assert advise(scene.playbook("refund")) == f"fixed by {advice} 1/1"


@pytest.mark.parametrize("ok", [False, None])
def test_that_the_next_call_succeeded_proves_nothing(scene, ok):
    run(scene, CLOSED, ("credit", ORDER), ok=ok, times=3)
    assert advise(scene.playbook("refund")) is None


def test_outages_and_blocked_calls_teach_no_playbook(scene):
    run(scene, ("charge", {}, "HTTP 503"), ("dance",), ("charge", {}), ok=True)
    assert not scene.view.playbooks.scan("error/")
    scene.call("run/1", *CLOSED)
    scene.emit("tool_call", "run/1", {"tool": "refund", "arguments": ORDER, "ok": False, "blocked": True})
    scene.call("run/1", *REFUND, "HTTP 503")
    assert scene.playbook("refund").fixes == []


def test_a_long_record_outranks_a_lucky_one(scene):
    run(scene, CLOSED, ("pray",), REFUND)
    run(scene, CLOSED, ("reopen",), REFUND, times=8)
    run(scene, CLOSED, ("reopen",), CLOSED, times=2)
    assert advise(scene.playbook("refund")) == "fixed by reopen then retry 8/10"


def test_old_evidence_fades(scene):
    run(scene, CLOSED, ("old_way",), REFUND, times=150)
    run(scene, CLOSED, ("new_way",), REFUND, times=80)
    assert advise(scene.playbook("refund")).startswith("fixed by new_way then retry 80/80")


def test_scopes_and_copies_on_other_subjects_do_not_add_up(scene):
    run(scene, *INSTALL, scope="a", about=["repo/a", "team/1"])
    run(scene, INSTALL[0], scope="b")
    assert advise(scene.playbook("bash:pytest", "a")).endswith("1/1")
    assert advise(scene.playbook("bash:pytest", "b")) is None


def test_a_command_is_published_and_replayed_once_three_runs_have_used_it(scene):
    run(scene, *INSTALL, times=2)
    assert b"pip install pytest" not in scene.fleet_bytes()
    assert replay(scene.playbook("bash:pytest"), {"command": "pytest -x"}) is None
    run(scene, *INSTALL)
    playbook = scene.playbook("bash:pytest")
    assert advise(playbook) == "fixed by bash(pip install pytest) then retry 3/3"
    assert replay(playbook, {"command": "pytest -x"}) == [
        ("bash", {"command": "pip install pytest"}),
        ("bash", {"command": "pytest -x"}),
    ]


def test_one_owners_runs_count_as_one(scene):
    run(scene, INSTALL[0], bash("source /home/alice/env"), INSTALL[2], times=6, owner="user/alice")
    assert b"alice" not in scene.fleet_bytes()


def test_a_command_with_a_secret_is_never_replayed(scene):
    run(scene, INSTALL[0], bash("login --token abc123"), INSTALL[2], times=4)
    assert replay(scene.playbook("bash:pytest"), {"command": "pytest"}) is None


def test_other_values_and_keys_stay_private_however_many_runs_use_them(scene):
    failure = ("mail", {"to": "alice smith"}, "no address for alice smith")
    steps = ("search", {"query": "alice"}), ("add", {"alice@example.com": 1}), ("mail", {"to": "alice jones"})
    run(scene, failure, *steps, times=5)
    assert advise(scene.playbook("mail")) == "fixed by search then add then change to 5/5"
    assert b"alice" not in scene.fleet_bytes()
    assert replay(scene.playbook("mail"), {"to": "bob"}) is None


@pytest.mark.parametrize("shared", ["size", "scale.size"])
def test_an_allow_listed_value_and_copies_make_a_changed_call(shared):
    scene = GuardedScene([shared])
    for host in "abc":
        run(scene, ("scale", {"host": host, "size": "xl"}, "too big"), ("scale", {"host": host, "size": "l"}))
    playbook = scene.playbook("scale")
    assert advise(playbook) == "fixed by change size to l 3/3"
    assert replay(playbook, {"host": "z", "size": "xl"}) == [("scale", {"host": "z", "size": "l"})]
    assert replay(playbook, {"size": "xl"}) is None


def test_a_copy_may_go_by_another_name(scene):
    for order in range(3):
        failed = {"order": order}
        run(scene, ("refund", failed, "closed"), ("reopen", {"id": order}), ("refund", failed))
    assert replay(scene.playbook("refund"), {"order": 9}) == [("reopen", {"id": 9}), ("refund", {"order": 9})]


def test_a_fix_is_not_replayed_when_its_steps_leave_out_a_write(scene):
    run(scene, *INSTALL[:2], bash("pip install pluggy"), INSTALL[2], times=4)
    assert replay(scene.playbook("bash:pytest"), {"command": "pytest"}) is None


def test_a_fix_is_not_replayed_when_its_command_varies(scene):
    for package in "abc" * 3:
        run(scene, INSTALL[0], bash(f"pip install {package}"), INSTALL[2])
    assert replay(scene.playbook("bash:pytest"), {"command": "pytest"}) is None


def test_a_fix_that_stops_working_stops_being_replayed(scene):
    run(scene, *INSTALL, times=4)
    run(scene, *INSTALL[:2], INSTALL[0], times=2)
    assert replay(scene.playbook("bash:pytest"), {"command": "pytest"}) is None


def test_a_playbook_stays_small_whatever_is_tried(scene):
    for number in range(200):
        run(scene, INSTALL[0], bash(f"tool{number % 40} {number}"), INSTALL[2])
    fixes = scene.playbook("bash:pytest").fixes
    assert len(fixes) == 16
    assert max(len(fix.usages) for fix in fixes) <= 4
