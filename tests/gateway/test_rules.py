"""Rules and reviews, by command and by route, on real Kafka."""

import json

import pytest
from click.testing import CliRunner

import contextloop
from contextloop._cli.main import main
from tests.gateway.samples import ADMIN, READ, WRITE
from tests.support.fleet import connect, settle
from tests.support.kafka import wait_until
from tests.support.lessons import record, sh

RULES = """\
scope: {name}
rules:
  - when: {{tool: refund, if: "arguments.amount > `{limit}`"}}
    action: block
    advice: Ask for approval.
"""


@pytest.fixture(params=["kafka", "gateway"])
def command(request, loops, gateway):
    def invoke(*arguments):
        brokers = loops.brokers if request.param == "kafka" else gateway.url
        place = ["--brokers", brokers, "--namespace", loops.namespace, "--json"]
        result = CliRunner().invoke(main, [*map(str, arguments), *place], env={"CONTEXTLOOP_TOKEN": ADMIN})
        assert result.exit_code == 0, (result.output, result.exception)
        return json.loads(result.stdout)

    return invoke


def test_a_block_from_a_file_reaches_another_client(command, loops, name, tmp_path):
    def apply(limit, *flags):
        (path := tmp_path / f"{name}.yaml").write_text(RULES.format(name=name, limit=limit))
        return [each["change"] for each in command("rules", "apply", path, *flags)["changes"]]

    with connect(loops) as other:
        run = other.run(scope=name)
        assert apply(100, "--dry-run") == apply(100) == ["add"]
        wait_until(lambda: run.check("refund", {"amount": 101}).action == "block", "the block")
        with pytest.raises(contextloop.Blocked):
            run.call(refund, amount=101)
        assert apply(200) == ["add", "remove"]
        wait_until(lambda: run.check("refund", {"amount": 101}).action == "allow", "the removal")


def test_the_writer_of_one_rule_too_many_is_told(loops, name):
    def rule(number):
        return {"when": {"tool": name, "error": f"e{number}"}, "advice": "Wait."}

    def emit(number):
        arguments = ["emit", "playbook", f"runbook/{name}", json.dumps(rule(number)), "--scope", name]
        return CliRunner().invoke(
            main, [*arguments, "--brokers", loops.brokers, "--namespace", loops.namespace]
        )

    with connect(loops) as client:
        for number in range(31):
            client.emit("playbook", f"runbook/{name}", rule(number), scope=name)
    last, refused = emit(31), emit(32)
    assert (last.exit_code, refused.exit_code, "takes 32 rules" in refused.output) == (0, 1, True)


def refund(amount):
    return amount


def test_advice_is_listed_and_approved(command, loops, name):
    options = {"goal": "Publish the branch", "scope": name, "share": "values"}
    with connect(loops) as client:
        record(client.run(**options), sh("git push --force")).end(True)
        settle(client)
        wait_until(lambda: command("advice", "list", "--scope", name)["total"], "the example")
        (row,) = command("advice", "list", "--scope", name, "--state", "held-back")["advice"]
        run = client.run(**options)
        assert "--force" not in run.context().text
        command(
            "advice", "approve", row["id"], "--scope", name, "--who", "security", "--why", "a scratch branch"
        )
        wait_until(lambda: "--force" in run.context().text, "the approval")


@pytest.mark.parametrize("token", [READ, WRITE])
def test_rules_and_reviews_need_the_admin_right(gateway, token):
    review = {"id": "scope", "state": "approved", "who": "a", "why": "b"}
    rule = {"when": {"tool": "refund"}, "action": "block", "advice": "No."}
    removal = {"when": {"tool": "refund", "error": "(BEFORE a call 0123456789abcdef)"}, "removed": True}
    with gateway.http(token) as http:
        answers = [http.get("/v1/advice"), http.post("/v1/advice", json=review)]
        for kind, payload in (("Playbook", rule), ("playbook", removal), ("contextloop_review", review)):
            answers.append(http.post("/v1/events", json={"type": kind, "subject": "a/b", "payload": payload}))
    assert [each.status_code for each in answers] == [403] * 5


def test_advice_on_a_failure_needs_only_the_write_right(gateway):
    payload = {"when": {"tool": "ship", "error": "late"}, "advice": "Say sorry."}
    with gateway.http(WRITE) as http:
        assert http.post(
            "/v1/events", json={"type": "playbook", "subject": "a/b", "payload": payload}
        ).is_success


def test_an_unknown_id_is_refused(http):
    answer = http.post("/v1/advice", json={"id": "0" * 12, "state": "retired", "who": "a", "why": "b"})
    assert (answer.status_code, answer.json()["field"]) == (404, "id")
