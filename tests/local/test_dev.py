import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

import contextloop
from contextloop._local.process import free_ports
from contextloop._wire.settings import Settings
from tests.support.commands import run_json
from tests.support.kafka import PATIENCE, wait_until
from tests.support.programs import is_alive


def command(data, port, http_port):
    options = ["--data", data, "--port", str(port), "--http-port", str(http_port)]
    options += ["--app", "examples/apps/stats.yaml"]
    return [sys.executable, "-m", "contextloop", "dev", *options]


@contextmanager
def dev(data, port, http_port):
    """Yields the process and its brokers. Afterwards, checks that all it started has ended."""
    # The variables of some other, secured cluster must not matter.
    env = {**os.environ, "CONTEXTLOOP_TLS": "true"}
    with subprocess.Popen(
        command(data, port, http_port), stdout=subprocess.PIPE, text=True, env=env
    ) as process:
        try:
            line = process.stdout.readline()
            assert line == f"ready: Kafka on 127.0.0.1:{port}, gateway on http://127.0.0.1:{http_port}\n"
            started = psutil.Process(process.pid).children(recursive=True)
            yield process, f"127.0.0.1:{port}"
            process.wait(PATIENCE)
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_alive, started)), "every child to end")
    assert [each for each in psutil.process_iter(["cmdline"]) if str(data) in str(each.info["cmdline"])] == []


def child(process, word):
    for each in psutil.Process(process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if is_alive(each) and word in each.cmdline():
                return each
    return None


def remember(brokers, name):
    """Returns the context once another client can see the fact."""
    with contextloop.connect(brokers) as writer, contextloop.connect(brokers) as reader:
        writer.emit("model_call", f"run/{name}", {"usd": 2})
        wait_until(lambda: reader.stats(f"run/{name}") == {"spend": 2}, "the app's statistic")
        writer.emit("fact", "doc/dev", {"name": name, "value": "kept"})
        wait_until(lambda: name in reader.context("doc/dev").text, name)
        return reader.context("doc/dev").text


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("patient")
def test_dev_keeps_its_data_restarts_its_parts_and_leaves_no_process(tmp_path):
    data = tmp_path / "données de test"
    # Both starts use one port. If Kafka was killed in a commit, it sends the rest of that to its old address.
    ports = free_ports(2)
    with dev(data, *ports) as (process, brokers):
        remember(brokers, "first")
        assert (data / ".gitignore").read_text() == "*\n"
        assert {
            each["status"] for each in run_json(Settings(brokers=brokers), "doctor", "--timeout", "60")
        } == {"ok"}
        listening = {
            connection.laddr.ip
            for each in psutil.Process(process.pid).children()
            for connection in each.net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        assert listening == {"127.0.0.1"}

        second = subprocess.run(command(data, *free_ports(2)), capture_output=True, text=True)
        assert (second.returncode, "in use by another" in second.stderr) == (1, True)

        victim = child(process, "fast")
        victim.kill()
        wait_until(lambda: not is_alive(victim))
        remember(brokers, "second")
        process.kill()

    with dev(data, *ports) as (process, brokers):
        text = remember(brokers, "third")
        assert "first" in text
        assert "second" in text
        process.terminate()
    assert process.returncode == 0


def test_ctrl_c_while_it_starts_leaves_no_process(tmp_path):
    with subprocess.Popen(command(tmp_path, *free_ports(2)), stderr=subprocess.PIPE, text=True) as process:
        kafka = wait_until(lambda: child(process, "kafka.Kafka"), timeout=150)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1].endswith("stopped\n")
    assert process.returncode == 0
    assert not is_alive(kafka)


@pytest.mark.parametrize("flag", ["--port", "--http-port"])
def test_a_busy_port_is_named(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        busy = ours.getsockname()[1]
        done = subprocess.run(
            [*command(tmp_path, *free_ports(2)), flag, str(busy)], capture_output=True, text=True
        )
    assert done.returncode == 1
    assert f"port {busy} " in done.stderr
    assert done.stderr.endswith(f"choose another with {flag}\n")
