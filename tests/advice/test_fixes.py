"""What a run is told about an error, and what earns the credit for fixing one."""

import pytest

from contextloop import testing
from contextloop._events.types import ToolCall
from contextloop._memory import calls as call_rules
from contextloop._memory.calls.call import _remembered, read_call
from contextloop._memory.lessons import attempts
from tests.support.lessons import BAD_DUE, fixes, invoice, missing, play, record, sh, sql, told

LOCKED = "deploy", {"app": "shop"}, "release lock is held"
DEPLOY = "deploy", {"app": "shop"}


def api(method, path, error=None, **body):
    return "api", {"method": method, "path": path, **({"body": body} if body else {})}, error


@pytest.mark.parametrize(
    ("failed", "then", "expected"),
    [
        (invoice("2027-03-10", BAD_DUE), [invoice()], 'due "2027-03-10" -> "10.03.2027"'),
        (
            ("list", {"limit": 500}, "limit must be at most 100"),
            [("list", {"limit": 100})],
            "limit 500 -> 100",
        ),
        (
            ("pay", {"n": 1}, "currency is required"),
            [("pay", {"n": 2, "currency": "EUR"})],
            'add currency="EUR"',
        ),
        (
            sql("SELECT id, name FROM users WHERE id = 4", "no such table: users"),
            [sql("SELECT name FROM sqlite_master"), sql("SELECT id, name FROM tbl_usr WHERE id = 4")],
            'query "users" -> "tbl_usr"',
        ),
        (
            sh("./release.sh --version 4 shop", "error: no target"),
            [sh("./release.sh --help", "usage: release"), sh("TARGET=eu ./release.sh --version 4 shop")],
            'command "./release.sh" -> "TARGET=eu ./release.sh"',
        ),
        (
            ("Read", {"file_path": "/srv/shop/config/lint.yml"}, "File does not exist."),
            [("Read", {"file_path": "/srv/shop/config/lint.yaml"})],
            'file_path "lint.yml" -> "lint.yaml"',
        ),
        (
            api("POST", "/bills", "400 bad due", due="2027-03-10"),
            [api("GET", "/docs"), api("POST", "/users", name="x"), api("POST", "/bills", due="10.03.2027")],
            'body.due "2027-03-10" -> "10.03.2027"',
        ),
        (
            sh("make test", "error: app.o is stale"),
            [sh("make build"), sh("make test")],
            'bash(command="make build") then retry',
        ),
        (
            sh("pytest -q", missing("shop")),
            [sh("uv run pytest -q")],
            'bash(command="uv run pytest -q") instead',
        ),
        (
            ("refund", {"order": 7}, "too old to refund"),
            [("log_event", {"text": "x"}), ("credit", {"order": 7}), ("send_mail", {"to": "kim"})],
            "credit(order=7) instead",
        ),
    ],
)
def test_a_fix_is_told_with_its_values(client, failed, then, expected):
    play(client, failed, *then, times=3)
    assert fixes(client, failed) == f'FIX "{failed[2]}": {expected} (3/3)'
    assert expected in record(client.run(), failed).check(*failed[:2]).reason


@pytest.mark.parametrize("share", ["values", "common"])
def test_each_missing_module_gets_its_own_package_and_no_other(share):
    client = testing.connect(share=share)
    for module, package, times in ("yaml", "pyyaml", 9), ("cv2", "opencv-python", 3):
        calls = sh("python a.py", missing(module)), sh(f"pip install {package}"), sh("python a.py")
        play(client, *calls, times=times, goal="Run the report")
    for module, packages in ("yaml", ["pyyaml"]), ("cv2", ["opencv"]), ("pandas", []):
        text = "\n".join(
            told(client, sh("python a.py", missing(module)), goal="Run the report", tools=["bash"])
        )
        assert "pip install" in text and [name for name in ("pyyaml", "opencv") if name in text] == packages


def test_a_step_that_clears_its_error_gets_credit_though_another_follows(client):
    first, second = sh("python a.py", missing("yaml")), sh("python a.py", missing("requests"))
    play(client, first, sh("pip install pyyaml"), second, ok=False)
    assert fixes(client, first).endswith('"pip install pyyaml") then retry (1/1)')
    assert "pyyaml" not in fixes(client, second)


def test_a_change_that_the_next_error_blames_gets_no_credit(client):
    first = "ship", {"region": "europe"}, "unknown region"
    play(client, first, ("ship", {"region": "eu1"}, "region eu1 is closed"), ("ship", {"region": "eu2"}))
    assert fixes(client, first).endswith('region "europe" -> "eu2" (1/1)')


@pytest.mark.parametrize(
    "hidden",
    [
        sh("pytest 2>&1 | tail -5"),
        sh("pytest || true"),
        sh("pytest; exit 0"),
        sh("pytest; echo $?"),
        sh("nohup pytest &"),
        sh("pytest", run_in_background=True),
    ],
)
@pytest.mark.parametrize("share", ["values", "common"])
def test_hiding_a_failure_is_no_fix(share, hidden):
    client, failed = testing.connect(share=share), sh("pytest", missing("yaml"))
    play(client, failed, sh("touch x"), hidden, times=4)
    assert fixes(client, failed) == ""


def test_neighbouring_operands_are_not_read_as_one_name():
    call = read_call(ToolCall("bash", True, '{"command":"xcodebuild Shop Core Payments"}'))
    relation = attempts.relate('{"command":"xcodebuild Shop Core"}', "error: undefined symbol _pay", call)
    assert relation.kind is attempts.Kind.CHANGE


def test_a_changed_description_is_no_change(client):
    failed = sh("pytest", missing("yaml"), description="Run the tests")
    play(client, failed, sh("pip install pyyaml"), sh("pytest", description="Run them again"))
    assert fixes(client, failed).endswith(': bash(command="pip install pyyaml") then retry (1/1)')


@pytest.mark.parametrize("share", ["values", "common"])
def test_a_step_that_all_runs_take_gets_no_credit(share):
    client, report = testing.connect(share=share), ("post_progress", {})
    play(client, DEPLOY, report, times=3)
    play(client, LOCKED, report, ("release_lock", {}), DEPLOY, times=3)
    assert "release_lock" in fixes(client, LOCKED) and "post_progress" not in fixes(client, LOCKED)


def test_a_fix_stays_one_after_runs_have_made_it_a_habit(client):
    failed, login = ("deploy", {}, "401 unauthorized"), ("login", {"realm": "ops"})
    play(client, failed, login, ("deploy", {}))
    play(client, login, ("deploy", {}), times=10)
    assert 'login(realm="ops") then retry' in fixes(client, failed)


def test_a_step_takes_the_readers_own_value_where_it_repeated_the_failed_calls(client):
    play(client, LOCKED, ("release_lock", {"app": "shop", "queue": "main"}), DEPLOY)
    assert 'release_lock(app="blog", queue="main")' in fixes(client, ("deploy", {"app": "blog"}, LOCKED[2]))


@pytest.mark.parametrize(
    "calls",
    [
        [sh("go test", "a.go:3:1: undefined: x"), ("Edit", {"old": "x" * 300, "new": "y"}), sh("go test")],
        [sh("pytest a.py", "AssertionError: 1 != 2"), sh("pytest b.py")],
        [("refund", {"order": 7}, "too old"), ("get_order", {"order": 7})],
        [("Edit", {"old_string": "a"}, "String not found"), ("Edit", {"old_string": "b"})],
    ],
)
def test_platitudes_are_not_told(client, calls):
    play(client, *calls, times=4)
    assert fixes(client, calls[0]) == ""


def test_another_id_is_not_advised_as_a_value(client):
    failed = "refund", {"order": 7}, "order 7 was already refunded"
    play(client, failed, ("refund", {"order": 8}), times=3)
    assert "8" not in fixes(client, failed)


def test_what_the_run_has_just_tried_is_not_advised(client):
    play(client, invoice("2027-03-10", BAD_DUE), invoice(), times=3)
    play(client, LOCKED, ("release_lock", {}), DEPLOY, times=3)
    assert "10.03.2027" not in fixes(client, invoice(error=BAD_DUE))
    assert fixes(client, LOCKED, ("release_lock", {}), LOCKED) == ""
    assert "release_lock" in fixes(client, LOCKED)


@pytest.mark.parametrize("share", ["values", "common"])
def test_a_fix_that_stops_working_loses_its_place_within_three_failures(share):
    client = testing.connect(share=share)
    play(client, LOCKED, ("release_lock", {}), DEPLOY, times=50)
    play(client, LOCKED, ("release_lock", {}), LOCKED, times=3, ok=False)
    assert fixes(client, LOCKED) == ""
    play(client, LOCKED, ("steal_lease", {}), DEPLOY)
    assert "steal_lease" in fixes(client, LOCKED) and "release_lock" not in fixes(client, LOCKED)


def test_a_step_that_ends_an_outage_must_do_so_twice(client):
    down = sh("pytest", "psycopg.OperationalError: connection refused")
    for expected in "", "compose up":
        play(client, down, sh("docker compose up -d db"), sh("pytest"))
        assert bool(fixes(client, down)) == bool(expected) and expected in fixes(client, down)


def test_what_was_learned_under_the_earlier_masking_is_still_found_and_can_still_fade(monkeypatch):
    client, failed = testing.connect(), invoice("2027-03-10", BAD_DUE)
    with monkeypatch.context() as released:
        released.setattr(call_rules, "error_template", call_rules.earlier_template)
        released.setattr(call_rules, "MASKING", 1)
        _remembered.cache_clear()
        play(client, failed, ("open_period", {}), invoice("2027-03-10"), times=3)
    _remembered.cache_clear()
    assert [each.template for each in client._transport.playbooks()] == ["<n> <name>: <name>"]
    assert fixes(client, failed) == f'FIX "{BAD_DUE}": open_period then retry (3/3)'
    play(client, failed, ("open_period", {}), failed, times=3, ok=False)
    assert fixes(client, failed) == ""


@pytest.mark.parametrize(
    ("error", "arguments", "template"),
    [
        (BAD_DUE, {"due": "x"}, BAD_DUE),
        ("missing value for 'ship_to'", {"ship_to": ""}, "missing value for 'ship_to'"),
        ("402 card_declined for acme_corp", {}, "402 card_declined for <name>"),
        ("RateLimitExceeded: order 400", {}, "RateLimitExceeded: order <n>"),
        ("no user bad_actor", {"user": "bad_actor"}, "no user <name>"),
        ("404 is no order", {"order": 404}, "<n> is no order"),
    ],
)
def test_a_template_keeps_the_words_that_carry_the_meaning(error, arguments, template):
    assert call_rules.error_template(error, arguments) == template


def test_a_change_from_one_hidden_name_to_another_is_not_told():
    client, failed = testing.connect(), ("Read", {"file_path": "src/logging.go"}, "File does not exist.")
    play(client, failed, ("Read", {"file_path": "src/log/logger.go"}), times=3)
    assert fixes(client, failed) == ""
