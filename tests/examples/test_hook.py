"""`contextloop hook` through the stack's gateway. With Claude Code itself, it is tested in `integrations`."""

import json
import subprocess
import sys

from tests.support import fleet
from tests.support.kafka import wait_until


def test_a_failure_from_one_process_is_denied_by_the_next(stack):
    def hook(event, **fields):
        call = {"tool_name": "Bash", "tool_input": {"command": "make test"}}
        payload = json.dumps({"hook_event_name": event, "session_id": "hooked", **call, **fields})
        flags = ["--brokers", stack.gateway_url, "--guard", "enforce", "--timeout", "50"]
        command = [sys.executable, "-m", "contextloop", "hook", *flags]
        done = subprocess.run(command, input=payload, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    assert hook("PostToolUseFailure", error="make: *** No rule to make target 'test'") == ""
    with fleet.connect(stack.settings) as client:
        wait_until(lambda: "FAILED" in client.context("run/hooked").text, "the failure")
    assert json.loads(hook("PreToolUse"))["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_a_pattern_of_ones_own_is_redacted(stack):
    prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "masked", "prompt": "look up ACME-1234"}
    flags = ["--brokers", stack.gateway_url, "--redact", r"ACME-\d+", "--timeout", "50"]
    command = [sys.executable, "-m", "contextloop", "hook", *flags]
    subprocess.run(command, input=json.dumps(prompt), text=True, check=True)
    with fleet.connect(stack.settings) as client:
        wait_until(lambda: "look up" in client.context("run/masked").text, "the prompt")
        assert "ACME" not in client.context("run/masked").text
