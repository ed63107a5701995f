"""The sources on data that other people's programs wrote."""

import json

import pytest
import yaml

from contextloop._events.validation import Validator
from contextloop._sources.alertmanager import from_alertmanager
from contextloop._sources.cloudevents import from_cloudevents
from contextloop._sources.files import Problem, read_file
from contextloop._sources.github import from_github
from tests.sources.test_flat_spans import read_flat
from tests.support.shared import shared_data


def read(pattern):
    items = [item for path in sorted(shared_data().glob(pattern)) for item in read_file(str(path))]
    assert items
    assert [item for item in items if isinstance(item, Problem)] == []
    return items


def payloads(events, kind):
    return [event.payload for event in events if event.type == kind]


def test_tau_benchs_transcripts_give_its_counts():
    events = read("tau-bench/airline/*.json.gz")
    calls, runs = payloads(events, "tool_call"), payloads(events, "run_ended")
    assert (len(calls), sum(not call.ok for call in calls)) == (1164, 73)
    assert (len({event.subject for event in events}), sum(run.ok for run in runs)) == (200, 84)


def test_tau2_benchs_results_give_its_counts_without_the_users_calls():
    events = read("tau2-bench/*.gz")
    calls = payloads(events, "tool_call")
    assert (len(calls), sum(not call.ok for call in calls)) == (1624, 94)
    assert sum(run.ok for run in payloads(events, "run_ended")) == 91


def test_otlp_tempo_and_jaeger_exports_give_their_tool_spans():
    calls = payloads(read("agent-traces/agent[-e]*/*.json*"), "tool_call")
    assert [call.tool for call in calls] == ["tavily_search", "tavily_extract"] + ["helm_list_releases"] * 3
    assert all(call.ok and call.result for call in calls)
    assert json.loads(calls[0].arguments)["query"] == "latest AI trends 2024"


def test_flat_lists_of_twelve_instrumentations_give_one_run_each_with_its_calls_and_goal():
    calls, goals = {}, {}
    for folder in ("strands-evals", "any-agent"):
        for path in shared_data(f"agent-traces/{folder}").glob("*.json"):
            document, name = json.loads(path.read_text()), path.stem.removesuffix("_live_spans")
            events = read_flat(*(document if isinstance(document, list) else [document]))
            calls[name], (started,) = payloads(events, "tool_call"), payloads(events, "run_started")
            goals[name] = started.goal
            assert len({event.subject for event in events}) == 1
    assert sum(map(len, calls.values())) == 31
    assert [call for found in calls.values() for call in found if not call.ok] == []
    assert list(json.loads(calls["smolagents"][0].arguments)) == ["query"]
    assert [name for name, found in calls.items() if found[0].arguments == "{}"] == ["autogen"]
    assert [name for name, goal in goals.items() if not goal] == ["autogen"]
    assert goals["smolagents"] == "What is the population of Tokyo?"
    assert goals["adk"] == "What is 15 multiplied by 37?"


def test_a_captured_alert_is_resolved_by_its_later_notification():
    lines = shared_data("ops/alertmanager/alertmonitor_captured.md").read_bytes().splitlines()
    firing, resolved = (from_alertmanager(line) for line in lines if line.startswith(b"{"))
    assert firing[0].subject == "instance/172.29.254.30"
    assert {event.payload.status for event in firing} == {"open"}
    assert {event.payload.status for event in resolved} == {"resolved"}
    assert len(payloads(read("ops/alertmanager/*.json"), "incident")) == 3


def test_the_cdevents_examples():
    events = read("ops/cdevents/*.json")
    assert [change.kind for change in payloads(events, "change")] == [
        "deploy",
        "removal",
        "rollback",
        "deploy",
    ]
    detected, _, resolved = payloads(events, "incident")
    assert (detected.id, resolved.status, events[0].subject) == (resolved.id, "resolved", "service/myApp")


@pytest.mark.parametrize("name", ["v1.yaml", "v1_minimum.yaml"])
def test_the_cloudevents_conformance_events(name):
    cases = [
        case
        for case in yaml.load_all(shared_data(f"ops/cloudevents/{name}").read_text(), yaml.BaseLoader)
        if case
    ]
    assert cases
    for case in cases:
        attributes = case["ContextAttributes"]
        headers = {f"ce-{key}": value for key, value in attributes.items() if isinstance(value, str)}
        headers["content-type"] = headers.pop("ce-datacontenttype", "")
        (event,) = from_cloudevents(headers, case["Data"].encode())
        assert (event.type, event.subject) == (attributes["type"], attributes["source"])
        assert "world" in event.payload.data.lower() or "🌎" in event.payload.data


def test_githubs_examples():
    changes = {}
    for path in shared_data("ops/github-webhooks").glob("*/*.json"):
        for event in from_github({"x-github-event": path.parent.name}, path.read_bytes()):
            changes[f"{path.parent.name}/{path.name}"] = Validator().validate(event)
    assert {name.partition("/")[0] for name in changes} == {"deployment", "deployment_status", "release"}
    created, succeeded = changes["deployment/payload.json"], changes["deployment_status/payload.json"]
    assert (created.id, created.payload) == (succeeded.id, succeeded.payload)
    assert changes["deployment/gh-pages.payload.json"].type == "deploy_requested"
    assert changes["deployment_status/gh-pages.payload.json"].type == "change"
    assert changes["deployment/payload.json"].about == ["service/Hello-World"]
    assert changes["release/published.payload.json"].payload.version == "0.0.1"
