from urllib.parse import quote

import pytest

from contextloop._client.outbox import Position
from contextloop._events.json_form import parse_event
from contextloop._gateway.cursor import Cursor
from tests.gateway.samples import call, emit, fact, link


def test_context_comes_as_json_or_as_text(http, name):
    emit(http, fact(f"doc/{name}", "pro plan", "$49"))
    context = http.get(f"/v1/context/doc/{name}").json()
    assert (context["subject"], context["status"]) == (f"doc/{name}", "fresh")
    assert "pro plan: $49" in context["text"]
    for request in ({"params": {"format": "text"}}, {"headers": {"Accept": "text/plain"}}):
        response = http.get(f"/v1/context/doc/{name}", **request)
        assert response.headers["content-type"].startswith("text/plain")
        assert response.text.splitlines()[1:] == context["text"].splitlines()[1:]


def test_an_unknown_subject_is_empty(http, name):
    context = http.get(f"/v1/context/{name}").json()
    assert (context["status"], context["text"], context["version"]) == ("empty", "", None)


def test_any_subject_can_be_named_in_a_path(http, name):
    subject = f"{name}//a b/%2F?#ü/"
    emit(http, fact(subject))
    context = http.get(f"/v1/context/{quote(subject, safe='')}").json()
    assert (context["subject"], context["status"]) == (subject, "fresh")


@pytest.mark.parametrize(
    ("path", "field"),
    [("_a", "subject"), ("a%0A", "subject"), ("a?budget=0", "budget"), ("a?after=yesterday", "after")],
)
def test_a_bad_parameter_is_named(http, path, field):
    response = http.get(f"/v1/context/{path}")
    assert (response.status_code, response.json()["field"]) == (422, field)


def test_after_shows_a_write_on_another_replica(http, replica, name):
    with replica.http() as other:
        for step in range(10):
            after = emit(http, fact(name, "step", step))["after"]
            assert f"step: {step}" in other.get(f"/v1/context/{name}", params={"after": after}).json()["text"]
        about = [f"{name}/{index}" for index in range(8)]
        after = emit(http, call(name, "scale_up", "at maximum size", about=about))["after"]
        for subject in about:
            assert "at maximum size" in other.get(f"/v1/context/{subject}", params={"after": after}).text


def test_a_cursor_reads_back_as_it_was_written():
    events = [parse_event(fact("a", about=["b"]))] * 3
    cursor = Cursor.of(events, [Position(1, 9), Position(0, 4), Position(1, 7)])
    assert Cursor.parse(str(cursor)) == cursor
    assert (cursor.positions, cursor.is_only("a"), cursor.copied) == ([(0, 4), (1, 9)], True, True)
    assert Cursor.parse(str(Cursor.of([], []))).positions == []


def test_check_blocks_a_repeat_and_gives_the_playbook(http, name):
    broken, arguments = "no such column", {"id": 7}
    for run in range(3):
        subject = f"run/{name}{run}"
        steps = (
            call(subject, "query", broken, arguments),
            call(subject, "migrate"),
            call(subject, "query", None, arguments),
        )
        emit(http, *({**step, "scope": name} for step in steps))
    emit(http, call(f"run/{name}", "query", broken, arguments, scope=name), wait=True)
    proposal = {"subject": f"run/{name}", "tool": "query", "arguments": arguments}
    verdict = http.post("/v1/check", json=proposal).json()
    assert verdict["action"] == "block"
    assert verdict["playbook"] == http.get("/v1/playbooks", params={"scope": name}).json()["playbooks"][0]
    best = verdict["playbook"]["fixes"][0]
    assert ("migrate" in best["fix"], best["successes"]) == (True, 3)
    assert http.post("/v1/check", json={**proposal, "arguments": {"id": 8}}).json()["action"] == "allow"
    assert http.post("/v1/check", json={**proposal, "args": {}}).json()["field"] == "args"
    tools = http.get("/v1/tools", params={"scope": name, "window": "5m", "limit": 1}).json()
    assert (tools["total"], tools["tools"][0]["calls"], sum(tools["tools"][0]["series"]["calls"])) == (
        2,
        7,
        7,
    )


def test_the_graph_follows_links_for_two_hops(http, name):
    a, b, c, d = (f"{name}/{letter}" for letter in "abcd")
    emit(
        http, link(a, "opened", b), link(b, "assigned_to", c), link(b, "opened_by", a), link(c, "manager", d)
    )
    graph = http.get(f"/v1/graph/{a}").json()
    assert [(node["subject"], node["hops"]) for node in graph["nodes"]] == [(a, 0), (b, 1), (c, 2)]
    assert [edge["relation"] for edge in graph["edges"]] == ["opened", "assigned_to", "opened_by"]


def test_a_calls_receipt_holds_what_its_run_was_told(gateway, http, name):
    with gateway.connect() as client, client.run(name, intent="refund") as run:
        told = run.context().text
        run.record("refund", {"order": 7}, ok=False, error="too late")
    timeline = http.get(f"/v1/timeline/run/{name}").json()
    (step,) = [moment for moment in timeline["moments"] if moment["kind"] == "call"]
    assert (timeline["run"]["intent"], step["outcome"], step["detail"]) == ("refund", "failed", "too late")
    (receipt,) = http.get(f"/v1/receipts/run/{name}").json()["receipts"]
    assert (receipt["id"], receipt["text"]) == (step["receipt"], told)


def test_forget_takes_a_subject_out_of_every_route(http, name):
    def mentions():
        lists = [
            http.get(f"/v1/{path}").text for path in (f"subjects?prefix={name}", "subjects", "incidents")
        ]
        return [name in text for text in (*lists, http.get(f"/v1/context/{name}/host?format=text").text)]

    incident = {"type": "incident", "subject": f"{name}/host", "owner": name, "payload": {"kind": "full"}}
    emit(http, incident, wait=True)
    assert mentions() == [True] * 4
    assert http.post("/v1/forget?wait=true", json={"subject": name}).status_code == 200
    assert mentions() == [False] * 4


def test_subjects_are_listed_by_prefix_across_pages_of_the_store(http, name):
    subjects = [f"{name}/{index:03}" for index in range(300)]
    emit(http, *map(fact, subjects), fact(f"{name}0"), wait=True)
    listed = http.get("/v1/subjects", params={"prefix": f"{name}/", "limit": 1000}).json()["subjects"]
    assert [each["subject"] for each in listed] == subjects


def test_recall_says_when_it_is_off(http):
    response = http.post("/v1/recall", json={"query": "refund"})
    assert (response.status_code, "--no-recall" in response.json()["error"]) == (404, True)


def test_check_holds_back_a_new_tool_whose_dependency_is_down(http, name):
    failed = {"tool": "charge", "ok": False, "error": "connection refused", "dependency": name}
    calls = [{"type": "tool_call", "subject": f"run/{name}{run}", "payload": failed} for run in range(5)]
    emit(http, *({**each, "scope": name} for each in (*calls, fact(f"run/{name}"))), wait=True)
    proposal = {"subject": f"run/{name}", "tool": "refund"}
    assert http.post("/v1/check", json=proposal).json()["reason"] is None
    # It is blocked, or on a slow machine already let through as a probe.
    assert f"{name} is down" in http.post("/v1/check", json=proposal | {"dependency": name}).json()["reason"]


def test_check_judges_a_new_subject_in_the_scope_that_it_names(http, name):
    emit(
        http, *(call(f"run/{name}{n}", name, "connection refused", scope=name) for n in range(10)), wait=True
    )

    def reason(**scope):
        return http.post("/v1/check", json={"subject": f"run/{name}", "tool": name, **scope}).json()["reason"]

    assert f"{name} is down" in reason(scope=name)
    assert (reason(), reason(scope="other")) == (None, None)


def test_forget_refuses_a_pattern_which_would_erase_nothing(http):
    response = http.post("/v1/forget", json={"subject": "user/*"})
    assert (response.status_code, response.json()["field"]) == (422, "subject")
