import functools
from contextlib import ExitStack, contextmanager

import pytest

from contextloop import testing
from tests.support import fleet as kafka_fleet
from tests.support.gateway import Gateway


@contextmanager
def in_memory(_request):
    yield functools.partial(testing.Client, testing.connect()._transport)


@contextmanager
def on_kafka(request):
    yield functools.partial(kafka_fleet.connect, request.getfixturevalue("loops"))


@contextmanager
def through_a_gateway(request):
    """With loops of its own, since the same tests have used these names on Kafka."""
    directory = request.getfixturevalue("tmp_path_factory").mktemp("gateway")
    with (
        kafka_fleet.running_loops(request.getfixturevalue("brokers"), directory) as settings,
        Gateway(settings, directory / "gateway").wait_fresh() as gateway,
    ):
        yield gateway.connect


TRANSPORTS = {"memory": in_memory, "kafka": on_kafka, "gateway": through_a_gateway}


@pytest.fixture(scope="module")
def loops(brokers, tmp_path_factory):
    """A namespace with both loops running. A module's tests share it, so each uses names of its own."""
    with kafka_fleet.running_loops(brokers, tmp_path_factory.mktemp("loops")) as settings:
        yield settings


@pytest.fixture(scope="module", params=TRANSPORTS)
def fleet(request):
    """A function that gives one more client of the same context, for each transport in turn."""
    with TRANSPORTS[request.param](request) as connect, ExitStack() as clients:
        yield lambda **options: clients.enter_context(connect(**options))


@pytest.fixture(scope="module")
def alice(fleet):
    return fleet()


@pytest.fixture(scope="module")
def bob(fleet):
    return fleet()
