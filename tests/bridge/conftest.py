import pytest

from tests.bridge.harness import Scene
from tests.support.kafka import fresh_namespace
from tests.support.workers import Worker


@pytest.fixture(scope="module")
def loops(brokers, tmp_path_factory):
    with (
        fresh_namespace(brokers) as settings,
        Worker(settings, tmp_path_factory.mktemp("loops") / "w", "all") as worker,
    ):
        yield worker.wait_ready()


@pytest.fixture
def scene(loops, tmp_path):
    with Scene(loops.settings, tmp_path) as scene:
        yield scene
