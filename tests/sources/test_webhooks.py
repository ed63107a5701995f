import base64
import json
from urllib.parse import quote, urlencode

import pytest

from contextloop._errors import InvalidEvent
from contextloop._events.times import parse_time
from contextloop._events.types import Change, Fact
from contextloop._sources.alertmanager import from_notification
from contextloop._sources.cloudevents import from_cloudevents, from_structured
from contextloop._sources.github import from_github, signature_matches
from tests.sources.samples import ALERT, CDEVENT, CLOUDEVENT, GITHUB, NOTIFICATION


def encoded(value):
    return json.dumps(value).encode()


def incidents(*changes):
    return from_notification({**NOTIFICATION, "alerts": [{**ALERT, **change} for change in changes]})


def test_an_alert_opens_and_resolves_one_incident_at_its_own_times():
    ended = {"status": "resolved", "endsAt": "2026-07-01T14:50:00Z"}
    opened, repeated, resolved, again = incidents({}, {}, ended, {"startsAt": "2026-07-02T00:00:00Z"})
    assert (opened.subject, opened.about) == ("instance/i-0abc", ["service/checkout"])
    assert (opened.payload.kind, opened.payload.summary) == ("HighCpu", "cpu at 95%")
    assert opened.labels == {"class": "m5.large"}
    assert (resolved.payload.status, resolved.timestamp) == ("resolved", parse_time(ended["endsAt"]))
    assert opened.payload.id == resolved.payload.id != again.payload.id
    assert opened.id == repeated.id != resolved.id


@pytest.mark.parametrize(
    ("labels", "subject"),
    [({"service": "db"}, "service/db"), ({}, "alert/Down"), ({"instance": "a\nb "}, "instance/a b")],
)
def test_an_alert_always_has_a_subject(labels, subject):
    assert incidents({"labels": {"alertname": "Down", **labels}})[0].subject == subject


@pytest.mark.parametrize(
    ("change", "field"),
    [({"labels": {}}, "labels.alertname"), ({"status": "on"}, "status"), ({"startsAt": "noon"}, "startsAt")],
)
def test_a_bad_alert_is_named(change, field):
    with pytest.raises(InvalidEvent) as caught:
        incidents({}, change)
    assert caught.value.field == f"alerts[1].{field}"


ATTRIBUTES = {name: value for name, value in CLOUDEVENT.items() if name != "data"}
DATA = encoded(CLOUDEVENT["data"])
MODES = {
    "structured": ({"content-type": "Application/CloudEvents+JSON", "ce-id": "2"}, encoded(CLOUDEVENT)),
    "batch": ({"content-type": "application/cloudevents-batch+json"}, encoded([CLOUDEVENT])),
    "base64": ({}, encoded({**ATTRIBUTES, "data_base64": base64.b64encode(DATA).decode()})),
    "http binary": ({f"ce-{name}": quote(value) for name, value in ATTRIBUTES.items()}, DATA),
    "kafka binary": ({f"ce_{name}": value for name, value in ATTRIBUTES.items()}, DATA),
}


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_of_cloudevents_gives_the_same_event(mode):
    (event,) = from_cloudevents(*MODES[mode])
    assert (event.subject, event.about) == ("doc/pricing plans", ["doc/a", "doc/b"])
    assert (event.payload, event.timestamp) == (Fact("pro", "49"), parse_time(CLOUDEVENT["time"]))
    assert event == from_structured(CLOUDEVENT)


def test_a_foreign_cloudevent_is_a_signal_on_its_source():
    headers = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "/s3", "ce-type": "com.example.put"}
    (event,) = from_cloudevents({**headers, "content-type": "text/plain"}, b"42")
    assert (event.type, event.subject, event.payload.data) == ("com.example.put", "/s3", '"42"')
    assert event.id != from_structured(CLOUDEVENT).id


def test_a_bad_cloudevent_is_named_within_its_batch():
    with pytest.raises(InvalidEvent) as caught:
        from_cloudevents({}, encoded([CLOUDEVENT, {**CLOUDEVENT, "data": {"value": 1}}]))
    assert caught.value.field == "[1].data.name"


def test_a_cdevent_deploy_is_a_change_with_or_without_an_envelope():
    event = from_structured({**CLOUDEVENT, "type": CDEVENT["context"]["type"], "data": CDEVENT})
    assert (event.subject, event.payload) == ("service/checkout", Change("deploy", "v2", summary="in prod"))
    assert from_cloudevents({}, encoded(CDEVENT)) == [event]


def test_a_header_may_be_quoted_and_an_extension_a_number():
    headers = {f"ce-{name}": f'"{value}"' for name, value in ATTRIBUTES.items()}
    assert from_cloudevents(headers, DATA) == [from_structured(CLOUDEVENT)]
    (event,) = from_cloudevents(headers | {"ce-subject": r'"doc/\"a\"%20b"'}, DATA)
    assert event.subject == 'doc/"a" b'
    assert [from_structured({**CLOUDEVENT, "scope": each}).scope for each in (5, 0, True)] == [
        "5",
        "0",
        "true",
    ]


@pytest.mark.parametrize("kind", ["service.deployed", "incident.detected"])
def test_what_happens_in_staging_is_kept_off_the_service(kind):
    content = {"environment": {"id": "staging"}, "service": {"id": "checkout"}}
    context = {**CDEVENT["context"], "type": f"dev.cdevents.{kind}.0.2.0"}
    event = from_structured({"context": context, "subject": {"id": "checkout", "content": content}})
    assert (event.subject, event.about) == ("service/checkout@staging", [])


def github(kind, **changes):
    return from_github({"x-github-event": kind}, encoded({**GITHUB.get(kind, {}), **changes}))


def test_the_signature_is_checked_as_in_githubs_documentation():
    secret, body = "It's a Secret to Everybody", b"Hello, World!"
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert signature_matches(secret, body, signature)
    assert not signature_matches(secret, body + b" ", signature)
    assert not any(signature_matches(secret, body, wrong) for wrong in (None, "", "sha256=é\udc80"))


def test_a_push_is_a_change_of_the_repository_in_either_encoding():
    (event,) = github("push")
    assert (event.subject, event.about) == ("repo/acme/checkout", [])
    assert event.payload == Change("push", "b" * 12, "a" * 12, "fix/pool: Widen the pool + more")
    form = urlencode({"payload": json.dumps(GITHUB["push"])}).encode()
    assert from_github({"x-github-event": "push"}, form) == [event]


def test_a_deployment_changes_the_service_unless_it_is_for_testing():
    change, failure = github("deployment_status")
    assert (change.payload.kind, change.about, failure.type) == (
        "deploy",
        ["service/checkout"],
        "deploy_failed",
    )
    deployment = GITHUB["deployment_status"]["deployment"]
    assert github("deployment_status", deployment={**deployment, "environment": "eu_staging"})[0].about == []
    named = github("deployment_status", deployment={**deployment, "payload": {"service": "cart"}})
    assert named[0].about == ["service/cart"]


@pytest.mark.parametrize(
    ("payload", "service"), [('{"service": "cart"}', "cart"), ("", "checkout"), ("[1]", "checkout")]
)
def test_a_deployments_payload_may_be_text(payload, service):
    deployment = {**GITHUB["deployment_status"]["deployment"], "payload": payload}
    assert github("deployment_status", deployment=deployment)[0].about == [f"service/{service}"]


def test_a_deployment_that_awaits_approval_is_a_change_only_once_it_begins():
    deployment = {**GITHUB["deployment_status"]["deployment"], "created_at": "2026-07-01T09:00:00Z"}
    approved = "2026-07-01T14:00:00Z"

    def events(state, workflow_run):
        status = state and {"id": 2, "state": state, "created_at": approved}
        hook = {"deployment": deployment, "deployment_status": status, "workflow_run": workflow_run}
        return github("deployment_status", **hook)

    run = {"id": 7}
    assert [event.type for event in events(None, run)] == ["deploy_requested"]
    assert events("waiting", run) == events("queued", run) == events("pending", None) == []
    assert [event.type for event in events("failure", run)] == ["deploy_failed"]
    (began,), (ended,), (by_the_api,) = events("in_progress", run), events("success", run), events(None, None)
    assert (began.type, began.timestamp) == ("change", parse_time(approved))
    assert began.id == ended.id == by_the_api.id


def test_what_changes_nothing_gives_no_event():
    assert github("ping") == github("push", deleted=True) == github("release", action="edited") == []
    assert github("release")[0].payload == Change("release", "v2")
