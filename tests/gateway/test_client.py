"""What is particular to a client of a gateway. It also takes the suite in tests/client."""

import socket
import subprocess
import sys
import textwrap

import pytest

import contextloop
from contextloop import InvalidSetting, Unavailable
from contextloop._local.process import free_ports
from tests.gateway.samples import READ, WRITE
from tests.support.fleet import facts
from tests.support.kafka import PATIENCE, wait_until
from tests.support.programs import frozen


def test_the_token_comes_from_the_argument_or_the_variable(gateway, monkeypatch):
    with pytest.raises(Unavailable, match=r"401.*CONTEXTLOOP_TOKEN"):
        contextloop.connect(gateway.url)
    monkeypatch.setenv("CONTEXTLOOP_TOKEN", f"{READ}\n")
    with contextloop.connect(f"{gateway.url}/") as client:
        assert client.context("nobody").status == "empty"
    with pytest.raises(Unavailable, match="401"):
        contextloop.connect(gateway.url, token="wrong-token")


def test_mistakes_in_the_address_are_named(gateway):
    with pytest.raises(InvalidSetting, match="serves the namespace"):
        gateway.connect(namespace="another")
    with pytest.raises(InvalidSetting, match="malformed") as error:
        contextloop.connect(f"http://me:secret@127.0.0.1:{gateway.port}")
    assert "secret" not in str(error.value)
    with pytest.raises(Unavailable, match="404"):
        contextloop.connect(f"{gateway.url}/v1", token=READ)
    with pytest.raises(Unavailable, match="start a gateway's address with http://"):
        contextloop.connect(f"127.0.0.1:{gateway.port}", timeout=2)
    with pytest.raises(Unavailable, match="could not reach the gateway"):
        contextloop.connect(f"http://127.0.0.1:{free_ports(1)[0]}")


def test_a_refused_event_is_reported_and_takes_no_other_with_it(gateway, name):
    with gateway.connect(token=WRITE) as client:
        for index in range(20):
            client.emit("fact", name, {"name": str(index), "value": index})
            if index == 10:
                client.forget(name)
        with pytest.raises(Unavailable, match=r"1 event was not stored.*admin right"):
            client.flush(PATIENCE)
        assert len(facts(client, name)) == 20
        client._transport.wait_until_folded(name, PATIENCE)
        assert client.context(name).snapshot.events == 20


def test_recall_is_answered_by_the_gateways_index(gateway, replica, name):
    with replica.connect() as client:
        client.emit(
            "fact", f"doc/{name}", {"name": "returns", "value": "Shoes can be sent back within 30 days."}
        )
        client._transport.wait_until_processed(PATIENCE)
        (hit,) = client.recall(
            "how long do I have to return footwear", limit=1, kinds=["document"], timeout=PATIENCE
        )
        assert (hit.subject, hit.time.year > 2000) == (f"doc/{name}", True)
    with gateway.connect() as client, pytest.raises(InvalidSetting, match="--no-recall"):
        client.recall("anything")


def test_a_gateway_that_hangs_is_waited_for_only_once(replica, name):
    with replica.connect() as client:
        client.emit("fact", name, {"name": "size", "value": "xl"})
        client._transport.wait_until_folded(name, PATIENCE)
        wait_until(lambda: client.context(name).status == "fresh")
        with frozen(replica.process.pid), pytest.MonkeyPatch.context() as patch:
            patch.setattr("contextloop._client.http.transport.READ_SECONDS", 0.2)
            assert client.context(name).status == "stale"
            patch.setattr(client._transport, "_refresh", lambda *_: pytest.fail("it asked again"))
            assert "size: xl" in client.context(name).text
            assert client.check(name, "anything").action == "allow"
        wait_until(lambda: client.context(name).status == "fresh")


def test_with_no_timeout_a_silent_server_leaves_the_client_loading():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        contextloop.connect(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0) as client,
    ):
        assert client.context("a").status == "loading"


def test_a_forked_child_sends_its_own_events_and_no_heavy_library_is_loaded(replica, name):
    program = f"""
        import os, sys, contextloop
        with contextloop.connect({replica.url!r}) as client:
            client.emit("fact", {name!r}, {{"name": "parent", "value": 1}})
            client.context({name!r})
            if os.fork() == 0:
                client.emit("fact", {name!r}, {{"name": "child", "value": 2}})
                client.flush()
                os._exit(0)
            assert os.wait()[1] == 0
        assert not {{"fastapi", "httpx", "pydantic", "rocksdict", "faust"}} & sys.modules.keys()
        assert "confluent_kafka" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, timeout=PATIENCE)
    with replica.connect() as client:
        wait_until(lambda: facts(client, name) == {"parent": "1", "child": "2"})


def test_a_context_with_lessons_takes_one_request_once_the_gateway_knows_the_run(gateway, name, monkeypatch):
    with gateway.connect(share="values") as teacher, gateway.connect() as client:
        run = client.run(goal="Invoice c-77", scope=name)
        run.context()
        client.flush(PATIENCE)
        with teacher.run(goal="Invoice c-410", scope=name) as lesson:
            lesson.record("create_invoice", {"due": "2027-03-10"}, ok=False, error="400 invalid_request: due")
            lesson.record("create_invoice", {"due": "10.03.2027"}, ok=True)
        teacher._transport.wait_until_processed(PATIENCE)
        connection, paths = client._transport._connection, []
        call = connection.call
        monkeypatch.setattr(connection, "call", lambda path, *rest: paths.append(path) or call(path, *rest))
        text = run.context().text
    assert 'create_invoice(due="10.03.2027")' in text
    assert 'due "2027-03-10" -> "10.03.2027"' in text
    assert paths.count("/v1/client/read") == 1
