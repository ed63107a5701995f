"""A client's connection to a gateway, against stand-ins on loopback."""

import ssl
import subprocess
import sys
import textwrap
from contextlib import closing

import pytest
import trustme

from contextloop import Unavailable
from contextloop._client.http.connection import GatewayConnection
from contextloop._wire.settings import Settings
from tests.support.http_server import recording, use_proxies
from tests.support.kafka import PATIENCE


def connected(url, **settings):
    return closing(GatewayConnection(Settings(brokers=url, **settings), "secret"))


def call(connection):
    return connection.call("/v1/x", {"a": 1}, dict, PATIENCE)


def test_a_socket_is_reused_and_a_request_that_loses_it_is_made_again():
    with recording((200, {}), None) as (url, requests), connected(f"{url}/under/") as connection:
        assert [call(connection), call(connection)] == [{"n": 1}, {"n": 3}]
        connection.close()
        assert call(connection) == {"n": 4}
    first, second, third, fourth = (each[4] for each in requests)
    assert first == second != third != fourth
    assert {(path, headers["Authorization"], body) for _, path, headers, body, _ in requests} == {
        ("/under/v1/x", "Bearer secret", b'{"a":1}')
    }


def test_neither_a_proxy_nor_a_redirect_takes_the_token_elsewhere(monkeypatch):
    with (
        recording() as (elsewhere, strays),
        recording((307, {"Location": elsewhere})) as (url, _),
    ):
        use_proxies(monkeypatch, HTTP_PROXY=elsewhere)
        with connected(url) as connection, pytest.raises(Unavailable, match="answered 307"):
            call(connection)
    assert strays == []


def test_a_child_forked_while_the_pool_was_locked_reads_on_its_own_socket_and_exits():
    with recording() as (url, requests):
        program = f"""
            import os, signal, sys, contextloop
            transport = contextloop.connect({url!r}, timeout=0)._transport
            transport._closed.set()
            transport._connection.call("/parent", None, dict, {PATIENCE})
            lock = transport._connection._pool.pool.mutex
            lock.acquire()
            os.register_at_fork(after_in_parent=lock.release)
            if os.fork() == 0:
                signal.alarm(20)
                transport._connection.call("/child", None, dict, {PATIENCE})
                sys.exit(0)
            assert os.wait()[1] == 0
            transport._connection.call("/parent", None, dict, {PATIENCE})
        """
        subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, timeout=PATIENCE)
    ports = {path: {each[4] for each in requests if each[1] == path} for path in ("/parent", "/child")}
    assert len(ports["/child"]) == 1 and not ports["/child"] & ports["/parent"]


def test_tls_checks_the_gateways_certificate_and_name_and_shows_the_clients(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    ca, cert, key = (str(tmp_path / name) for name in ("ca.pem", "cert.pem", "key.pem"))
    authority.cert_pem.write_to_path(ca)
    ours = authority.issue_cert("client")
    ours.cert_chain_pems[0].write_to_path(cert)
    ours.private_key_pem.write_to_path(key)
    files = {"tls_ca_file": ca, "tls_cert_file": cert, "tls_key_file": key}
    with recording(tls=tls) as (url, _):
        for address, settings, complaint in (
            (url, {}, "certificate verify failed"),
            (url.replace("127.0.0.1", "localhost"), files, "mismatch"),
            (url, {"tls_ca_file": ca}, "could not reach the gateway"),
        ):
            with connected(address, **settings) as connection, pytest.raises(Unavailable, match=complaint):
                call(connection)
        with connected(url, **files) as connection:
            assert call(connection) == {"n": 1}
