import functools
import uuid
from contextlib import ExitStack

import pytest

from tests.console import browser, scene
from tests.gateway.samples import SECRETS
from tests.support.fleet import running_loops
from tests.support.gateway import Gateway


@pytest.fixture(autouse=True)
def _patient_clients(patient):
    pass


@pytest.fixture(scope="package")
def driver_of():
    """Each browser is started once, when a test first needs it."""
    with ExitStack() as running:
        yield functools.cache(lambda name: running.enter_context(browser.launch(name)))


@pytest.fixture(params=browser.BROWSERS)
def tab(request, driver_of):
    """By default a test runs in each browser. The console may throw nothing, and break no policy."""
    tab = browser.Tab(driver_of(request.param))
    yield tab
    faults = tab.faults()
    tab.driver.get("about:blank")
    assert not faults


@pytest.fixture(scope="package")
def gateway(brokers, tmp_path_factory):
    """It holds the scene. Tests share it, so each adds to it under names of its own."""
    directory = tmp_path_factory.mktemp("scene")
    with (
        running_loops(brokers, directory) as loops,
        Gateway(loops, directory / "data", "--no-recall", env=SECRETS) as gateway,
    ):
        with gateway.wait_fresh().connect() as client:
            scene.play(client)
        yield gateway
        assert [entry for entry in gateway.log() if entry["level"] == "error"] == []


@pytest.fixture
def http(gateway):
    with gateway.http() as http:
        yield http


@pytest.fixture
def name():
    return f"n{uuid.uuid4().hex[:8]}"
