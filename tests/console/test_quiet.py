"""One namespace with nothing in it, then with only an old log, and then with no Kafka."""

import json
import time

import pytest

from contextloop._local.kafka import LocalKafka
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from tests.console.browser import ROW, STATUS, card, tile
from tests.console.events import calls, event
from tests.gateway.samples import call
from tests.support import patient
from tests.support.commands import run
from tests.support.gateway import Gateway
from tests.support.kafka import PATIENCE
from tests.support.workers import Worker


class PromptGateway(Gateway):
    """It calls its context stale as soon as the product's does."""

    def start(self):
        self._command = ["contextloop" if part == patient.__name__ else part for part in self._command]
        return super().start()


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    kafka = LocalKafka(tmp_path_factory.mktemp("kafka"))
    kafka.start()
    yield kafka
    kafka.kill()


@pytest.fixture(scope="module")
def empty(kafka, tmp_path_factory):
    settings = Settings(brokers=kafka.brokers)
    TopicAdmin(settings, PATIENCE).create(1)
    with PromptGateway(settings, tmp_path_factory.mktemp("empty") / "data", "--no-recall") as gateway:
        yield gateway.wait_ready()


@pytest.fixture(scope="module")
def imported(empty, tmp_path_factory):
    directory, then = tmp_path_factory.mktemp("imported"), time.time() - 3 * 86_400
    events = [
        *calls("get_order", 6, timestamp=then),
        event("run_started", "run/old", {"goal": "Find order 7"}, timestamp=then + 50),
        call("run/old", "get_order", "order not found", timestamp=then + 60),
    ]
    (directory / "old.jsonl").write_text("\n".join(map(json.dumps, events)))
    with Worker(empty.settings, directory / "worker", "all") as worker:
        worker.wait_ready()
        run(empty.settings, "import", str(directory / "old.jsonl"))
        yield empty.wait_fresh()


def test_an_empty_namespace_says_what_to_do(tab, empty):
    tab.open(empty)
    tab.sees(card("Tools"), "contextloop emit tool_call")
    tab.sees(".notice", "The loops have not been heard from")
    for section in ("Incidents", "Runs", "Subjects", "Playbooks", "Advice", "Statistics"):
        tab.click("nav a", section)
        tab.sees(".empty", f"No {section.lower()}")
    for section, words in [("Guard", "has said nothing"), ("Impact", "holdout=0.1")]:
        tab.click("nav a", section)
        tab.sees(".empty", words)


def test_an_old_log_shows_its_calls(tab, imported):
    tab.open(imported)
    tab.sees(tile("Calls, last 100 of each tool"), "7")
    tab.sees(f"{card('Tools')} {ROW}", "get_order", "idle", "7 14%")
    tab.click(".choices a", "24h")
    assert tab.sees(tile("Calls, last 24 hours")).startswith("Calls, last 24 hours 0 ")
    tab.click("nav a", "Tools")
    tab.sees(ROW, "7 earlier 14%")
    tab.click(f"{ROW} a", "get_order")
    tab.sees(tile("Calls"), "7", "over 24 hours ago")
    tab.click(".step a[tabindex='0']")
    tab.sees(ROW, "run/old", "order not found")


def test_a_run_shows_its_stale_context_while_kafka_is_away(tab, imported, kafka):
    kafka.kill()
    tab.open(imported, "subjects/run/old")
    tab.sees(STATUS, "Stale")
    tab.sees(card("Context"), "stale", "run/old")
    tab.sees(card("Timeline"), "order not found", "What it was told is missing")
    assert tab.texts("main [role=alert]") == []
