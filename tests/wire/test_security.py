import asyncio
import base64
import dataclasses
import json
import logging

import pytest
import trustme
from aiokafka import AIOKafkaConsumer

import contextloop
from contextloop._errors import Unavailable
from contextloop._wire import clients
from contextloop._wire.aiokafka_options import consumer_options
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic
from tests.support.commands import run, run_json
from tests.support.kafka import PATIENCE, fresh_namespace, produce, read_topic, unused_namespace, wait_until
from tests.support.stand_in import stand_in
from tests.support.workers import Worker
from tests.wire.secured import SECRET, SecuredKafka, password, unsigned_token

METHODS = ["TLS", "MUTUAL", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
TOKEN_START = unsigned_token("anyone")[:24]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    secured = SecuredKafka(tmp_path_factory.mktemp("secured"))
    secured.kafka.start()
    yield secured
    secured.kafka.kill()


@pytest.fixture(scope="module")
def token_url():
    def issue(_path, headers, body):
        user, secret = base64.b64decode(headers["Authorization"].split()[1]).decode().split(":")
        if secret != password(user) or body != b"grant_type=client_credentials&scope=kafka":
            return 401, {"error": "invalid_client"}
        return 200, {"access_token": unsigned_token(user), "expires_in": 600}

    with stand_in(issue) as url:
        yield url


@pytest.fixture(scope="module")
def login(secured, token_url):
    """`login(user, method)` gives settings for one namespace, which its operator has set up."""
    settings = Settings(namespace=unused_namespace())
    secured.grant_documented_acls(settings)

    def login(user, method="PLAIN"):
        return secured.login(settings, method, user, token_url)

    run(login("operator"), "topics", "--partitions", "1")
    return login


@pytest.fixture
def worker(tmp_path_factory):
    """Workers share a disk, so that each takes the place of the last one at once."""
    data = tmp_path_factory.getbasetemp() / "secured-worker"
    return lambda settings: Worker(settings, data, "all", "--log-level", "debug")


def assert_no_secret(text):
    assert text
    assert SECRET not in text
    assert TOKEN_START not in text


@pytest.mark.parametrize("method", METHODS)
def test_a_worker_and_its_clients_work_with_the_least_acls_and_log_no_secret(login, worker, method, caplog):
    caplog.set_level(logging.DEBUG)
    subject = f"doc/{method}"
    with worker(login("worker", method)) as running:
        event = {"type": "fact", "subject": subject, "payload": {"name": "from", "value": "a-producer"}}
        produce(login("producer", method), Topic.EVENTS, [json.dumps(event)])
        with contextloop.connect(**vars(login("agent", method))) as agent:
            with agent.run(method, about=[subject]) as agent_run:
                agent_run.record("lookup", {}, ok=False, error="no such row")
                agent_run.context()
            agent.flush(timeout=PATIENCE)
        with contextloop.connect(**vars(login("reader", method))) as reader:
            wait_until(lambda: "no such row" in reader.context(subject).text or running.process.poll())
            assert "a-producer" in reader.context(subject).text
    assert f"run/{method}".encode() in {
        message.key() for message in read_topic(login("worker"), Topic.RECEIPTS)
    }
    assert_no_secret(str(running.log()) + caplog.text)
    assert "AUTHORIZATION" not in str(running.log()) + caplog.text


@pytest.mark.usefixtures("patient")
def test_the_commands_work_with_the_least_acls(login, worker):
    operator = login("operator")
    with worker(login("worker")):
        produce(login("producer"), Topic.EVENTS, [b"not an event"])
        wait_until(lambda: run_json(operator, "dead-letters"), interval=0.5)
        run(login("agent"), "emit", "tool_call", "run/cli", '{"tool": "from-cli", "ok": true}')
        assert "from-cli" in run(login("reader"), "tools").stdout
        findings = run_json(operator, "doctor", "--timeout", "60")
    assert {each["check"] for each in findings if each["status"] != "ok"} == {"dead letters"}
    assert run(operator, "dead-letters", "--resend").stdout == "Sent 1 of 1 again.\n"
    run(operator, "topics", "--mend")


@pytest.mark.parametrize("user", ["reader", "worker"])
def test_one_namespaces_user_cannot_read_anothers(secured, login, user):
    ours = login(user)
    with fresh_namespace(secured.kafka.brokers, partitions=1, namespace=f"{ours.namespace}-2") as theirs:
        produce(theirs, Topic.EPISODIC, [b"private"], key="doc/x")
        stranger = dataclasses.replace(ours, namespace=theirs.namespace)
        with pytest.raises(Unavailable, match=r"(?i)authorization failed"):
            read_topic(stranger, Topic.EPISODIC)
        with pytest.raises(Unavailable, match=r"(?i)authorization failed"):
            contextloop.connect(**vars(stranger))


def test_an_agent_can_neither_forge_context_nor_read_raw_events(login):
    with pytest.raises(AssertionError, match="AUTHORIZATION_FAILED"):
        produce(login("agent"), Topic.EPISODIC, [b"forged"], key="doc/x")
    with pytest.raises(Unavailable, match=r"(?i)authorization failed"):
        read_topic(login("agent"), Topic.EVENTS)


def test_a_token_file_serves_both_kafka_clients(login, tmp_path):
    (tmp_path / "token").write_text(unsigned_token("reader") + "\n")
    by_url = login("reader", "OAUTHBEARER")
    settings = dataclasses.replace(by_url, oauth_token_url="", oauth_token_file=str(tmp_path / "token"))

    async def topics():
        async with AIOKafkaConsumer(**consumer_options(settings)) as consumer:
            return await consumer.topics()

    assert read_topic(settings, Topic.SCHEMAS)
    assert settings.name(Topic.SCHEMAS) in asyncio.run(topics())


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        ("PLAIN", {"sasl_password": f"{SECRET}-wrong"}, "refused our PLAIN credentials"),
        ("SCRAM-SHA-512", {"sasl_password": f"{SECRET}-wrong"}, "refused our SCRAM-SHA-512 credentials"),
        ("OAUTHBEARER", {"oauth_client_secret": f"{SECRET}-wrong"}, "token endpoint .* answered 401"),
        ("MUTUAL", {"tls_cert_file": "", "tls_key_file": ""}, "tls_"),
        ("MUTUAL", {"tls_key_password": f"{SECRET}-wrong"}, r"ssl\.key"),
        ("TLS", {"tls_ca_file": ""}, "tls_"),
    ],
)
def test_a_failed_login_says_why_and_shows_no_secret(login, method, change, message, caplog):
    caplog.set_level(logging.DEBUG)
    # Refused credentials end the wait at once, while a failed handshake is tried until the time is up.
    timeout = PATIENCE if "refused" in message else 2
    with pytest.raises(contextloop.ContextLoopError, match=message) as raised:
        clients.reach(dataclasses.replace(login("agent", method), **change), timeout)
    assert_no_secret(str(raised.value) + caplog.text)


def test_a_broker_signed_by_another_authority_is_not_trusted(login, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    settings = dataclasses.replace(login("agent", "TLS"), tls_ca_file=str(tmp_path / "other.pem"))

    def refusal():
        with pytest.raises(Unavailable) as raised:
            clients.reach(settings, 2)
        return str(raised.value)

    wait_until(lambda: "certificate verify failed" in refusal(), "a handshake to get that far")
