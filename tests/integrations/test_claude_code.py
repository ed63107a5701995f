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
from contextloop.integrations import _hook_replies, claude_code
from tests.integrations.scripted_claude import run_claude
from tests.support import fleet, patient
from tests.support.deciders import calls
from tests.support.kafka import PATIENCE, wait_until

HOOK = [sys.executable, "-m", "contextloop", "hook"]
DOCS = Path(__file__).parents[2] / "docs" / "integrations.md"
BUILD = "echo tried >> tries; echo 'ImportError: no module named shop' >&2; exit 1"


def payload(event, session="s1", command="make test", **fields):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": uuid.uuid4().hex}
    return {"hook_event_name": event, "session_id": session, "cwd": "/src/shop", **call, **fields}


def answer(client, payload, guard="warn"):
    return _hook_replies.answer(client, parse_hook(json.dumps(payload).encode()), guard, budget=500)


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
    assert "FIX that error was fixed by Bash(pip install pytest) then retry 3/3" in text
    assert [receipt.text for receipt in client._transport.receipts("run/s1")] == [text]


def test_a_session_is_not_told_what_its_transcript_holds(client):
    assert fail(client) == {}
    assert answer(client, payload("UserPromptSubmit", prompt="try again")) == {}


def test_a_prompt_is_answered_with_the_fleets_trouble(client):
    for session in "abcdef":
        fail(client, session, "curl: (7) Connection refused")
    assert "make" in said(answer(client, payload("UserPromptSubmit", prompt="go")))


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


def test_the_real_sdk_with_hooks_in_process(client, tmp_path):
    pytest.importorskip("claude_agent_sdk")
    write_rule(client)
    hooks = claude_code.hooks(client, guard="enforce")
    check_session(client, *run_claude(tmp_path, [BUILD, BUILD, "echo ok"], hooks=hooks), tmp_path)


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
    [(["--guard", "on"], None, "--guard"), (["--namespace", "a b"], None, "namespace"), ([], "{", "JSON")],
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
