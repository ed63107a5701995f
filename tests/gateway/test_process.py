import os
import subprocess
import sys

import pytest
from websockets.exceptions import ConnectionClosed

from contextloop import Unavailable
from contextloop._local.kafka import LocalKafka
from contextloop._local.process import free_ports
from contextloop._wire.topics import Topic
from tests.gateway.samples import ADMIN, emit, fact, watching, websocket
from tests.support.fleet import facts
from tests.support.gateway import Gateway
from tests.support.kafka import PATIENCE, fresh_namespace, read_topic, wait_until
from tests.support.programs import frozen


def test_sigterm_ends_open_streams_and_an_agent_carries_on_until_the_gateway_is_back(loops, tmp_path, name):
    with Gateway(loops, tmp_path / "data").wait_fresh() as gateway, gateway.connect(buffer=5) as client:
        run = client.run(name)
        client.emit("fact", name, {"name": "before", "value": 1})
        client._transport.wait_until_folded(name, PATIENCE)
        watch = client.watch(f"{name}/watched")
        with gateway.http() as http, watching(http, name) as updates, websocket(gateway, None) as link:
            next(updates)
            with http.stream("GET", "/private/live") as beats:
                gateway.stop()
                assert beats.read().startswith(b"data: ")
            assert "stopping" in list(updates)[-1]["error"]
            with pytest.raises(ConnectionClosed):
                link.recv(PATIENCE)
        assert [(each["level"], each["message"]) for each in gateway.log()] == [
            ("info", "ready"),
            ("info", "stopping"),
        ]

        client.emit("fact", name, {"name": "during", "value": 2})
        assert client.context(name).status == "stale"
        assert facts(client, name) == {"before": "1", "during": "2"}
        run.record("scale_up", {"size": "xl"}, ok=False, error="at maximum size")
        assert run.check("scale_up", {"size": "xl"}).action == "block"
        with pytest.raises(Unavailable, match="wait to be stored"):
            client.flush(0.1)
        with pytest.raises(Unavailable, match="the buffer is full"):
            for _ in range(5):
                client.emit("filler", f"{name}/filler")

        gateway.start().wait_fresh()
        client.flush(PATIENCE)
        wait_until(lambda: client.context(name).status == "fresh")
        assert watch.get(PATIENCE).subject == f"{name}/watched"
        with gateway.connect() as other:
            wait_until(lambda: facts(other, name) == {"before": "1", "during": "2"})


def test_no_event_is_acknowledged_while_kafka_is_away(tmp_path):
    with (
        LocalKafka(tmp_path / "kafka") as kafka,
        fresh_namespace(kafka.brokers, partitions=1) as settings,
        Gateway(settings, tmp_path / "data").wait_ready() as gateway,
        gateway.http() as http,
    ):
        emit(http, fact("before"))
        with frozen(kafka.nodes[0].process.pid):
            for subject, words in (("in-doubt", "may still be stored"), ("refused", "were not taken")):
                response = http.post("/v1/events", json=fact(subject))
                assert (response.status_code, response.headers["retry-after"]) == (503, "1")
                assert words in response.json()["error"]
            assert http.get("/v1/context/before").json()["status"] == "stale"
            subject, why = (http.get(f"/private/{route}?name=before").json() for route in ("subject", "why"))
            assert subject["context"]["status"] == "stale" and "n: 1" in subject["context"]["text"]
            assert (why["receipts"], why["moments"]) == (False, subject["moments"])
            assert "Kafka" in why["cuts"][0]
            assert http.get("/healthz").status_code == http.get("/readyz").status_code == 200
        wait_until(lambda: http.post("/v1/events", json=fact("after")).status_code == 200)
        stored = [message.key() for message in read_topic(settings, Topic.EVENTS)]
    # A try at the last one may have been in doubt too.
    assert (stored[:2], set(stored[2:])) == ([b"before", b"in-doubt"], {b"after"})


@pytest.mark.parametrize("taken", ["--port", "--data"])
def test_a_second_gateway_is_told_what_is_taken(gateway, tmp_path, taken):
    port, data = (gateway.port, tmp_path) if taken == "--port" else (*free_ports(1), gateway.data)
    command = [sys.executable, "-m", "contextloop", "serve", "--port", str(port), "--data", str(data)]
    env = {**os.environ, **gateway.settings.environment()}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, taken in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_metrics_count_by_route_and_name_no_subject(gateway, http, name):
    events = gateway.metric("gateway_events_total", route="/v1/events")
    emit(http, fact(name), fact(name))
    http.get(f"/v1/context/{name}")
    http.get(f"/{name}")
    assert gateway.metric("gateway_events_total", route="/v1/events") == events + 2
    assert gateway.metric("gateway_requests_total", route="/v1/context/{subject}", status="200") > 0
    assert gateway.metric("gateway_store_bytes") > 0
    assert name not in gateway.get("/metrics")[1]
    assert ADMIN not in str(gateway.log())
