import gzip
import hashlib
import hmac
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from contextloop._wire.topics import Topic
from tests.gateway.samples import GITHUB, WRITE, emit, events_of, fact
from tests.support.kafka import read_topic, wait_until

FORMS = {
    "array": lambda events: json.dumps(events).encode(),
    "indented array": lambda events: json.dumps(events, indent=2).encode(),
    "lines": lambda events: "\n".join(map(json.dumps, events)).encode(),
    "lines from Windows": lambda events: "\r\n\r\n".join([*map(json.dumps, events), ""]).encode("utf-8-sig"),
}


def stored(settings, subject):
    return [
        message.value() for message in read_topic(settings, Topic.EVENTS) if message.key() == subject.encode()
    ]


def text(http, subject, **parameters):
    return http.get(f"/v1/context/{subject}", params=parameters).json()["text"]


def test_a_success_means_that_kafka_holds_the_event_redacted(http, loops, name):
    response = http.post("/v1/events", json=fact(name, "password", "hunter2-hunter2", id="e1"))
    assert (response.status_code, response.json()["ids"]) == (200, ["e1"])
    (value,) = stored(loops, name)
    assert b"password" in value
    assert b"hunter2" not in value


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("zipped", [False, True])
def test_every_form_of_a_batch_gives_the_same_context(http, name, form, zipped):
    body = FORMS[form]([fact(name, "city", "Zürich"), fact(name, "plan", "pro")])
    headers = {"Content-Encoding": "gzip"} if zipped else {}
    response = http.post("/v1/events", content=gzip.compress(body) if zipped else body, headers=headers)
    assert len(set(response.json()["ids"])) == 2
    context = text(http, name, after=response.json()["after"])
    assert "city: Zürich" in context
    assert "plan: pro" in context


def test_a_run_states_its_task_writes_a_note_and_ends_with_what_it_shares(http, loops, name):
    payloads = {
        "run_started": {"goal": "Invoice c-410", "tools": ["invoice"]},
        "run_note": {"text": "Dates are DD.MM"},
        "run_ended": {"ok": True},
    }
    run = {"subject": f"run/{name}", "share": "values"}
    emit(http, *({"type": type, "payload": payload, **run} for type, payload in payloads.items()))

    started, note, ended = events_of(loops, run["subject"])
    assert (started.payload.goal, started.payload.tools) == ("Invoice c-410", ["invoice"])
    assert (note.payload.data, ended.payload.ok) == ('{"text":"Dates are DD.MM"}', True)
    assert {started.share, note.share, ended.share} == {"values"}
    assert http.post("/v1/events", json=fact(name, share="all")).json()["field"] == "share"


def test_one_bad_event_is_named_and_none_is_stored(http, loops, name):
    bad = {"type": "tool_call", "subject": name, "payload": {"tool": "x"}}
    response = http.post("/v1/events", json=[fact(name), bad])
    assert response.status_code == 422
    assert response.json() == {"error": "event 2: payload.ok: is required", "event": 2, "field": "payload.ok"}
    assert stored(loops, name) == []


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "empty"),
        (b'{"type": "a", "subject": "b"}\n{"type": ', 400, "event 2, line 2: not JSON"),
        (b'[{"type": "a", "subject": "b"}', 400, "never closed"),
        (b'{"type": "a", "subject": "\xff"}', 400, "not UTF-8"),
        (b'{"type": "a", "subject": "b", "payload": ' + b"[" * 100_000, 400, "nested too deeply"),
        (b'{"type": "a", "subject": "\\ud800"}', 422, "event 1"),
        (b'{"type": "a", "subject": "_b"}', 422, "event 1: subject"),
        (b"[7]", 422, "expected an object"),
    ],
    ids=range(8),
)
def test_a_malformed_body_is_refused_with_its_cause(http, body, status, words):
    response = http.post("/v1/events", content=body)
    assert (response.status_code, words in response.json()["error"]) == (status, True), response.text


@pytest.mark.parametrize("route", ["events", "traces", "alertmanager", "cloudevents", "claude-code", "check"])
def test_a_body_past_the_limit_gets_413_however_it_comes(http, route):
    large = b" " * (2**20 + 1)
    assert http.post(f"/v1/{route}", content=large).status_code == 413
    assert http.post(f"/v1/{route}", content=iter([large[:9], large[9:]])).status_code == 413
    response = http.post(f"/v1/{route}", content=gzip.compress(large), headers={"Content-Encoding": "gzip"})
    assert response.status_code == 413
    assert "once decompressed" in response.json()["error"]


def test_a_small_request_of_very_many_values_is_refused_before_it_is_decoded(replica, name):
    def post(payload):
        body = b'{"type": "export", "subject": "%s", "payload": %s}' % (name.encode(), payload)
        with replica.http() as http:
            return http.post("/v1/events", content=gzip.compress(body), headers={"Content-Encoding": "gzip"})

    refused = post(b'["\\\\", ' + b"[]," * 2_000_000 + b'""]')
    assert (refused.status_code, "2,000,000 JSON values" in refused.text) == (413, True)
    assert post(b'"\\"' + b"[]," * 2_000_000 + b'"').status_code == 200


def test_a_wrong_encoding_is_refused(http):
    assert http.post("/v1/events", content=b"{}", headers={"Content-Encoding": "gzip"}).status_code == 400
    assert http.post("/v1/events", content=b"{}", headers={"Content-Encoding": "br"}).status_code == 415


def test_concurrent_and_large_requests_each_store_all_their_events(http, loops, name):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda size: emit(http, *[fact(name)] * size), [1200, *[1] * 40]))
    assert len({each for reply in replies for each in reply["ids"]}) == len(stored(loops, name)) == 1240


def test_a_failing_span_from_the_opentelemetry_sdk_turns_up_in_tools(gateway, http, name):
    exporter = OTLPSpanExporter(
        f"{gateway.url}/v1/traces", headers={"Authorization": f"Bearer {WRITE}"}, compression=Compression.Gzip
    )
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    with (
        pytest.raises(TimeoutError),
        provider.get_tracer("t").start_as_current_span("s", attributes=attributes),
    ):
        raise TimeoutError("timed out")
    provider.shutdown()
    (row,) = wait_until(
        lambda: [row for row in http.get("/v1/tools?limit=1000").json()["tools"] if row["tool"] == name]
    )
    assert (row["calls"], row["failures"], sum(row["series"]["failures"])) == (1, 1, 1)


def test_an_alert_opens_and_resolves_an_incident(http, name):
    def incidents():
        listed = http.get("/v1/incidents?limit=1000").json()["incidents"]
        return [each for each in listed if each["kind"] == name]

    alert = {
        "labels": {"alertname": name, "instance": name, "service": name},
        "startsAt": "2026-07-01T14:20:00Z",
    }
    assert http.post("/v1/alertmanager", json={"alerts": [alert]}).status_code == 200
    (incident,) = wait_until(incidents)
    assert (incident["subject"], incident["resolved"]) == (f"instance/{name}", None)
    http.post(
        "/v1/alertmanager",
        json={"alerts": [{**alert, "status": "resolved", "endsAt": "2026-07-01T14:50:00Z"}]},
    )
    assert wait_until(lambda: incidents()[0]["resolved"]) == "2026-07-01T14:50:00Z"
    http.post("/v1/alertmanager", json={"alerts": [alert]})
    wait_until(lambda: [each for each in incidents() if each["resolved"] is None], "the alert to fire again")


def test_the_url_chooses_the_labels_of_an_alerts_subject(http, name):
    alert = {"labels": {"alertname": "Down", "instance": "a", "app": name}}
    reply = http.post("/v1/alertmanager?labels=host,app", json={"alerts": [alert]}).json()
    assert "Down" in text(http, f"app/{name}", after=reply["after"])


def test_a_cloudevents_sender_is_granted_its_handshake_and_still_needs_a_token(gateway, http, name):
    sender = {"WebHook-Request-Origin": "sender.example", "Origin": "sender.example"}
    event = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "paid", "subject": name}
    with gateway.http(None) as stranger:
        granted = stranger.options("/v1/cloudevents", headers=sender)
        assert (granted.status_code, granted.headers["webhook-allowed-origin"]) == (200, "*")
        assert stranger.post("/v1/cloudevents", json=event, headers=sender).status_code == 401
    assert http.post("/v1/cloudevents", json=event, headers=sender).status_code == 200
    for origin in ("null", "https://sender.example"):
        assert http.post("/v1/cloudevents", json=event, headers={"Origin": origin}).status_code == 403


def test_a_binary_cloudevent_is_read_from_its_headers(http, name):
    attributes = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "order.paid", "subject": name}
    headers = {f"Ce-{key}": value for key, value in attributes.items()}
    reply = http.post("/v1/cloudevents", json={"total": 49}, headers=headers).json()
    assert "order.paid" in text(http, name, after=reply["after"])


def test_github_is_let_in_by_its_signature_alone(gateway, http, name):
    release = {"id": 1, "tag_name": "v2.1.3"}
    repository = {"name": name, "full_name": f"acme/{name}"}
    body = json.dumps({"action": "published", "release": release, "repository": repository}).encode()

    def post(client, secret):
        signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-GitHub-Event": "release", "X-Hub-Signature-256": signature}
        return client.post("/v1/github", content=body, headers=headers)

    assert post(http, "another secret").status_code == 401
    with gateway.http(None) as github:
        after = post(github, GITHUB).json()["after"]
    assert "v2.1.3" in text(http, f"repo/acme/{name}", after=after)


def test_claude_code_is_denied_the_repeat_of_a_failed_call(http, loops, name):
    hook = {"session_id": name, "cwd": f"/src/{name}", "tool_name": "Bash", "tool_input": {"command": "make"}}
    failure = {"hook_event_name": "PostToolUseFailure", "tool_use_id": "t1", "error": "make: no rule for all"}
    assert http.post("/v1/claude-code", json=hook | failure).status_code == 200
    assert stored(loops, f"run/{name}")
    reply = http.post("/v1/claude-code?guard=enforce", json=hook | {"hook_event_name": "PreToolUse"}).json()
    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert http.post("/v1/claude-code", json={"hook_event_name": 7}).status_code == 422


def test_claude_code_takes_its_scope_and_subjects_from_the_query(http, loops, name):
    fact = {"type": "fact", "subject": f"service/{name}", "payload": {"name": "region", "value": "north"}}
    assert http.post("/v1/events", json=fact).is_success
    prompt = {"hook_event_name": "UserPromptSubmit", "session_id": name, "prompt": "Build the shop"}
    query = {"share": "values", "scope": name, "about": [f"service/{name}", "ticket/7"]}

    assert "region: north" in http.post("/v1/claude-code", params=query, json=prompt).text
    assert http.post("/v1/claude-code", params=query, json=prompt).json() == {}
    for bad in ({"share": "all"}, {"about": "_x"}):
        assert http.post("/v1/claude-code", params=bad, json=prompt).status_code == 422
