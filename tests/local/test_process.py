import socket
import sys

import psutil
import pytest

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._local.kafka import LocalKafka
from contextloop._local.process import Child, free_ports
from contextloop._local.supervisor import Supervisor
from tests.support.kafka import wait_until
from tests.support.programs import is_alive


def test_a_child_that_ignores_sigterm_is_killed_with_what_it_started(tmp_path):
    child = Child(["sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"], tmp_path / "log")
    grandchild = psutil.Process(int(wait_until(child.last_words)))
    child.terminate()
    child.wait(0.1)
    assert child.exit_code == -9
    wait_until(lambda: not is_alive(grandchild), "the grandchild to end")


def test_the_supervisor_restarts_what_exits_and_keeps_its_last_words(tmp_path):
    reports = []
    supervisor = Supervisor(reports.append)
    supervisor.add("flaky", lambda: Child([sys.executable, "-c", "exit('no luck')"], tmp_path / "log"))
    service = supervisor.services["flaky"]
    wait_until(lambda: service.failures >= 2)
    supervisor.stop()
    service.process.kill()
    assert service.last_words == "no luck"
    assert reports[0].startswith("flaky exited with status 1")


def test_a_port_is_not_given_out_twice():
    assert len({port for _ in range(500) for port in free_ports(1)}) == 500


def test_kafka_names_a_busy_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        with pytest.raises(InvalidSetting, match=f"port {port} .*already in use.*--port"):
            LocalKafka(tmp_path, port=port).start()


def test_kafka_that_cannot_start_says_why(tmp_path):
    with pytest.raises(Unavailable, match=r"num\.io\.threads"):
        LocalKafka(tmp_path, properties={"num.io.threads": "many"}).start()
