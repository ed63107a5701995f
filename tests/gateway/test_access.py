import pytest
from click.testing import CliRunner
from websockets.exceptions import InvalidStatus

from contextloop._cli.main import main
from contextloop._errors import InvalidSetting
from contextloop._gateway.access import Access, Right
from contextloop._gateway.refusals import Refusal
from tests.gateway.samples import ADMIN, READ, SECRETS, WRITE, fact, websocket

WRITES = ["events", "traces", "alertmanager", "cloudevents", "claude-code", "client/send"]


def test_every_route_needs_a_token(gateway, http):
    documented = http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in documented for method in documented[path] if path != "/v1/github"]
    routes += [("get", path) for path in ("/", "/openapi.json", "/v1/client/changes", "/unknown")]
    routes += [("post", path) for path in ("/mcp", "/v1/client/read", "/v1/client/send")]
    assert len(routes) > 20
    for token in (None, "wrong-token"):
        with gateway.http(token) as stranger:
            for method, path in routes:
                response = stranger.request(method, path)
                assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path


def test_probes_need_no_token_and_take_any_host(gateway):
    with gateway.http(None) as kubelet:
        for path in ("/healthz", "/readyz", "/metrics"):
            assert kubelet.get(path, headers={"Host": "pod.cluster.example"}).status_code == 200


def test_a_read_token_cannot_write(gateway):
    with gateway.http(READ) as reader:
        assert reader.get("/v1/tools").status_code == reader.get("/").status_code == 200
        assert reader.post("/v1/check", json={"subject": "a", "tool": "b"}).status_code == 200
        assert {reader.post(f"/v1/{route}", json=fact("a")).status_code for route in WRITES} == {403}


def test_only_an_admin_can_forget_by_any_route(gateway, name):
    forget = {"type": " Forget", "subject": name}
    with gateway.http(WRITE) as writer, gateway.http(ADMIN) as admin:
        assert writer.post("/v1/events", json=fact(name)).status_code == 200
        assert writer.post("/v1/forget", json={"subject": name}).status_code == 403
        assert writer.post("/v1/client/send", json={"events": [forget]}).status_code == 403
        refused = writer.post("/v1/events", json=[fact(name), forget])
        assert (refused.status_code, refused.json()["event"]) == (403, 2)
        cloudevent = {"specversion": "1.0", "id": "1", "source": "s", "type": "forget", "subject": name}
        headers = {"Content-Type": "application/cloudevents+json"}
        writer.post("/v1/cloudevents", json=cloudevent, headers=headers)
        assert admin.get(f"/v1/context/{name}").json()["status"] == "fresh"
        assert admin.post("/v1/events", json=forget).status_code == 200
        assert admin.get(f"/v1/context/{name}").json()["status"] == "empty"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_another_sites_page_cannot_reach_a_gateway_with_no_tokens(replica, name, headers):
    with replica.http() as browser:
        for path in ("/v1/events", "/mcp"):
            assert browser.post(path, json=fact(name), headers=headers).status_code == 403
        assert browser.get("/", headers=headers).status_code == 403
        assert browser.get(f"/v1/context/{name}", headers={"Origin": replica.url}).json()["status"] == "empty"


def test_allowed_hosts_and_origins_are_let_in(http):
    assert http.get("/v1/status", headers={"Host": "A.loop.example:443"}).status_code == 200
    assert http.get("/v1/status", headers={"Host": "a.loop.example.other.example"}).status_code == 403
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    for response in (http.options("/v1/events", headers=asking), http.get("/v1/status", headers=asking)):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == "https://app.example"


def test_a_websocket_is_checked_before_it_opens(gateway):
    for token, options, status in [
        (None, {}, 401),
        (READ, {"origin": "https://other.example"}, 403),
        (READ, {"query": "?subject=_a"}, 422),
    ]:
        with pytest.raises(InvalidStatus) as refused, websocket(gateway, token, **options):
            pass
        assert refused.value.response.status_code == status
    with websocket(gateway, None, subprotocols=["contextloop", f"bearer.{READ}"]) as socket:
        assert socket.subprotocol == "contextloop"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "loop.example"])
def test_an_address_beyond_loopback_needs_tokens_or_the_opt_out(host):
    with pytest.raises(InvalidSetting, match="Set CONTEXTLOOP_TOKEN, or pass --no-auth"):
        Access({"CONTEXTLOOP_TOKEN": " \n"}, host)
    Access(SECRETS, host).check_source("any.example", None)
    opted_out = Access({}, host, no_auth=True)
    assert opted_out.right(None) == Right.ADMIN
    opted_out.check_source("[::1]:8080", "http://[::1]:8080")
    with pytest.raises(Refusal, match="--allowed-hosts"):
        opted_out.check_source("any.example", None)


@pytest.mark.parametrize(
    ("flags", "environ", "words"),
    [
        (["--host", "0.0.0.0"], {}, "is not loopback"),
        (["--no-auth"], SECRETS, "leave out one or the other"),
        (["--allowed-hosts", "https://loop.example"], {}, "expected a name"),
        (["--allowed-origins", "*"], {}, "expected an origin"),
        ([], {"CONTEXTLOOP_TOKEN": "two words"}, "CONTEXTLOOP_TOKEN holds"),
    ],
)
def test_serve_refuses_unsafe_settings_before_it_listens(monkeypatch, flags, environ, words):
    monkeypatch.setattr("contextloop._gateway.server.run", lambda *_: pytest.fail("it would have listened"))
    result = CliRunner().invoke(main, ["serve", *flags], env=environ)
    assert (result.exit_code, words in result.output) == (2, True), result.output
