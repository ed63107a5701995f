"""The client's commands, on real Kafka with both loops."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from contextloop._cli.main import main
from contextloop._local.process import free_ports
from tests.support.commands import run, run_json
from tests.support.fleet import connect, facts, settle
from tests.support.kafka import PATIENCE


@pytest.fixture(scope="module")
def client(loops):
    """A client, which has recorded one run that failed and recovered."""
    with connect(loops) as client:
        client.emit("playbook", "rules/shop", {"when": {"tool": "refund"}, "advice": "ask [b]finance"})
        with client.run("1", intent="ship", scope="eu") as agent:
            agent.context()
            agent.record("ship", {"id": 1}, ok=False, error="address not verified", dependency="post")
            agent.context()
            agent.context()
            agent.record("verify_address", {"id": 1}, ok=True, result="done\x1b[2J", duration_ms=20)
            agent.record("ship", {"id": 1}, ok=True, dependency="post")
        settle(client)
        yield client


@contextmanager
def watching(settings, *arguments):
    command = [sys.executable, "-m", "contextloop", "watch", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={**os.environ, **settings.environment()}, **pipes) as process:
        try:
            assert any(line.startswith("Watching") for line in process.stderr)
            yield process
        finally:
            process.kill()


def test_emit_returns_once_the_event_is_in_the_context(loops):
    options = ["--about", "doc/all", "--id", "e1", "--label", "class=a=b", "--owner", "user/kim"]
    assert run(loops, "emit", "fact", "doc/p", '{"name": "pro", "value": "$49"}', *options).stdout == "e1\n"
    assert "pro: $49" in run(loops, "context", "doc/all").stdout
    context = run_json(loops, "context", "doc/p")
    assert context.keys() == {"subject", "text", "tokens", "status", "age", "snapshot"}
    assert (context["snapshot"]["labels"], context["snapshot"]["owner"]) == ({"class": "a=b"}, "user/kim")


def test_emit_reads_a_payload_as_an_editor_saves_it(loops, client):
    saved = b'\xef\xbb\xbf{"name": "n",\r\n"value": 1}\r\n'
    arguments = ["emit", "fact", "doc/piped", "-", "--json", "--no-wait"]
    result = CliRunner().invoke(main, arguments, input=saved, env=loops.environment())
    assert json.loads(result.stdout)["subject"] == "doc/piped"
    settle(client)
    assert facts(client, "doc/piped") == {"n": "1"}


def test_forget_returns_once_the_cascade_is_done(loops, client):
    for number in range(4):
        client.emit("note", f"run/lee-{number}", owner="user/lee")
    settle(client)
    assert run(loops, "forget", "user/lee").stdout == "Erased user/lee and all that it owned.\n"
    with connect(loops) as late:
        assert [late.context(f"run/lee-{number}").snapshot for number in range(4)] == [None] * 4


@pytest.mark.parametrize("command", ["context", "why"])
def test_an_unknown_subject_is_said_to_be_so(loops, command):
    result = run(loops, command, "run/unknown")
    assert result.stdout == ""
    assert "Nothing is known about run/unknown." in result.stderr


@pytest.mark.usefixtures("client")
def test_tools_lists_counts_and_the_commonest_error(loops):
    ship, verify = run_json(loops, "tools")
    assert {"tool": "ship", "scope": "eu", "calls": 2, "failures": 1}.items() <= ship.items()
    assert verify["p50_ms"] == pytest.approx(20, rel=0.12)
    assert [row["tool"] for row in run_json(loops, "tools", "--dependencies")] == ["post"]
    assert "No tool has been called in scope us" in run(loops, "tools", "--scope", "us").stderr
    headings, first, _ = (" ".join(line.split()) for line in run(loops, "tools").stdout.splitlines())
    assert headings == "tool scope state calls failures rate p95 ms error"
    assert first == "ship eu healthy 2 1 50% address not verified"


@pytest.mark.usefixtures("client")
def test_playbooks_lists_the_written_and_the_learned(loops):
    _, written, learned = (" ".join(line.split()) for line in run(loops, "playbooks").stdout.splitlines())
    assert written == "refund written: ask [b]finance"
    assert learned == "1 ship in eu: address not verified verify_address then retry 1/1"
    (row,) = run_json(loops, "playbooks", "NOT VERIFIED")
    assert {"fix": "verify_address then retry", "tries": 1, "successes": 1}.items() <= row["fixes"][0].items()


@pytest.mark.usefixtures("client")
def test_why_shows_what_was_told_and_done_in_order(loops):
    moments = run_json(loops, "why", "run/1")
    assert [(each["kind"], each["outcome"]) for each in moments] == [
        ("event", None),
        ("told", None),
        ("call", "failed"),
        ("told", None),
        ("told", None),
        ("call", "ok"),
        ("call", "ok"),
        ("event", "ok"),
    ]
    assert moments[2]["receipt"] == moments[1]["receipt"] != moments[5]["receipt"] == moments[4]["receipt"]
    text = run(loops, "why", "run/1").stdout
    assert "called ship(id=1) -> FAILED: address not verified" in text
    assert "| FAILED" in text
    assert r"ok: done\x1b[2J" in text


def test_watch_prints_updates_and_is_quiet_when_its_pipe_closes(loops, client):
    with watching(loops, "live/*", "--json") as process:
        client.emit("note", "other/a")
        client.emit("fact", "live/a", {"name": "n", "value": 1})
        update = json.loads(process.stdout.readline())
        assert (update["subject"], update["snapshot"]["facts"][0]["value"]) == ("live/a", "1")
        process.stdout.close()
        client.emit("note", "live/b")
        process.wait(PATIENCE)
        assert process.stderr.read() == ""


def test_watch_stops_on_ctrl_c(loops):
    with watching(loops) as process:
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE), process.stderr.read()) == (130, "")


def test_with_no_worker_reads_warn_and_emit_says_what_to_start(settings):
    assert "may be stale" in run(settings, "tools").stderr
    assert run_json(settings, "context", "doc/a")["age"] is None
    assert "the events are stored" in run(settings, "emit", "note", "a", "--timeout", "0.1", status=1).stderr


def test_a_wrong_broker_is_named_in_one_line(loops):
    (port,) = free_ports(1)
    (line,) = run(loops, "context", "a", "--brokers", f"127.0.0.1:{port}", status=1).stderr.splitlines()
    assert line.startswith(f"Error: could not reach Kafka at 127.0.0.1:{port}")


def test_a_near_miss_of_a_type_is_sent_as_a_signal_with_a_remark(loops):
    assert "Did you mean 'fact'?" in run(loops, "emit", "facts", "doc/slip", "{}").stderr
    assert "facts" in run(loops, "context", "doc/slip").stdout


def test_a_bare_run_id_is_given_its_subject(loops):
    assert "its subject is run/4711" in run(loops, "why", "4711").stderr
