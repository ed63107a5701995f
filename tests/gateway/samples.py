"""Tokens and events that the gateway's tests share."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

from contextloop._events.types import Event
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic
from tests.support.kafka import read_topic

READ, WRITE, ADMIN, GITHUB = "read-token", "write-token", "admin-token", "github-secret"
SECRETS = {
    "CONTEXTLOOP_TOKEN": ADMIN,
    "CONTEXTLOOP_READ_TOKENS": f"other-read-token,{READ}",
    "CONTEXTLOOP_WRITE_TOKENS": f"{WRITE}\r\n",
    "CONTEXTLOOP_GITHUB_SECRET": GITHUB,
}


def fact(subject, name="n", value=1, **envelope):
    return {"type": "fact", "subject": subject, "payload": {"name": name, "value": value}, **envelope}


def call(subject, tool, error=None, arguments=None, **envelope):
    payload = {"tool": tool, "arguments": arguments, "ok": error is None, "error": error}
    return {"type": "tool_call", "subject": subject, "payload": payload, **envelope}


def link(subject, relation, target):
    return {"type": "link", "subject": subject, "payload": {"relation": relation, "target": target}}


def emit(http, *events, wait=False):
    response = http.post("/v1/events", json=events, params={"wait": wait})
    assert response.status_code == 200, response.text
    return response.json()


def events_of(settings, subject):
    """The subject's events, as Kafka has them."""
    decode, messages = SchemaStore(settings).reader(Event).decode, read_topic(settings, Topic.EVENTS)
    return [decode(each.value(), each.headers()) for each in messages if each.key() == subject.encode()]


@contextmanager
def watching(http, *subjects, **parameters):
    """The data of each server-sent event."""
    with http.stream("GET", "/v1/watch", params={"subject": subjects, **parameters}) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def websocket(gateway, token, query="", **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"ws://127.0.0.1:{gateway.port}/v1/ws{query}"
    return connect(url, additional_headers=headers, proxy=None, **options)
