import uuid

import pytest

from tests.gateway.samples import SECRETS
from tests.support.fleet import running_loops
from tests.support.gateway import Gateway


@pytest.fixture(autouse=True)
def _patient_clients(patient):
    pass


@pytest.fixture(scope="package")
def loops(brokers, tmp_path_factory):
    with running_loops(brokers, tmp_path_factory.mktemp("loops")) as settings:
        yield settings


@pytest.fixture(scope="package")
def gateway(loops, tmp_path_factory):
    """A gateway with tokens. Tests share it, so each uses names of its own. None may make it log an error."""
    flags = "--max-body-mb 1 --no-recall --allowed-hosts *.loop.example --allowed-origins https://app.example"
    with Gateway(loops, tmp_path_factory.mktemp("gateway") / "data", *flags.split(), env=SECRETS) as gateway:
        yield gateway.wait_fresh()
        assert [entry for entry in gateway.log() if entry["level"] == "error"] == []


@pytest.fixture(scope="package")
def replica(loops, tmp_path_factory):
    """A second gateway of the same namespace, with every default: no tokens."""
    with Gateway(loops, tmp_path_factory.mktemp("replica") / "data") as replica:
        yield replica.wait_fresh()


@pytest.fixture(scope="package")
def http(gateway):
    with gateway.http() as http:
        yield http


@pytest.fixture
def name():
    return f"n{uuid.uuid4().hex[:8]}"
