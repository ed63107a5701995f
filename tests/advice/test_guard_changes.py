"""What does and does not lift the block on a repeat, and runs that get nowhere without repeating."""

import pytest

from contextloop._memory import calls
from contextloop._record import SECOND
from tests.support.guarded import GuardedScene

CARD = {"card": 1}
EDIT = {"path": "src/a.py", "old": "x", "new": "y"}


@pytest.fixture
def scene():
    return GuardedScene()


@pytest.fixture
def failed(scene):
    scene.emit("run_started", "run/1", payload={"reads": ["user/1"]})
    for subject in ("run/1", "user/1"):
        scene.fact(subject, "plan", "free")
    scene.call("run/1", "pay", CARD, "the card has expired")
    return scene


@pytest.mark.parametrize(
    "error",
    [
        "RemoteProtocolError: peer closed connection without sending complete message body",
        "ReadError",
        "http.client.RemoteDisconnected: Remote end closed connection without response",
        "OperationalError: server closed the connection unexpectedly",
        "IncompleteRead(12 bytes read, 88 more expected)",
        "curl: (52) Empty reply from server",
        "fatal: the remote end hung up unexpectedly",
        "Error: Connection terminated unexpectedly",
        'Get "https://shop.example/v1": unexpected EOF',
    ],
)
def test_a_dropped_connection_is_unavailable(error):
    assert calls.error_kind(None, error) == "unavailable"


@pytest.mark.parametrize(
    "error",
    [
        "fatal: Unable to create '/srv/.git/index.lock': File exists.",
        "Error acquiring the state lock",
        "The process cannot access the file because it is being used by another process",
        "Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress",
        "Your export is being prepared",
        "Error: no result\nCheck back in a minute.",
        "LOADING Redis is loading the dataset in memory",
        "Model is warming up",
    ],
)
def test_a_held_lock_or_a_request_to_wait_blocks_no_retry(scene, error):
    scene.call("run/1", "job", CARD, error)
    assert scene.action("run/1", "job", CARD) == "allow"
    assert scene.action("run/2", "job", {"card": 2}) == "allow"


@pytest.mark.parametrize(
    "error",
    [
        "tarfile.ReadError: not a gzip file",
        "bash: unexpected EOF while looking for matching quote",
        "cat: yarn.lock: No such file or directory",
        "mkdir: cannot create directory 'out': File exists",
        "Unknown column 'check back'",
    ],
)
def test_an_error_that_only_sounds_passing_still_blocks(scene, error):
    scene.call("run/1", "job", CARD, error)
    assert scene.action("run/1", "job", CARD) == "block"


@pytest.mark.parametrize(
    "error",
    [
        "File has been modified since read, either by the user or by a linter.",
        "File has not been read yet. Read it first before writing to it.",
        "412 Precondition Failed",
        "Error: stale revision",
    ],
)
def test_the_read_that_an_error_asked_for_lifts_the_block(scene, error):
    scene.call("run/1", "edit_file", EDIT, error)
    scene.call("run/1", "think", {"thought": "hm"})
    scene.call("run/1", "read_file", {"path": "src/b.py"})
    assert scene.action("run/1", "edit_file", EDIT) == "block"
    scene.call("run/1", "read_file", {"path": "/repo/src/a.py"})
    assert scene.action("run/1", "edit_file", EDIT) == "allow"


def test_so_does_a_read_that_the_error_names(scene):
    scene.call("run/1", "pay", CARD, "a quote from get_quote is needed")
    scene.call("run/1", "get_quote")
    assert scene.action("run/1", "pay", CARD) == "allow"


def test_another_runs_success_lifts_the_block_each_time(failed):
    for _ in range(3):
        assert failed.action("run/1", "pay", CARD) == "block"
        failed.call("run/2", "pay", CARD)
        assert failed.action("run/1", "pay", CARD) == "allow"
        failed.call("run/1", "pay", CARD, "the card has expired")


@pytest.mark.parametrize("subject", ["run/1", "user/1"])
def test_a_fact_is_a_change_only_if_its_value_is_new(failed, subject):
    failed.fact(subject, "plan", "free")
    failed.fact(subject, "plan", "older", ago=SECOND)
    assert failed.action("run/1", "pay", CARD) == "block"
    for _ in range(2):
        failed.fact(subject, "plan", "paid")
        assert failed.action("run/1", "pay", CARD) == "allow"


@pytest.mark.parametrize(
    ("tool", "arguments", "action"),
    [
        ("write_todos", {}, "block"),
        ("update_todo_list", {}, "block"),
        ("mcp__playwright__browser_take_screenshot", {}, "block"),
        ("browser_snapshot", {}, "block"),
        ("computer", {"action": "screenshot"}, "block"),
        ("computer", {"action": "left_click"}, "allow"),
        ("delete_todo", {}, "allow"),
        ("create_snapshot", {}, "allow"),
    ],
)
def test_to_do_lists_and_screenshots_change_nothing(failed, tool, arguments, action):
    failed.call("run/1", tool, arguments)
    assert failed.action("run/1", "pay", CARD) == action


@pytest.mark.parametrize(
    ("arguments", "action"),
    [
        ({"query": "sleep 8 hours"}, "block"),
        ({"command": "grep sleep notes"}, "block"),
        ({"command": "git commit -m 'fix; sleep 5 less'"}, "block"),
        ({"command": "for i in 1 2; do sleep 1; done; test -f x"}, "allow"),
        ({"command": ["bash", "-lc", "sleep 3 && test -f x"]}, "allow"),
        ({"code": "time.sleep(3); look()"}, "allow"),
    ],
)
def test_only_a_call_that_really_sleeps_is_a_poll(scene, arguments, action):
    scene.call("run/1", "tool", arguments, "no")
    assert scene.action("run/1", "tool", arguments) == action


@pytest.mark.parametrize(
    ("error", "action"), [("invalid parent id", "warn"), ("missing argument: id", "block"), ("no", "block")]
)
def test_a_call_whose_arguments_were_left_out_may_differ_in_them(scene, error, action):
    scene.call("run/1", "create_issue", None, error)
    assert scene.action("run/1", "create_issue") == action


def test_one_error_whatever_is_varied_warns_until_something_else_is(scene):
    actions = []
    for number in range(6):
        actions.append(scene.action("run/1", "pay", {**CARD, "memo": number}))
        scene.call("run/1", "pay", {**CARD, "memo": number}, "the card has expired")
    assert actions == ["allow"] * 4 + ["warn"] * 2
    assert scene.action("run/1", "pay", {"card": 2, "memo": 9}) == "allow"
    scene.call("run/1", "renew", CARD)
    assert scene.action("run/1", "pay", {**CARD, "memo": 9}) == "allow"


def read(scene, *results, tool="get_order"):
    for result in results:
        scene.emit("tool_call", "run/1", {"tool": tool, "arguments": CARD, "ok": True, "result": result})
    return scene.action("run/1", tool, CARD)


@pytest.mark.parametrize("tool", ["get_order", "check_stock"])
def test_one_read_with_one_result_warns_until_something_changes(scene, tool):
    assert read(scene, "a", "b", "b", tool=tool) == "allow"
    assert read(scene, "b", tool=tool) == "warn"
    scene.call("run/1", "reopen")
    assert read(scene, "b", tool=tool) == "allow"


def test_reading_that_work_is_under_way_is_polling(scene):
    assert read(scene, *['{"state": "running"}'] * 10) == "allow"
