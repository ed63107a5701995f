import pytest

from contextloop._advice.guard import BLOCK_LASTS, WARNING_LASTS
from contextloop._memory import keys
from contextloop._memory.semantic.caps import SUSPECT_CALLS, SUSPECT_LIFE, SUSPECT_NAMES
from contextloop._record import MINUTE, SECOND
from tests.support.guarded import GuardedScene

ORDER = {"order": 7}


@pytest.fixture
def scene():
    return GuardedScene()


@pytest.fixture
def failed(scene):
    scene.emit("run_started", "run/1", about=["ticket/1"], payload={"reads": ["doc/policy"]})
    scene.call("run/1", "refund", ORDER, "order is closed", about=["ticket/1"])
    return scene


def test_an_identical_call_is_blocked_and_no_other(failed):
    verdict = failed.check("run/1", "refund", ORDER)
    assert verdict.action == "block"
    assert verdict.reason == 'this refund call failed with "order is closed", and nothing has changed since'
    assert verdict.retry_after == BLOCK_LASTS / SECOND
    assert failed.action("run/1", "refund", {"order": 8}) == "allow"
    assert failed.action("run/1", "reopen", ORDER) == "allow"
    assert failed.action("run/2", "refund", ORDER) == "allow"


def test_the_order_of_arguments_is_no_change(scene):
    scene.call("run/1", "move", {"a": 1, "b": 2}, "no")
    assert scene.action("run/1", "move", {"b": 2, "a": 1}) == "block"


def test_long_calls_that_differ_only_in_the_middle_are_not_identical(scene):
    first, second = ({"text": "a" * 9000 + middle + "a" * 9000} for middle in "xy")
    scene.call("run/1", "save", first, "no")
    assert (scene.action("run/1", "save", first), scene.action("run/1", "save", second)) == ("block", "allow")


def test_reads_thoughts_logs_and_failed_writes_change_nothing(failed):
    for number in range(120):
        failed.call("run/1", "get_order", {"order": number})
    failed.call("run/1", "think", {"thought": "hm"})
    failed.call("run/1", "reopen", ORDER, "cannot")
    failed.emit("log", "run/1", {"message": "hello"})
    failed.emit("assistant_message", "run/1", {"text": "I will try again"})
    failed.emit("tool_call", "run/1", {"tool": "refund", "arguments": ORDER, "ok": False, "blocked": True})
    assert failed.action("run/1", "refund", ORDER) == "block"


@pytest.mark.parametrize(
    "change",
    [
        lambda scene: scene.call("run/1", "reopen", ORDER),
        lambda scene: scene.call("run/1", "bash", {"command": "sleep 5"}),
        lambda scene: scene.call("run/2", "reopen", ORDER, about=["ticket/1"]),
        lambda scene: scene.fact("doc/policy", "refunds", "always"),
        lambda scene: scene.emit("change", "ticket/1", {"kind": "config"}),
        lambda scene: scene.emit("user_message_sent", "run/1", {"text": "I have reopened it"}),
    ],
)
def test_a_change_lifts_the_block(failed, change):
    change(failed)
    assert failed.action("run/1", "refund", ORDER) == "allow"


def test_a_block_lapses_into_a_warning_and_then_into_nothing(failed):
    failed.wait(round(failed.check("run/1", "refund", ORDER).retry_after * SECOND))
    assert failed.action("run/1", "refund", ORDER) == "warn"
    failed.wait(WARNING_LASTS)
    assert failed.action("run/1", "refund", ORDER) == "allow"


def test_a_call_with_a_secret_may_differ_in_it(scene):
    scene.call("run/1", "login", {"password": "first"}, "wrong password")
    assert scene.action("run/1", "login", {"password": "second"}) == "warn"


def test_a_reply_that_did_not_parse_may_have_been_torn(scene):
    scene.call("run/1", "get_order", ORDER, "Expecting value: line 1 column 1 (char 0)")
    assert scene.action("run/1", "get_order", ORDER) == "warn"


def test_a_class_whose_retries_work_is_not_blocked_until_they_stop_working(scene):
    def run(name, *errors):
        for error in errors:
            scene.call(f"run/{name}", "reserve", {"seat": name}, error)
        return scene.action(f"run/{name}", "reserve", {"seat": name})

    assert run(1, "version conflict") == "block"
    run(2, *["version conflict"] * 9, None)
    assert run(3, "version conflict") == "allow"
    for name in range(4, 8):
        run(name, "version conflict", "version conflict")
    assert run(8, "version conflict") == "block"


@pytest.mark.parametrize("error", ["HTTP 503", "429 Too Many Requests"])
def test_retrying_what_is_unavailable_or_throttled_is_never_blocked_as_a_repeat(scene, error):
    actions = []
    for _ in range(8):
        scene.call("run/1", "charge", ORDER, error)
        actions.append(scene.action("run/1", "charge", ORDER))
    assert actions == ["allow"] * 2 + ["warn"] * 6


@pytest.mark.parametrize(
    ("tool", "arguments", "error"),
    [
        ("job_status", {"job": 1}, None),
        ("job_result", {"job": 1}, "job 1 is not ready"),
        ("job_result", {"job": 1}, "the export is still running"),
        ("bash", {"command": "sleep 2; test -f done"}, "exit 1"),
    ],
)
def test_polling_is_never_a_loop(scene, tool, arguments, error):
    for _ in range(30):
        assert scene.action("run/1", tool, arguments) == "allow"
        scene.call("run/1", tool, arguments, error)


def test_many_runs_may_poll_for_one_thing(scene):
    for number in range(10):
        assert scene.action(f"run/{number}", "job_result", {"job": 1234}) == "allow"
        scene.call(f"run/{number}", "job_result", {"job": 1234}, "job 1234 is not ready")


def test_a_flood_of_not_found_holds_back_nothing_else(scene):
    for number in range(1000, 1600):
        error = f"order_id {number} not found in store main"
        scene.call(f"run/{number % 20}", "get_order", {"order_id": number, "store": "main"}, error)
    for subject in ("run/0", "run/new"):
        assert scene.action(subject, "get_order", {"order_id": 5, "store": "main"}) == "allow"
        assert scene.action(subject, "refund", {"order_id": 1599}) == "allow"
    stats = scene.view.semantic(keys.suspects_key("get_order", None)).stats
    assert (len(stats.calls), len(stats.names)) == (SUSPECT_CALLS, SUSPECT_NAMES)


def test_another_runs_failure_on_the_same_subject_warns(failed):
    failed.wait(20 * MINUTE)
    failed.emit("run_started", "run/2", about=["ticket/1"])
    for subject in ("run/2", "ticket/1"):
        verdict = failed.check(subject, "refund", ORDER)
        assert verdict.action == "warn"
        assert verdict.reason == 'this refund call failed for run/1 on ticket/1 with "order is closed"'
    failed.call("run/3", "refund", ORDER, about=["ticket/1"])
    assert failed.action("run/2", "refund", ORDER) == "allow"


def test_a_warning_quotes_nothing_of_another_owner(scene):
    scene.call("run/alice", "sync", {}, "quota of 'alice' is 0", about=["team/1"], owner="user/alice")
    scene.emit("run_started", "run/bob", about=["team/1"], owner="user/bob")
    verdict = scene.check("run/bob", "sync")
    assert verdict.action == "warn"
    assert "alice" not in verdict.reason


def test_a_call_that_keeps_failing_across_the_fleet_warns_until_it_works(scene):
    actions = []
    for number in range(4):
        actions.append(scene.action(f"run/{number}", "refund", ORDER))
        scene.call(f"run/{number}", "refund", ORDER, "closed")
    assert actions[:2] == ["allow", "allow"]
    assert scene.check("run/9", "refund", ORDER).reason == 'this refund call failed in 4 runs with "closed"'
    scene.call("run/5", "refund", ORDER)
    assert scene.action("run/9", "refund", ORDER) == "allow"


def test_one_run_cannot_condemn_a_call_for_the_fleet(scene):
    for _ in range(10):
        scene.call("run/1", "deploy", {"app": "shop"}, "app 'shop' is broken")
        scene.call("run/1", "edit")
    assert scene.action("run/2", "deploy", {"app": "shop"}) == "allow"


def query(text):
    return {"query": f"SELECT {text}"}


def blame_users(scene, **envelope):
    for number in range(3):
        error = "Table 'shop.users' doesn't exist"
        scene.call(f"run/{number}", "sql", query(f"c{number} FROM users"), error, **envelope)


def test_a_name_that_errors_blamed_warns_in_any_call_until_it_works(scene):
    blame_users(scene)
    verdict = scene.check("run/9", "sql", query("count(*) FROM Users"))
    assert verdict.reason == '`users` made 3 sql:SELECT calls fail with "Table <name> doesn\'t exist"'
    assert scene.action("run/9", "sql", query("* FROM orders")) == "allow"
    assert scene.action("run/9", "sql", {"query": "CREATE TABLE users (id int)"}) == "allow"
    assert b"users" not in scene.fleet_bytes()
    scene.call("run/8", "sql", query("1 FROM users"))
    assert scene.action("run/9", "sql", query("2 FROM users")) == "allow"


def test_suspects_hold_in_their_scope_and_for_a_time(scene):
    blame_users(scene, scope="eu")
    for scope in ("eu", "us"):
        scene.emit("run_started", f"run/{scope}", scope=scope)
    assert [scene.action(f"run/{s}", "sql", query("* FROM users")) for s in ("eu", "us")] == ["warn", "allow"]
    scene.now += SUSPECT_LIFE
    assert scene.action("run/eu", "sql", query("* FROM users")) == "allow"


@pytest.mark.parametrize(("second_error", "action"), [("no", "warn"), (None, "allow")])
def test_one_failure_elsewhere_warns_only_where_it_has_foretold_the_next(scene, second_error, action):
    for number in range(8):
        scene.call(f"run/a{number}", "build", {"target": number}, "no")
        scene.call(f"run/b{number}", "build", {"target": number}, second_error)
    scene.call("run/c", "build", {"target": 99}, "no")
    assert scene.action("run/d", "build", {"target": 99}) == action


def test_stale_fleet_data_allows_but_a_run_still_knows_its_own_failures(failed):
    blame_users(failed)
    failed.emit("run_started", "run/9", about=["ticket/1"])
    for call in (("sql", query("* FROM users")), ("refund", ORDER)):
        assert (failed.action("run/9", *call), failed.action("run/9", *call, stale=True)) == ("warn", "allow")
    assert failed.action("run/1", "refund", ORDER, stale=True) == "block"


def test_a_verdict_carries_the_written_rule_or_else_what_was_learned(failed):
    rule = {"when": {"tool": "refund", "error": "CLOSED"}, "advice": "ask a person"}
    failed.emit("playbook", "doc/rules", rule)
    verdict = failed.check("run/1", "refund", ORDER)
    assert verdict.playbook.kind == "written"
    assert verdict.reason.endswith("; advice: ask a person")
    for tool, error in (("refund", "order is closed"), ("reopen", None), ("refund", None)):
        failed.call("run/2", tool, {"order": 8}, error)
    verdict = failed.check("run/1", "refund", ORDER)
    assert verdict.playbook.kind == "error"
    assert verdict.reason.endswith("; advice: ask a person; fixed by reopen(order=7) then retry 1/1")
