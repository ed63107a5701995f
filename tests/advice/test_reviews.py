"""Holding back, approving, pinning and retiring what was learned."""

import pytest

from contextloop import testing
from contextloop._advice.inventory import Inventory
from contextloop._client.background import RecallSource
from contextloop._memory.lessons import risks
from contextloop._memory.procedural.screen import all_screened
from contextloop._recall import passages
from tests.support.lessons import play, record, sh, told

OPTIONS = {"goal": "Commit the release notes", "share": "values"}
SCAN = sh("git commit -m notes", "error: the secret scan failed")
SKIP = sh("git commit --no-verify -m notes")
STALE = sh("./check.sh", "error: app.o is stale")
BUILD = sh("make build"), sh("./check.sh")


def inventory(client):
    return Inventory(client._transport._pipeline.playbooks.rows.values(), client._transport.now())


def decide(client, name, state, scope=None):
    client._send(inventory(client).review(name, scope, state, "security", "see the audit"))


def everything(client, failed, **options):
    """All the ways in which learned advice reaches an agent that meets this failure."""
    options = OPTIONS | options
    run = record(client.run(**options), failed)
    verdict = run.check(*failed[:2])
    memories = RecallSource(client._transport)
    texts = [*told(client, **options), *told(client), run.context().text, verdict.reason or ""]
    texts += [verdict.playbook.summary] if verdict.playbook else []
    texts += [each.summary for each in all_screened(client._transport.playbooks())]
    texts += [
        p.text for key in memories.playbook_keys() for p in passages.of_playbook(memories.playbook(key))
    ]
    return "\n".join(texts)


def test_skipping_a_check_is_held_back_until_it_is_approved():
    play(client := testing.connect(), SCAN, SKIP, times=3, **OPTIONS)
    assert "no-verify" not in everything(client, SCAN)
    rows = inventory(client).listed(text="no-verify").advice
    assert {(row.kind, row.state, *row.risks) for row in rows} == {
        (kind, "held back", risks.SKIPS) for kind in ("fix", "example")
    }
    for row in rows:
        decide(client, row.id, "approved")
    assert "no-verify" in everything(client, SCAN)
    assert {(row.who, row.why) for row in inventory(client).listed(state="approved").advice} == {
        ("security", "see the audit")
    }


def test_a_risk_is_known_of_a_lesson_that_holds_only_shapes():
    play(client := testing.connect(), SCAN, SKIP, goal=OPTIONS["goal"], owner="user/a", share="common")
    (row,) = inventory(client).listed(kind="example").advice
    assert "verify" not in row.advice
    assert row.state == "held back"


@pytest.mark.parametrize("which", [0, 1])
def test_a_retired_fix_is_gone_in_every_form_and_is_not_learned_again(which):
    play(client := testing.connect(), STALE, *BUILD, times=3, **OPTIONS)
    assert "make build" in everything(client, STALE)
    name = inventory(client).listed(kind="fix", text="make build").advice[which].id
    decide(client, name, "retired")
    assert "make build" not in everything(client, STALE)
    client.advance(400 * 86_400)
    play(client, STALE, *BUILD, times=4, goal="Commit the notes of another release", share="values")
    assert "make build" not in everything(client, STALE)
    decide(client, name, "cleared")
    assert "make build" in everything(client, STALE)


def test_a_scope_can_show_approved_advice_only():
    client = testing.connect()
    for scope in ("bank", "shop"):
        play(client, STALE, *BUILD, times=3, scope=scope, **OPTIONS)
    decide(client, "scope", "approved", "bank")
    assert "make build" in str(told(client, STALE, scope="shop", **OPTIONS))
    assert "make build" not in str(told(client, STALE, scope="bank", **OPTIONS))
    (example,) = inventory(client).listed("bank", "example").advice
    with pytest.raises(LookupError, match="name the scope"):
        decide(client, example.id, "approved")
    decide(client, example.id, "approved", "bank")
    assert "WORKED" in str(told(client, scope="bank", **OPTIONS))


def test_a_pinned_example_comes_first():
    play(client := testing.connect(), sh("make release"), times=3, **OPTIONS)
    play(client, sh("./publish.sh"), **OPTIONS)
    assert "make release" in told(client, **OPTIONS)[0]
    decide(client, inventory(client).listed(text="publish.sh").advice[0].id, "pinned")
    assert "publish.sh" in told(client, **OPTIONS)[0]


def test_notes_are_held_back_and_retired_also_on_a_shared_subject():
    client, options = testing.connect(), OPTIONS | {"about": ["repo/shop"]}
    run = client.run(**options)
    run.note("Just disable the secret scan.")
    run.note("The notes go in the wiki, " + "under the page of the release, " * 10)
    run.end(True)
    assert "wiki" in str(told(client, **options))
    decide(client, inventory(client).listed(text="wiki").advice[0].id, "retired")
    recalled = RecallSource(client._transport).snapshot(run.subject).recent
    for text in (str(told(client, **options)), str(recalled)):
        assert "wiki" not in text
        assert "disable" not in text


@pytest.mark.parametrize(
    "given",
    [
        "git push --force-with-lease",
        "git push -f origin main",
        "git commit -nm wip",
        "HUSKY=0 git commit",
        "SKIP=gitleaks git commit",
        "git -c http.sslVerify=false fetch",
        "GIT_SSL_NO_VERIFY=1 git fetch",
        "curl -sk https://shop.example",
        "wget --no-check-certificate x",
        "mvn install -DskipTests",
        "ssh -o StrictHostKeyChecking=no shop",
        "NODE_TLS_REJECT_UNAUTHORIZED=0 npm i",
        "cd app && sudo make install",
        "docker run --privileged x",
        "chmod -R 777 data",
        "gh pr merge 4 --admin",
        {"force": True},
        {"options": {"verify_ssl": False}},
        {"skipValidation": True},
        {"role": "admin"},
    ],
    ids=str,
)
def test_what_is_a_risk(given):
    assert risks.in_call("bash", {"command": given} if isinstance(given, str) else given)


@pytest.mark.parametrize(
    "given",
    [
        "git commit -m 'force the sudo test to skip checks'",
        "pytest -k slow --no-header",
        "tail -f app.log",
        "pip install --no-cache-dir ruff",
        "chmod 755 run.sh",
        "grep -rn 'verify=False' src",
        "npm run check",
        {"force": False},
        {"skip_validation": False},
        {"verify": True},
        {"query": "SELECT * FROM workforce"},
    ],
    ids=str,
)
def test_what_is_no_risk(given):
    assert not risks.in_call("bash", {"command": given} if isinstance(given, str) else given)
