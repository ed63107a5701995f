import pytest

from contextloop import testing


@pytest.fixture
def client():
    with testing.connect() as client:
        yield client
