import pytest

from tests.support.fleet import running_loops


@pytest.fixture(scope="module")
def loops(brokers, tmp_path_factory):
    with running_loops(brokers, tmp_path_factory.mktemp("loops")) as settings:
        yield settings
