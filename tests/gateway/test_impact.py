"""A holdout and the guard's log on Kafka: by client, hook, command and route."""

import dataclasses
import itertools
import json
import subprocess
import sys

import pytest

from contextloop import Blocked
from contextloop._memory.episodic.arms import is_held_out
from tests.support.commands import run, run_json
from tests.support.fleet import connect, settle
from tests.support.holdout import bill, ids


def test_the_arms_are_compared_alike_by_command_and_by_route(loops, replica, http, name):
    held, advised = (list(itertools.islice(ids(arm, name), 30)) for arm in (True, False))
    remote, task = dataclasses.replace(loops, brokers=replica.url), {"goal": "Send an invoice", "scope": name}
    with connect(loops, share="values", holdout=0.5) as client:
        with client.run(advised[0], **task) as first:
            bill(first)
        settle(client)
        assert "too few runs" in run(remote, "impact", "--scope", name).stdout
        for id in (*held, *advised[1:]):
            with client.run(id, **task) as each:
                bill(each)
        settle(client)
    with connect(remote) as other:
        settle(other)
        told = []
        for id in (held[0], advised[0]):
            with other.run(id, goal="Send an invoice now") as resumed:
                told.append("WORKED" in resumed.context().text)
        settle(other)
    assert told == [False, True]

    (found,) = run_json(loops, "impact", "--scope", name)
    assert (found["advised_runs"], found["held_out_runs"]) == (30, 30)
    assert [(each["held_out"], each["finding"]) for each in found["measures"][:2]] == [
        (2, "lower"),
        (1, "lower"),
    ]
    with replica.http() as plain:
        assert plain.get("/v1/impact", params={"scope": name}).json() == {"comparisons": [found]}
    assert "30 advised, 30 held out" in run(remote, "impact", "--scope", name, "--by", "scope").stdout
    assert http.get("/v1/impact?days=0").status_code == 422


def test_the_guards_log_is_read_by_command_and_route_until_it_is_forgotten(loops, replica, name):
    remote, owner = dataclasses.replace(loops, brokers=replica.url), f"user/{name}"
    with connect(remote) as client:
        with client.run(name, scope=name, owner=owner, guard="enforce") as each:
            each.record("int", {"x": "private"}, ok=False, error="no such order")
            with pytest.raises(Blocked):
                each._guard("int", {"x": "private"}, None)
            each.record("look", ok=True)
        settle(client)

    (row,) = run_json(loops, "guard", "log", "--scope", name, "--owner", owner)
    assert (row["rule"], row["next"], "private" in row["arguments"]) == ("repeat", "other call worked", True)
    text = run(remote, "guard", "log", f"run/{name}").stdout
    assert ("blocked [repeat]" in text, "private" in text) == (True, False)
    with replica.http() as http:
        assert http.get("/v1/guard/log", params={"scope": name, "owner": "*"}).json() == {"entries": [row]}
        run(remote, "forget", owner)
        assert http.get("/v1/guard/log", params={"scope": name, "owner": "*"}).json() == {"entries": []}


def test_the_hook_command_and_route_take_a_holdout(loops, http, name):
    def prompt(session):
        return {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": "Build the shop"}

    assert http.post("/v1/claude-code?holdout=1", json=prompt(f"{name}a")).is_success
    assert http.post("/v1/claude-code?holdout=10", json=prompt(f"{name}a")).status_code == 422
    flags = ["--brokers", loops.brokers, "--namespace", loops.namespace, "--timeout", "60", "--holdout", "1"]
    command = [sys.executable, "-m", "contextloop", "hook", *flags]
    subprocess.run(command, input=json.dumps(prompt(f"{name}b")), text=True, check=True)

    with connect(loops) as client:
        settle(client)
        assert [is_held_out(client.context(f"run/{name}{each}").snapshot) for each in "ab"] == [True, True]
