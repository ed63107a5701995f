"""The client's commands, with a gateway's URL as their brokers."""

import dataclasses
import json

from tests.support.commands import run, run_json


def test_commands_write_and_read_through_a_gateway_as_through_kafka(loops, replica, name):
    remote, subject = dataclasses.replace(loops, brokers=replica.url), f"run/{name}"
    call = {"tool": name, "ok": False, "error": "no such order"}
    run(remote, "emit", "tool_call", subject, json.dumps(call), "--scope", name)

    assert "no such order" in run(remote, "context", subject).stdout
    for command in (["tools", "--scope", name], ["playbooks", "--scope", name], ["why", subject]):
        found = run_json(remote, *command)
        assert len(found) == 1
        assert found == run_json(loops, *command)

    run(remote, "forget", subject)
    assert "Nothing is known" in run(remote, "context", subject).stderr
