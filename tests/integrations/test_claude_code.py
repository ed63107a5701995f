import asyncio
import json
import re
import shlex
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from contextloop._sources.claude_code import parse_hook
from contextloop._sources.files import read_file
from contextloop.integrations import _hook_replies, claude_code
from tests.integrations.scripted_claude import SUB_TASK, run_claude
from tests.sources.test_claude_code import story
from tests.support import fleet, patient
from tests.support.deciders import calls
from tests.support.kafka import PATIENCE, wait_until

HOOK = [sys.executable, "-m", "contextloop", "hook"]
DOCS = Path(__file__).parents[2] / "docs" / "claude-code.md"
BUILD = "echo tried >> tries; echo 'ImportError: no module named shop' >&2; exit 1"


def payload(event, session="s1", command="make test", **fields):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": uuid.uuid4().hex}
    return {"hook_event_name": event, "session_id": session, "cwd": "/src/shop", **call, **fields}


def answer(client, payload, **options):
    hook = parse_hook(json.dumps(payload).encode())
    return _hook_replies.answer(client, hook, _hook_replies.HookOptions(**options))


def prompt(client, text, session="s1", **options):
    return answer(client, payload("UserPromptSubmit", session, prompt=text), **options)


def run_of(client, subject="run/s1"):
    return client.context(subject).snapshot.run


def fail(client, session="s1", error="Exit code 2\nmake: pytest: No such file or directory"):
    return answer(client, payload("PostToolUseFailure", session, error=error))


def said(reply):
    return reply["hookSpecificOutput"]["additionalContext"]


def write_rule(client):
    rule = {"when": {"tool": "Bash", "error": "no module named"}, "advice": "activate the venv"}
    client.emit("playbook", "team/shop", rule)


def test_a_failure_is_answered_with_what_fixed_it_for_other_sessions(client):
    for session in "abc":
        fail(client, session)
        for command in ("pip install pytest", "make test"):
            done = payload("PostToolUse", session, command, tool_response={"stdout": "ok"})
            assert answer(client, done) == {}

    text = said(fail(client))
    assert re.fullmatch(r".*\nFIX .*Bash\(pip install pytest\) then retry \(?3/3\)?", text)
    assert [receipt.text for receipt in client._transport.receipts("run/s1")] == [text]


@pytest.mark.parametrize("goal", ["", "Mend the shop"])
def test_with_a_goal_given_no_prompt_is_recorded(client, goal):
    prompt(client, "Refund Ann of Rose Lane", goal=goal)
    answer(client, payload("Stop"), goal=goal)
    assert (run_of(client).goal, run_of(client).ok) == (goal or None, True)
    assert "Rose" not in repr(client.context("run/s1").snapshot)


def test_a_session_about_an_owners_ticket_is_hers(client):
    client.emit("fact", "ticket/1", {"name": "state", "value": "open"}, owner="user/ann")
    about = ["ticket/1", "repo/shop"]
    prompt(client, "Refund Ann of Rose Lane", about=about)
    answer(client, payload("PostToolUseFailure", command="ship Rose", error="no route"), about=about)
    assert client.context("run/s1").snapshot.owner == "user/ann"
    told = [client.run(owner=each, reads=["repo/shop"]).context().text for each in ("user/ann", "user/bob")]
    assert ["Rose" in text for text in told] == [True, False]
    client.forget("user/ann")
    assert "Rose" not in repr([client.context(each).snapshot for each in ("run/s1", "repo/shop")])


def test_a_session_is_not_told_what_its_transcript_holds(client):
    assert fail(client) == {}
    assert answer(client, payload("UserPromptSubmit", prompt="try again")) == {}


def test_a_prompt_is_answered_with_the_fleets_trouble(client):
    for session in "abcdef":
        fail(client, session, "curl: (7) Connection refused")
    assert "make" in said(answer(client, payload("UserPromptSubmit", prompt="go")))


def test_what_the_session_is_about_is_told_once_until_it_changes_or_is_compacted_away(client):
    def told(text="Carry on with it " * 40):
        reply = prompt(client, text, about=["service/cart"], budget=40)
        return said(reply).split("\n")[1:] if reply else []

    client.emit("fact", "service/cart", {"name": "replicas", "value": 2})
    assert [told() for _ in range(7)] == [["FACT service/cart replicas: 2"], *[[]] * 6]
    client.emit("fact", "service/cart", {"name": "replicas", "value": 3})
    assert told() == ["FACT service/cart replicas: 3 (was 2)"]
    answer(client, payload("SessionStart", source="compact"))
    assert told() == ["FACT service/cart replicas: 3 (was 2)"]


def test_a_remedy_is_told_once_in_a_turn(client):
    write_rule(client)
    assert [bool(fail(client, error="no module named a")) for _ in range(2)] == [True, False]
    prompt(client, "Run the linter")
    assert "activate the venv" in said(fail(client, error="no module named a"))


def test_the_options_and_the_goal_reach_the_events(client, sent):
    for text in ("Build the shop", "no, with make", "Tag the release"):
        prompt(client, text, share="values", scope="store", about=["ticket/7"])
    starts = [event for event in sent if event.type == "run_started"]
    assert [event.payload.goal for event in starts] == ["Build the shop", None, "Tag the release"]
    assert {(event.share, event.scope, *event.about) for event in starts} == {("values", "store", "ticket/7")}


def test_a_turn_ends_well_unless_its_last_call_failed_and_the_sessions_end_keeps_that(client):
    prompt(client, "Build the shop")
    fail(client)
    answer(client, payload("Stop"))
    assert (run_of(client).ended is not None, run_of(client).ok) == (True, None)

    prompt(client, "try again")
    assert run_of(client).ended is None
    for event in ("PostToolUse", "Stop", "SessionEnd"):
        assert answer(client, payload(event)) == {}
    assert run_of(client).ok is True


@pytest.mark.parametrize(("is_local", "error"), [(True, "error: no cc"), (False, "failed with code 3")])
def test_a_background_command_fails_when_its_notice_comes_which_lifts_no_block(
    client, tmp_path, is_local, error
):
    output = tmp_path / "tasks" / "b1.output"
    output.parent.mkdir()
    output.write_text("error: no cc\n")
    notice = (
        f"<task-notification>\n<task-id>b1</task-id>\n<output-file>{output}</output-file>\n"
        '<status>failed</status>\n<summary>Background command "a" failed with exit code 3</summary>'
    )
    fail(client)
    answer(client, payload("PostToolUse", command="make all", tool_response={"backgroundTaskId": "b1"}))
    answer(client, payload("Stop"))
    assert (calls(client, "run/s1"), run_of(client)) == ([("Bash", "failed")], None)

    for _ in range(2):
        prompt(client, notice, is_local=is_local)
    assert calls(client, "run/s1") == [("Bash", "failed")] * 2
    assert client.context("run/s1").snapshot.failures[-1].error == error
    assert client.check("run/s1", "Bash", {"command": "make test"}).action == "block"


def test_a_sub_agent_that_left_a_command_in_the_background_ends_with_no_outcome(client):
    answer(client, payload("PostToolUse", agent_id="a7", tool_response={"backgroundTaskId": "b1"}))
    answer(client, payload("SubagentStop", agent_id="a7"))
    run = run_of(client, "run/s1/a7")
    assert (run.calls, run.ended is not None, run.ok) == (0, True, None)


def test_what_hooks_keep_is_redacted_and_is_erased_with_its_run(client):
    command = "make test PASSWORD=hunter2"
    answer(client, payload("PostToolUse", command=command, tool_response={"backgroundTaskId": "b1"}))
    kept = client.context("run/s1/(hooks)").text
    assert ("make test" in kept, "hunter2" in kept) == (True, False)
    client.forget("run/s1")
    assert client.context("run/s1/(hooks)").text == ""


def test_a_repeat_is_denied_only_when_enforcing_and_nothing_is_ever_allowed(client):
    assert answer(client, payload("PreToolUse"), guard="enforce") == {}
    fail(client)

    warned = answer(client, payload("PreToolUse"))["hookSpecificOutput"]
    denied = answer(client, payload("PreToolUse"), guard="enforce")["hookSpecificOutput"]

    assert set(warned) == {"hookEventName", "additionalContext"}
    assert denied["permissionDecision"] == "deny"
    assert answer(client, payload("PreToolUse"), guard="off") == {}
    assert calls(client, "run/s1") == [("Bash", "failed"), ("Bash", "blocked")]


def check_session(client, subject, requests, directory):
    assert "activate the venv" in requests[1]
    assert "Blocked, and not run" in requests[2]
    assert (directory / "shop" / "tries").read_text() == "tried\n"
    wait_until(lambda: len(calls(client, subject)) == 3, "the session's calls")
    assert calls(client, subject) == [("Bash", "failed"), ("Bash", "blocked"), ("Bash", "ok")]
    assert client.context(subject).snapshot.scope == "shop"
    wait_until(lambda: run_of(client, subject).ok, "the turn's end")


def test_the_real_sdk_with_hooks_in_process(client, tmp_path):
    pytest.importorskip("claude_agent_sdk")
    write_rule(client)
    hooks = claude_code.hooks(client, guard="enforce")
    check_session(client, *run_claude(tmp_path, [BUILD, BUILD, "echo ok"], hooks=hooks), tmp_path)


def test_the_real_claude_code_gives_the_same_runs_by_its_hooks_and_by_its_logs(client, sent, tmp_path):
    pytest.importorskip("claude_agent_sdk")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "a.txt").write_text("hello")
    client.emit("fact", "service/cart", {"name": "region", "value": "north"})
    steps = [
        ("Edit", {"file_path": "a.txt", "old_string": "nope", "new_string": "x"}),
        ("Write", {"file_path": "refused.txt", "content": "x"}),
        ("Agent", {"description": "look", "prompt": SUB_TASK, "run_in_background": False}),
        ("Bash", {"command": "until [ -e go ]; do sleep 0.1; done; exit 3", "run_in_background": True}),
        None,
        "echo ok",
    ]

    def release_the_command_once_the_turn_has_stopped(*_):
        (tmp_path / "shop" / "go").touch()
        return asyncio.sleep(0, {})

    hooks = claude_code.hooks(client, guard="enforce", about="service/cart")
    hooks["Stop"][0].hooks.append(release_the_command_once_the_turn_has_stopped)
    tools = {"tools": ["Bash", "Edit", "Write", "Agent"], "allowed_tools": ["Bash", "Agent"]}
    script = {"prompts": ["Build the shop"], "sub_steps": ["ls nope", "ls"], "turns": 2}
    subject, requests = run_claude(tmp_path, steps, hooks=hooks, **script, **tools)

    logged = [
        event for log in (tmp_path / "home").rglob("projects/**/*.jsonl") for event in read_file(str(log))
    ]
    for events in (sent, logged):
        (agent,) = {event.subject for event in events if event.type == "tool_call"} - {subject}
        assert story(events, subject) == [
            *("start Build the shop", "Edit failed precheck_failed", "Agent ok", "Bash failed 3"),
            *("Bash ok", "end True"),
        ]
        assert story(events, agent)[1:] == ["Bash failed 2", "Bash ok", "end True"]
    assert "FACT service/cart region: north" in requests[0]
    assert requests[-1].count("FACT service/cart region") == 1


def documented_settings(*flags):
    settings = re.search(r"```json\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    return settings.replace(
        "contextloop hook", shlex.join([sys.executable, "-P", patient.__file__, "hook", *flags])
    )


def test_the_real_claude_code_with_the_documented_settings_on_kafka(brokers, tmp_path):
    with fleet.running_loops(brokers, tmp_path) as loops, fleet.connect(loops) as client:
        write_rule(client)
        fleet.settle(client)
        where = ["--brokers", loops.brokers, "--namespace", loops.namespace]
        settings = documented_settings(*where, "--guard", "enforce", "--timeout", "50")
        session = run_claude(
            tmp_path, [BUILD, BUILD, "echo ok"], lambda: fleet.settle(client), settings=settings
        )
        check_session(client, *session, tmp_path)


def hook(*flags, stdin=None):
    stdin = stdin or json.dumps(payload("PreToolUse"))
    return subprocess.run([*HOOK, *flags], input=stdin, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("listening", [False, True])
def test_a_broker_that_refuses_or_hangs_lets_the_session_go_on(listening):
    with socket.socket() as broker:
        broker.bind(("127.0.0.1", 0))
        if listening:
            broker.listen()
        done = hook(
            "--brokers", f"127.0.0.1:{broker.getsockname()[1]}", "--timeout", "0.5", "--guard", "enforce"
        )
    assert (done.returncode, done.stdout) == (0, "")
    assert "contextloop: " in done.stderr


@pytest.mark.parametrize(
    ("flags", "stdin", "message"),
    [
        (["--guard", "on"], None, "--guard"),
        (["--namespace", "a b"], None, "namespace"),
        (["--about", "_x"], None, "about"),
        ([], "{", "JSON"),
    ],
)
def test_a_mistake_never_exits_2_which_would_veto_the_call(flags, stdin, message):
    done = hook(*flags, stdin=stdin)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_every_tool_of_an_mcp_server_that_is_down_is_held_back(client):
    assert answer(client, payload("UserPromptSubmit", prompt="go")) == {}
    for session in "abcde":
        down = {"tool_name": "mcp__jira__search", "error": "connection refused"}
        answer(client, payload("PostToolUseFailure", session, **down))

    reply = answer(client, payload("PreToolUse", tool_name="mcp__jira__create"), guard="enforce")

    assert "jira is down" in reply["hookSpecificOutput"]["permissionDecisionReason"]


def test_the_real_claude_code_is_shown_what_worked_before_its_first_call(client, tmp_path):
    pytest.importorskip("claude_agent_sdk")
    script = tmp_path / "shop" / "release.sh"
    script.parent.mkdir()
    script.write_text('[ "$1" = --channel=stable ] || { echo "error: no such channel" >&2; exit 2; }')
    hooks = claude_code.hooks(client, share="values")
    steps = ["ls", "sh release.sh --channel=prod", "sh release.sh --channel=stable"]

    _, first = run_claude(tmp_path, steps, prompts=["Release the shop to customers"], hooks=hooks)
    _, second = run_claude(tmp_path, [], prompts=["Please release the shop"], hooks=hooks)

    assert "WORKED" not in first[-1]
    assert re.search(r"WORKED for .*sh release.sh --channel=stable", second[0])
