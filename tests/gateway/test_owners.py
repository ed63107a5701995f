"""Whichever way a run comes through the gateway, it gets the owner of what it is about."""

import pytest

from tests.support.fleet import connect
from tests.support.kafka import wait_until

ANN = "user/ann"


def start_by_post(gateway, http, name, ticket):
    start = {"type": "run_started", "subject": f"run/{name}", "about": [ticket["subject"]]}
    assert http.post("/v1/events", json=start).is_success


def start_by_client(gateway, http, name, ticket):
    with gateway.connect() as client:
        client.run(name, about=[ticket["subject"]])


def start_by_hook(gateway, http, name, ticket):
    prompt = {"hook_event_name": "UserPromptSubmit", "session_id": name, "prompt": "Refund Rose Lane"}
    query = {"about": ticket["subject"], "goal": ""}
    assert http.post("/v1/claude-code", params=query, json=prompt).is_success


@pytest.fixture
def ticket(name):
    return {"type": "fact", "subject": f"ticket/{name}", "payload": {"name": "a", "value": 1}, "owner": ANN}


@pytest.fixture(scope="module")
def started(loops):
    with connect(loops) as client:

        def snapshot_of(name):
            wait_until(lambda: client.context(f"run/{name}").snapshot, "the run")
            return client.context(f"run/{name}").snapshot

        yield snapshot_of


@pytest.mark.parametrize("start", [start_by_post, start_by_client, start_by_hook])
def test_a_run_about_an_owners_ticket_is_hers(gateway, http, name, ticket, started, start):
    assert http.post("/v1/events", json=ticket).is_success
    start(gateway, http, name, ticket)
    assert (started(name).owner, started(name).run.goal) == (ANN, None)


def test_that_holds_when_the_ticket_comes_in_the_same_batch(http, name, ticket, started):
    start = {"type": "run_started", "subject": f"run/{name}", "about": [ticket["subject"]]}
    assert http.post("/v1/events", json=[ticket, start]).is_success
    assert started(name).owner == ANN
