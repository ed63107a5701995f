import itertools
import os
import random
import signal

import pytest
from hypothesis.internal.conjecture import providers

from contextloop._local import process
from tests.support.kafka import fresh_namespace
from tests.support.patient import lengthen_limits

SHARE_SERVERS = ("console", "examples", "gateway")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that the tests send it to.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Hypothesis also draws the literals of whatever modules are loaded, so a seed alone fixes no example.
    providers._get_local_constants = lambda: providers._local_constants
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        _keep_to_own_ports(int(worker.removeprefix("gw")), int(os.environ["PYTEST_XDIST_WORKER_COUNT"]))


def _keep_to_own_ports(number, count):
    """A port looks free to another test process for as long as its server takes to start."""
    ours = process._SPARE_PORTS[number % count :: count]
    process._next_ports = itertools.cycle(random.sample(ours, len(ours)))


def pytest_xdist_setupnodes():
    """Download Kafka once, before several processes would write the same files."""
    from contextloop._local.kafka import classpath

    classpath()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, one process takes a module, or a whole folder that shares its servers."""
    for item in items:
        folder = item.path.parent
        item.add_marker(pytest.mark.xdist_group(str(folder if folder.name in SHARE_SERVERS else item.path)))


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    """A developer's own variables must not point a test at their cluster."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("CONTEXTLOOP_") and not name.startswith("CONTEXTLOOP_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    """The address of a real Kafka: the one in CONTEXTLOOP_TEST_BROKERS, or one started for this test run."""
    if address := os.environ.get("CONTEXTLOOP_TEST_BROKERS"):
        yield address
        return
    from contextloop._local.kafka import LocalKafka

    kafka = LocalKafka(tmp_path_factory.mktemp("kafka"), properties={"log.segment.delete.delay.ms": 1000})
    kafka.start()
    yield kafka.brokers
    kafka.kill()


@pytest.fixture
def settings(brokers):
    """A fresh namespace with all its topics, of two partitions."""
    with fresh_namespace(brokers) as settings:
        yield settings


@pytest.fixture
def patient(monkeypatch):
    """See tests/support/patient.py."""
    lengthen_limits(monkeypatch.setattr)
