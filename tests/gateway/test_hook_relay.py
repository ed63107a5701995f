"""`contextloop hook` passes a hook to the gateway where it can, and otherwise answers it by itself."""

import json
import os
import socket
import ssl
import subprocess
import sys
from types import SimpleNamespace

import pytest
import trustme

from contextloop._cli import hook_relay
from contextloop._cli.hook import hook as command
from tests.gateway.samples import READ, WRITE
from tests.support.fleet import connect, settle
from tests.support.http_server import recording
from tests.support.kafka import PATIENCE

HEAVY = {"click", "rich", "msgspec", "fastavro", "urllib3", "confluent_kafka", "contextloop._memory"}
HEAVY |= {"http.client", "ssl", "asyncio"}
CALL = {"tool_name": "Bash", "tool_input": {"command": "make test", "description": "Test it"}}
FAILURE = {"hook_event_name": "PostToolUseFailure", **CALL, "error": "Exit code 2\nmake: no rule for test"}
SUCCESS = {"hook_event_name": "PostToolUse", **CALL}
RETRY = {"hook_event_name": "PreToolUse", **CALL}
PROMPT = {"hook_event_name": "UserPromptSubmit", "prompt": "Build the shop"}


def hook(url, session, payload, *flags, **variables):
    done = subprocess.run(
        [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "contextloop",
            "hook",
            "--brokers",
            url,
            "--timeout=60",
            *flags,
        ],
        input=json.dumps({"session_id": session, **payload}),
        env={**os.environ, "CONTEXTLOOP_TOKEN": WRITE, **variables},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    lines = done.stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time:")}
    return SimpleNamespace(
        code=done.returncode,
        output=json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else {},
        said="\n".join(line for line in lines if not line.startswith("import time:")),
        is_light="contextloop._cli.hook_relay" in modules and not modules & HEAVY,
    )


@pytest.fixture(scope="module")
def reader(loops):
    with connect(loops) as client:
        yield client


def snapshot(reader, session):
    settle(reader)
    return reader.context(f"run/{session}").snapshot


def test_a_relayed_session_loads_no_client_and_is_recorded_as_by_the_full_command(
    gateway, reader, name, tmp_path
):
    def play(session, *more):
        """Each has a repository and subjects of its own, so that neither is told of the other."""
        (tmp_path / session / ".git").mkdir(parents=True)
        (cwd := tmp_path / session / "src").mkdir()
        about = [f"service/{session}", f"team/{session}"]
        flags = ["--guard", "enforce", "--about", about[0], f"--about={about[1]}", "--budget", "300"]
        payloads = [
            {**each, "cwd": str(cwd)} for each in (PROMPT, FAILURE, RETRY, {"hook_event_name": "Stop"})
        ]
        results = []
        for payload in payloads:
            results.append(hook(gateway.url, session, payload, *flags, *more, CONTEXTLOOP_SHARE="values"))
            settle(reader)
        assert {(each.code, each.said) for each in results} == {(0, "")}
        assert results[2].output["permissionDecision"] == "deny"
        found = snapshot(reader, session)
        entries = [(each.type, each.name, each.outcome) for each in found.recent]
        assert (found.scope, found.run.about, found.share) == (session, about, "values")
        return {each.is_light for each in results}, (found.events, found.run.goal, entries)

    (light, relayed), (heavy, full) = play(f"{name}a"), play(f"{name}b", "--redact", "nothing-like-it")

    assert (light, heavy) == ({True}, {False})
    assert relayed == full


def test_a_background_commands_error_is_still_read_from_its_file(gateway, reader, name, tmp_path):
    (output := tmp_path / "tasks" / "b1.output").parent.mkdir()
    output.write_text("error: no cc\n")
    notice = (
        f"<task-notification>\n<task-id>b1</task-id>\n<output-file>{output}</output-file>\n"
        "<status>failed</status>\n<summary>It failed with exit code 3</summary>"
    )
    launch = {**SUCCESS, "tool_response": {"backgroundTaskId": "b1"}}
    assert hook(gateway.url, name, launch).is_light
    settle(reader)
    hook(gateway.url, name, {**PROMPT, "prompt": notice})
    settle(reader)
    assert "no cc" in reader.context(f"run/{name}").text


@pytest.mark.parametrize(
    ("text", "variables"), [("PASSWORD=hunter2", {}), ("hunter2", {"CONTEXTLOOP_REDACT": r"hunter\d"})]
)
def test_no_secret_leaves_the_machine(text, variables):
    with recording(*[(400, {})] * 20) as (url, requests):
        hook(url, "s", {**SUCCESS, "tool_response": f"now using {text}"}, **variables)
    sent = b"".join(body for _, _, _, body, _ in requests)
    assert b"now using" in sent
    assert b"hunter2" not in sent


@pytest.mark.parametrize("first", [(404, {}), (503, {}), None], ids=["0.1.0", "unavailable", "hangs up"])
def test_where_the_relay_fails_the_command_sends_the_events_by_tls_too(first, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    success = {**SUCCESS, "cwd": "/home/alice/shop"}
    with recording(first, *[(400, {})] * 20, tls=tls) as (url, requests):
        assert hook(f"{url}/loop/", "s", success, CONTEXTLOOP_TLS_CA_FILE=ca).code == 0

    relayed, sent = (each for each in requests if each[0] == "POST")
    assert (relayed[1], sent[1]) == ("/loop/v1/client/hook", "/loop/v1/client/send")
    assert relayed[2]["Authorization"] == f"Bearer {WRITE}"
    assert b"alice" not in relayed[3]
    assert [(each["type"], each["scope"]) for each in json.loads(sent[3])["events"]] == [
        ("tool_call", "shop")
    ]


def relayed(session, payload, **fields):
    fixed = {"id": session, "namespace": "contextloop", "repository": "", "share": "common", "about": []}
    return {"hook": {"session_id": session, **payload}, "seconds": PATIENCE, **fixed, **fields}


def test_a_hook_that_is_answered_twice_counts_once(http, reader, name):
    for session in (f"{name}a", f"{name}b", f"{name}b"):
        assert http.post("/v1/client/hook", json=relayed(session, PROMPT)).json()["problem"] is None
    assert snapshot(reader, f"{name}a").events == snapshot(reader, f"{name}b").events == 3


def test_a_denial_does_not_wait_for_kafka_or_need_the_write_right(gateway, http, reader, name):
    hook(gateway.url, name, FAILURE)
    settle(reader)
    assert hook(gateway.url, name, RETRY, "--guard=enforce", CONTEXTLOOP_TOKEN=READ).output[
        "permissionDecision"
    ]

    hook(gateway.url, f"{name}b", FAILURE)
    request = relayed(f"{name}b", RETRY, guard="enforce", seconds=1e-9)
    answer = http.post("/v1/client/hook", json=request).json()
    assert answer["reply"]["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "not confirmed" in answer["problem"]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [(["--guard", "on"], 1, "--guard"), (["--namespace", "another"], 0, "serves the namespace")],
)
def test_a_mistake_is_named(gateway, name, flags, code, message):
    done = hook(gateway.url, name, RETRY, *flags)
    assert (done.code, done.output) == (code, {})
    assert message in done.said


@pytest.mark.parametrize(("listening", "message"), [(False, "could not reach"), (True, "gave up after 2 s")])
def test_a_gateway_that_refuses_or_hangs_lets_the_session_go_on(listening, message):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        done = hook(url, "s", RETRY, "--timeout", "2" if listening else "60")
    assert (done.code, done.output) == (0, {})
    assert message in done.said


def test_the_relay_knows_each_variable_of_the_command_and_invents_no_flag():
    assert {each.envvar for each in command.params} == {None, "CONTEXTLOOP_SHARE", "CONTEXTLOOP_REDACT"}
    assert set(hook_relay.FLAGS) <= {each.name for each in command.params}
