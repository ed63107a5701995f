import pytest

from contextloop._local.process import free_ports
from contextloop._local.stack import LocalStack
from tests.support.kafka import fresh_namespace


@pytest.fixture(scope="session")
def stack(brokers, tmp_path_factory):
    """What `contextloop dev` runs, on the tests' broker."""
    with fresh_namespace(brokers) as settings:
        directory = tmp_path_factory.mktemp("stack")
        with LocalStack(directory, settings, own_kafka=False, http_port=free_ports(1)[0]) as stack:
            yield stack
