"""Rules that act before a call."""

import pytest

import contextloop
from contextloop import testing
from contextloop._events.json_form import format_event, parse_event
from contextloop._events.validation import Validator
from tests.support.lessons import fixes, play, sh, told

LARGE = "arguments.amount > `100`"


def write(client, condition=LARGE, action="block", tool="refund", advice="Ask for approval.", **more):
    payload = {"when": {"tool": tool, "if": condition}, "action": action, "advice": advice}
    client.emit("playbook", "rules/shop", payload | more)


def refund(amount):
    return amount


@pytest.mark.parametrize("holdout", [0, 1])
@pytest.mark.parametrize("guard", ["warn", "enforce", "off"])
def test_a_written_block_holds_unless_the_guard_is_off(guard, holdout):
    write(client := testing.connect(holdout=holdout))
    run = client.run(guard=guard)
    assert run.call(refund, amount=100) == 100
    if guard == "off":
        assert run.call(refund, amount=101) == 101
    else:
        with pytest.raises(contextloop.Blocked, match="blocks this refund call: Ask for approval"):
            run.call(refund, amount=101)


def test_rules_coexist_and_are_removed_by_their_condition():
    write(client := testing.connect())
    write(client, "arguments.amount > `10`", "warn", advice="Say why.")
    client.emit("playbook", "rules/shop", {"when": {"tool": "refund"}, "advice": "Call the bank."})
    run = client.run()
    assert [run.check("refund", {"amount": n}).action for n in (5, 50, 500)] == ["allow", "warn", "block"]
    write(client, removed=True)
    assert run.check("refund", {"amount": 500}).reason.endswith("Say why.")
    lines = told(client, ("refund", {"amount": 1}, "declined"))
    assert [line for line in lines if "RULE" in line] == ["RULE for refund: Call the bank."]


def test_a_condition_sees_the_facts_of_the_run_and_not_another_owners():
    write(client := testing.connect(), "facts.frozen")
    client.emit("fact", "shop/eu", {"name": "frozen", "value": True}, owner="user/a")
    actions = [
        client.run(reads=["shop/eu"], owner=who).check("refund").action for who in ("user/a", "user/b")
    ]
    assert actions == ["block", "allow"]


def test_a_condition_sees_statistics():
    write(client := testing.connect(), "length(keys(stats)) > `0`")
    assert client.run(reads=["host/a"]).check("refund").action == "allow"
    client.emit("metric", "host/a", {"name": "cpu", "value": 97})
    assert client.run(reads=["host/a"]).check("refund").action == "block"


def test_a_condition_that_cannot_be_worked_out_warns():
    write(client := testing.connect())
    assert client.run().check("refund", {"amount": "500"}).action == "warn"


@pytest.mark.parametrize(
    ("when", "action", "message"),
    [
        ({"if": "arguments.amount > 100"}, "block", "not JMESPath"),
        ({"if": "argument.amount"}, "block", "is not one of"),
        ({"iff": LARGE}, "block", "iff"),
        ({"if": None}, "block", "is empty"),
        ({"if": " "}, "block", "has 0 characters"),
        ({"if": LARGE, "error": "x"}, "block", "without `error`"),
        ({"if": LARGE}, "deny", "action"),
    ],
)
def test_a_bad_rule_is_refused(when, action, message):
    payload = {"when": {"tool": "refund", **when}, "action": action, "advice": "No."}
    with pytest.raises(contextloop.InvalidEvent, match=message):
        testing.connect().emit("playbook", "rules/shop", payload)


def test_a_rule_stripped_of_its_new_fields_neither_shows_nor_replaces_another():
    payload = {"when": {"tool": "refund", "if": LARGE}, "action": "block", "advice": "Ask."}
    event = Validator().validate(
        parse_event({"type": "playbook", "subject": "rules/shop", "payload": payload})
    )
    form = format_event(event)
    assert Validator().validate(parse_event(form)) == event
    del form["payload"]["action"], form["payload"]["when"]["if"]
    client = testing.connect()
    client.emit("playbook", "rules/shop", {"when": {"tool": "refund"}, "advice": "Call the bank."})
    client.emit("playbook", "rules/shop", form["payload"])
    lines = told(client, ("refund", {"amount": 500}, "declined"))
    assert [line for line in lines if "RULE" in line] == ["RULE for refund: Call the bank."]


@pytest.mark.parametrize(
    ("failed", "then", "condition"),
    [
        (
            sh("make test", "app.o is stale"),
            [sh("make wipe"), sh("make test")],
            "arguments.command == 'make wipe'",
        ),
        (("pay", {"cents": 5}, "cents is too small"), [("pay", {"cents": 500})], "arguments.cents > `100`"),
        (
            sh("git push origin topic-of-the-day", "rejected: topic-of-the-day is unknown"),
            [sh("git push origin main")],
            "contains(arguments.command, 'push') && contains(arguments.command, 'main')",
        ),
    ],
)
def test_a_blocked_call_is_never_told_as_a_fix_or_an_example(failed, then, condition):
    client, options = testing.connect(), {"goal": "Ship the shop", "share": "values"}
    play(client, failed, *then, times=3, **options)
    assert fixes(client, failed, **options)
    assert any(line.startswith("WORKED") for line in told(client, **options))
    write(client, condition, tool=failed[0])
    for calls in ((), (failed,)):
        assert not [
            line
            for line in told(client, *calls, **options)
            if "fixed by" in line or "FIX" in line or "WORKED" in line
        ]
