"""How calls to a registry, a token endpoint or a summariser treat redirects, proxies and certificates."""

import ssl

import pytest
import trustme

from contextloop._errors import Unavailable
from contextloop._wire import http
from tests.support.http_server import recording, use_proxies
from tests.support.kafka import PATIENCE


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    use_proxies(monkeypatch)


def call(url, body=None, ca_file=""):
    headers = {"Authorization": "Bearer secret"}
    return http.call("the server", url, body=body, headers=headers, ca_file=ca_file, timeout=PATIENCE)


@pytest.mark.parametrize(("status", "body"), [(301, None), (308, None), (302, b"a=1"), (303, b"a=1")])
def test_a_redirect_is_followed_by_a_get_with_no_credentials(status, body):
    with recording((status, {"Location": "/moved"})) as (url, requests):
        assert call(f"{url}/first", body) == (200, {"n": 2})
    seen = [(method, path, headers["Authorization"], sent) for method, path, headers, sent, _ in requests]
    first = ("POST" if body else "GET", "/first", "Bearer secret", body or b"")
    assert seen == [first, ("GET", "/moved", None, b"")]


def test_a_body_is_a_form_by_default_and_is_never_sent_to_a_second_address():
    with recording((307, {"Location": "/moved"})) as (url, requests):
        assert call(url, b"a=1") == (307, {"n": 1})
    assert [each[2]["Content-Type"] for each in requests] == ["application/x-www-form-urlencoded"]


def test_endless_redirects_end_with_their_status():
    with recording(*((302, {"Location": f"/{number}"}) for number in range(20))) as (url, _):
        assert call(url) == (302, {"n": 11})


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxy_is_used_with_its_own_credentials_unless_the_host_is_exempt(monkeypatch, scheme):
    with recording() as (proxy, proxied), recording() as (url, direct):
        use_proxies(monkeypatch, HTTP_PROXY=proxy.replace("http://", f"{scheme}me:p%40ss@"))
        call(f"{url}/a")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        call(f"{url}/b")
    assert [(each[1], each[2]["Proxy-Authorization"]) for each in proxied + direct] == [
        (f"{url}/a", http.basic_authorization("me", "p@ss")),
        ("/b", None),
    ]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_https_is_tunnelled_so_that_the_proxy_sees_no_credentials(monkeypatch, scheme):
    with recording((403, {})) as (proxy, proxied), recording() as (url, _):
        use_proxies(monkeypatch, HTTPS_PROXY=proxy.replace("http", scheme))
        with pytest.raises(Unavailable, match=r"could not reach the server.*403"):
            call(url.replace("http", "https"))
    assert [(each[0], each[2]["Authorization"]) for each in proxied] == [("CONNECT", None)]


def test_a_private_authority_is_trusted_only_when_its_file_is_given(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with recording(tls=tls) as (url, _):
        with pytest.raises(Unavailable, match="certificate verify failed"):
            call(url)
        assert call(url, ca_file=str(tmp_path / "ca.pem")) == (200, {"n": 1})
