"""`contextloop import`, on real Kafka with both loops."""

import contextlib
import gzip
import json
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from contextloop._memory.episodic.records import Snapshot
from contextloop._wire.topics import Topic
from tests.sources import samples
from tests.support.commands import run_json
from tests.support.kafka import fresh_namespace
from tests.support.workers import Worker, records


@pytest.fixture(scope="module")
def settings(brokers, tmp_path_factory):
    with (
        fresh_namespace(brokers) as settings,
        Worker(settings, tmp_path_factory.mktemp("loops") / "w", "all"),
    ):
        yield settings


@pytest.fixture
def run(settings, tmp_path):
    def run(*arguments, input="", stderr=subprocess.PIPE):
        return subprocess.run(
            [sys.executable, "-m", "contextloop", *arguments],
            env={**os.environ, **settings.environment(), "TERM": "xterm"},
            cwd=tmp_path,
            input=input,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    return run


def test_bad_events_are_named_and_the_rest_are_in_the_context_on_return(run, settings, tmp_path):
    good = {
        "type": "fact",
        "subject": "doc/a",
        "about": ["doc/b"],
        "payload": {"name": "n", "value": "ACME-7"},
    }
    lines = [json.dumps(good), '{"type": "fact", "subject": "doc/a"}', "[red]oops", json.dumps(good)]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    done = run("import", "absent", "a.jsonl.gz", "--redact", r"ACME-\d")
    assert (done.returncode, done.stdout) == (
        1,
        "Imported 2 events, with 0 tool calls. Skipped 3 problems.\n",
    )
    absent, incomplete, garbled = done.stderr.splitlines()
    assert absent.startswith("absent: cannot be read")
    assert incomplete == "a.jsonl.gz:2: payload.name: is required"
    assert garbled.startswith("a.jsonl.gz:3: not JSON")
    snapshots = records(settings, Topic.EPISODIC, Snapshot)
    assert (snapshots["doc/a"].events, snapshots["doc/b"].events) == (2, 2)
    assert "ACME" not in snapshots["doc/a"].facts[0].value


def test_a_transcript_that_is_imported_twice_counts_once(run, settings):
    for arguments in (["-"], []):
        done = run("import", "--json", *arguments, input=json.dumps(samples.CHAT))
        assert (done.returncode, json.loads(done.stdout)) == (
            0,
            {"events": 6, "tool_calls": 2, "problems": 0},
        )
    (tool,) = [row for row in run_json(settings, "tools") if row["tool"] == "get_order"]
    assert (tool["calls"], tool["failures"]) == (2, 1)


def test_a_log_longer_than_a_subject_remembers_adds_only_what_is_new(run, settings):
    for calls in (300, 310):
        lines = [line for n in range(calls) for line in samples.exchange(f"toolu_{n}", "Read", {}, "text", 0)]
        assert run("import", input="\n".join(map(json.dumps, lines))).returncode == 0
        assert records(settings, Topic.EPISODIC, Snapshot)["run/s1"].events == 2 + calls


def watch(screen):
    """What the terminal shows, until reading fails because nothing has it open."""
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as stream, contextlib.suppress(OSError):
        while more := stream.read(4096):
            shown += more
    return shown.decode()


def test_a_terminal_gets_a_progress_bar(run, tmp_path):
    (tmp_path / "empty").touch()
    screen, terminal = pty.openpty()
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch, screen)
        done = run("import", "empty", stderr=terminal)
        os.close(terminal)
    shown = watching.result()
    assert done.returncode == 0, shown
    assert "Importing" in shown
    assert "empty: holds no events" in shown
