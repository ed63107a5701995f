import re
import subprocess
import sys
from pathlib import Path

import pytest

from contextloop import Call, testing
from examples.incident_response.agent import choose
from examples.incident_response.history import History

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["memory", "kafka", "gateway"])
def example(request):
    flags = []
    if request.param != "memory":
        stack = request.getfixturevalue("stack")
        address = stack.settings.brokers if request.param == "kafka" else stack.gateway_url
        flags = ["--brokers", address, "--namespace", stack.settings.namespace]

    def run(name):
        command = [sys.executable, "-m", f"examples.{name}", *flags]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_support_agent_follows_a_policy_that_changes_mid_conversation(example):
    output = example("support_agent")

    assert "we refund only within 14 days" in output
    assert "We now refund within 30 days" in output
    for edge in ("opened ticket/", "assigned_to agent/", "reached resolution/"):
        assert edge in output


def test_the_incident_fits_in_300_tokens_and_the_agent_rolls_back(example):
    output = example("incident_response")

    for line in (
        r"instance/i-\w+ \(m5.large\), as of \S+Z",
        r"OPEN high_cpu since .+: cpu at 95%",
        r'FAILED .+ scale_up\(size=xl\) in run/\w+-4711: "already at maximum size"',
        r"CHANGE .+ service/checkout-\w+ deploy v2.1.2 -> v2.1.3",
        r"Last 100 high_cpu on m5.large: 70 began within 30m of a deploy \(base rate \d+%\)",
        r"Resolved high_cpu after: rollback 64/69, restart .+, nothing .+, scale_up 0/10",
        r'LOG last 5m: 400x "pool exhausted.*"',
        r"rolling service/checkout-\w+ back to v2.1.2",
        r"resolved after rollback",
    ):
        assert re.search(f"^{line}$", output, re.MULTILINE), f"{line} is not in:\n{output}"
    assert int(re.search(r"\((\d+) tokens\)", output)[1]) < 300


def test_without_the_past_incidents_the_same_agent_scales_up(monkeypatch):
    monkeypatch.setattr(History, "_past_incident", lambda *_: None)
    with testing.connect() as client:
        history = History(client)
        history.tell()
        assert choose(client.context(history.instance).text) == Call("scale_up", size="xl")
