"""What a context leaves out because the run knows it, or has no use for it."""

from tests.support.lessons import BAD_DUE, invoice, record, told


def test_a_solved_failure_is_dropped_here_and_on_a_shared_subject(client):
    run = record(client.run(about=["customer/410"]), invoice("2027-03-10", BAD_DUE))
    assert BAD_DUE in run.context().text and BAD_DUE in client.context("customer/410").text
    record(run, invoice())
    assert BAD_DUE not in run.context().text + client.context("customer/410").text
    assert run._news(500).text == ""


def test_a_failure_stands_when_only_another_job_has_worked(client):
    lines = told(client, ("refund", {"order": 7}, "too old"), ("refund", {"order": 8}))
    assert lines[0].startswith("FAILED") and "order=7" in lines[0]


def test_the_fleets_failures_are_told_only_to_runs_that_have_the_tool(client):
    for _ in range(6):
        client.run().record("search", {}, ok=False, error="connection refused", dependency="index")
    for tools in None, ["search"]:
        assert {line.split()[0] for line in told(client, tools=tools)} == {"DOWN", "FLEET"}
    assert told(client, tools=["send_mail"]) == []


def test_an_open_incident_shows_the_changes_on_what_it_is_about(client):
    client.emit("change", "service/shop", {"kind": "deploy", "version": "v2"})
    client.emit("incident", "host/1", {"kind": "high_cpu"}, about=["service/shop"])
    assert "service/shop deploy v2" in client.context("host/1").text
    assert any("service/shop deploy v2" in line for line in told(client, about=["host/1"]))
    client.emit("incident", "host/1", {"kind": "high_cpu", "status": "resolved"}, about=["service/shop"])
    assert "deploy v2" not in client.context("host/1").text
