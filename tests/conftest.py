import os
import signal

import pytest

from tests.support.kafka import fresh_namespace

SHARE_SERVERS = ("examples", "gateway")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every process that the tests send it to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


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
