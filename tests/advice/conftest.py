import pytest

from contextloop import testing


@pytest.fixture
def client():
    """A client in memory whose runs share their values."""
    with testing.connect(share="values") as client:
        yield client
