"""One owner's data reaches no other owner through any reader, and `forget` takes it from them all."""

import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from contextloop import Blocked, testing
from contextloop._advice.guard_log import log_rows
from contextloop._events.json_form import parse_event
from contextloop._memory.episodic import erasure, ownership
from contextloop._memory.fast import FastMemory
from contextloop._memory.lessons import sharing
from contextloop._memory.procedural import errors, usages
from contextloop._recall import passages
from contextloop._wire import codec
from tests.support.lessons import record, sql
from tests.support.strategies import seeded

ANN, BOB, KIM = "user/ann", "user/bob", "staff/kim"
GOAL = "Find the address of a customer"
BROKEN = sql("SELECT mail FROM users", "no such column: mail")
WORDS = {"zqalpha": 11, "zqomega": 77}
_CLOCK = re.compile(r"(\d{4}-\d\d-\d\dT)?\d\d:\d\d(:\d\d(\.\d+)?)?")


def fixed(word):
    return BROKEN, sql(f"SELECT * FROM users WHERE email = '{word}@example.com'")


def produced(client, id, word, **envelope):
    """A run whose events name no owner, and which no client adds one to."""

    def send(type, subject, payload, **envelope):
        event = parse_event({"type": type, "subject": subject, "payload": payload, **envelope})
        client._transport.send(client._validator.validate(event))

    send("run_started", id, {"goal": f"{GOAL} {word}"}, share="values", **envelope)
    envelope.pop("owner", None)
    for tool, arguments, error in fixed(word):
        payload = {
            "tool": tool,
            "arguments": arguments,
            "ok": not error,
            "error": error,
        }
        send("tool_call", id, payload, **envelope)
    send("user_message", id, word, **envelope)
    send("run_ended", id, {"ok": True}, **envelope)


def fact(client, word, _n):
    client.emit("fact", "shop", {"name": "complaint", "value": word}, owner=ANN)


def overwritten_fact(client, word, _n):
    client.emit("fact", "shop", {"name": "last", "value": word}, owner=ANN, labels={"mail": word})
    client.emit("fact", "shop", {"name": "last", "value": "none"})


def incident(client, word, n):
    opening, update = {"id": f"i{n}", "kind": "errors"}, {"summary": word, "cause": f"'{word}'"}
    events = [(opening, None), (opening | update, ANN), (opening | {"status": "resolved"}, None)]
    for payload, owner in [events[:2], events[1::-1], events][n % 3]:
        client.emit("incident", "shop", payload, owner=owner)


def metric(client, word, _n):
    client.emit("metric", "shop", {"name": "spend", "value": WORDS[word]}, owner=ANN)


def owned_runs(client, word, _n):
    for _ in range(3):
        run = client.run(goal=f"{GOAL} {word}", owner=ANN, about=["shop"], share="values")
        record(run, ("ship", {"to": "x"}, f"no route to '{word}'"), *fixed(word)).note(f"Address: {word}")
        run.end(True, word)


def runs_about_her_tickets(client, word, n):
    for ticket in (f"ticket/{n}-{each}" for each in range(3)):
        client.emit("fact", ticket, {"name": "state", "value": "open"}, owner=ANN)
        record(client.run(goal=f"{GOAL} {word}", about=[ticket, "shop"]), *fixed(word)).end()


def run_about_her_ticket_and_anothers(client, word, n):
    tickets = {f"ticket/{n}-hers": ANN, f"ticket/{n}-other": KIM}
    for ticket, owner in tickets.items():
        client.emit("fact", ticket, {"name": "state", "value": "open"}, owner=owner)
    run = client.run(goal=f"{GOAL} {word}", about=[*tickets, "shop"], share="values")
    record(run, *fixed(word), ("ship", {"to": word})).end(True, word)


def other_kinds_of_item(client, word, _n):
    client.emit("task", "shop", {"name": word}, owner=ANN, source=word)
    client.emit("link", "shop", {"relation": word, "target": "depot"}, owner=ANN)
    client.emit("change", "shop", {"kind": "edit", "summary": word, "previous": word}, owner=ANN)
    client.emit("log", "shop", {"message": f"no stock for '{word}'"}, owner=ANN, source=word)


def blocked_call(client, word, _n):
    run = record(
        client.run(owner=ANN, about=["shop"], guard="enforce"), ("ship", {"to": word}, f"bad '{word}'")
    )
    with pytest.raises(Blocked):
        run.call(ship, to=word)


def ship(to):
    return to


def runs_of_another_producer(client, word, n):
    client.emit("fact", "ticket/1", {"name": "state", "value": "open"}, owner=ANN)
    for each in range(3):
        produced(client, f"run/h{n}-{each}", word, about=["ticket/1"])


def run_that_names_its_owner_once(client, word, n):
    produced(client, f"run/o{n}", word, about=["shop"], owner=ANN)


def shared_run(client, word, n):
    run = client.run(f"s{n}", goal=f"{GOAL} {word}", owner=ANN, about=["shop"])
    client.emit("review", run.subject, {"score": 5}, owner=KIM)
    client.emit("run_checkpoint", run.subject, {"step": 1, "state": word}, labels={"mail": word})
    client.emit("user_message", run.subject, word, about=["shop"])
    run.end(True, word)


def operator_looks(client, _word, _n):
    client.run("operator", reads=["shop"]).context(budget=5000)


DEEDS = [
    *(fact, overwritten_fact, incident, metric, owned_runs, runs_about_her_tickets, runs_of_another_producer),
    *(run_that_names_its_owner_once, shared_run, operator_looks),
    *(run_about_her_ticket_and_anothers, other_kinds_of_item, blocked_call),
]


def played(deeds, word):
    client = testing.connect()
    client.emit("fact", "shop", {"name": "price", "value": 49})
    for n, deed in enumerate(deeds):
        deed(client, word, n)
    return client


def receipts(client, subject):
    return [each.text for each in client._transport.receipts(subject)]


def told_to_bob(client):
    """What each reader gives to Bob's runs: his own, one about his ticket, and one that staff have joined."""
    client.emit("fact", "ticket/bob", {"name": "state", "value": "open"}, owner=BOB)
    options = {"goal": GOAL, "tools": ["sql", "ship"], "reads": ["shop"]}
    runs = [client.run(f"b{n}", owner=BOB, **options) for n in range(2)]
    runs.append(client.run("b2", about=["ticket/bob"], **options))
    client.emit("operator_message", "run/b1", "Taking over", owner=KIM)
    told = []
    for run in runs:
        told += [run.context(budget=9000).text, run.check("ship", {"to": "x"}).reason]
        told += [record(run, BROKEN).context(budget=9000).text, run.check(*BROKEN[:2]).reason]
        told += [*receipts(client, run.subject), client.stats(run.subject)]
    playbooks, memory = client._transport.playbooks(), client._transport._pipeline
    told += [(each.summary, errors.replay(each, BROKEN[1])) for each in playbooks]
    told += log_rows(memory, sorted(memory.snapshots.rows), BOB, 1000)
    found = [passage for each in playbooks for passage in passages.of_playbook(each)]
    for snapshot in memory.snapshots.rows.values():
        found += passages.of_snapshot(
            snapshot, client._transport.now(), document=True, lookup=memory.snapshot
        )
    told += [each.text for each in found if each.owner in (None, BOB)]
    return re.sub(r"run/[0-9a-f-]{8,}", "run/id", _CLOCK.sub("", repr(told)))


def kept_after_forget(client):
    client.forget(ANN)
    memory = client._transport._pipeline
    rows = [
        row for table in (memory.snapshots, memory.semantics, memory.playbooks) for row in table.rows.values()
    ]
    told = [client.context("shop", budget=9000).text, *receipts(client, "run/operator"), told_to_bob(client)]
    return repr([*map(codec.encode, rows), *told])


def check(deeds):
    first, second = (played(deeds, word) for word in WORDS)
    told = told_to_bob(first)
    assert "price: 49" in told and "Taking over" in told
    assert told == told_to_bob(second), "Bob is told something that depends on Ann's data"
    assert "zqalpha" not in kept_after_forget(first), "forget has left some of Ann's data"


@settings(seeded, max_examples=12, phases=[Phase.generate])
@given(st.lists(st.sampled_from(DEEDS), min_size=2, max_size=7))
def test_histories_that_differ_in_one_owners_data_tell_another_the_same(deeds):
    check([*deeds, operator_looks])


def test_runs_about_the_tickets_of_several_owners_are_no_witnesses():
    check([run_about_her_ticket_and_anothers] * 3)


@pytest.mark.parametrize("deed", DEEDS)
def test_that_holds_for_each_deed_alone(deed):
    check([deed, operator_looks])


@pytest.mark.parametrize(
    ("target", "name", "broken", "deed", "symptom"),
    [
        (ownership.Audience, "sees", lambda *_, **__: True, fact, "Bob is told"),
        (FastMemory, "as_copied", lambda _, event: event, run_that_names_its_owner_once, "Bob is told"),
        (sharing, "sees_values", lambda case, _: case.heading.text is not None, owned_runs, "Bob is told"),
        (usages, "WITNESSES", 1, owned_runs, "Bob is told"),
        (ownership, "erase_parts", lambda *_: None, shared_run, "forget has left"),
        (erasure, "_belongs", lambda *_: False, fact, "forget has left"),
    ],
)
def test_that_property_can_fail(monkeypatch, target, name, broken, deed, symptom):
    monkeypatch.setattr(target, name, broken)
    with pytest.raises(AssertionError, match=symptom):
        check([deed])


def test_an_owner_still_sees_her_own_word_on_an_incident():
    client = played([incident], "zqalpha")
    assert "zqalpha" in client.run(owner=ANN, reads=["shop"]).context().text
    assert "OPEN shop errors" in client.run(owner=BOB, reads=["shop"]).context().text


def test_a_run_that_two_owners_start_shows_neither_the_others_data():
    client = played([fact], "zqalpha")
    record(client.run("1", owner=ANN, reads=["shop"]), ("ship", {"to": "x"}, "no route to 'zqalpha'"))
    run = client.run("1", owner=BOB)
    assert "price" in run.context().text
    assert "zqalpha" not in run.context().text + run.check("ship", {"to": "x"}).reason


def test_forgetting_a_guest_leaves_the_run_its_owners_checkpoint():
    client = played([shared_run], "zqalpha")
    client.forget(KIM)
    snapshot = client.context("run/s0").snapshot
    assert (snapshot.checkpoint.state, snapshot.run.summary) == ('"zqalpha"', "zqalpha")


def test_values_of_a_run_about_an_unowned_subject_are_for_everyone():
    client = played([], "")
    produced(client, "run/1", "zqalpha", about=["shop"])
    assert "zqalpha@" in client.run(goal=GOAL, owner=BOB).context().text


@pytest.mark.parametrize("starter", [None, KIM])
def test_writing_to_a_run_gives_no_claim_on_its_values(starter):
    client = testing.connect(share="values")
    run = client.run(goal=GOAL, owner=starter)
    client.emit("review", run.subject, {"score": 5}, owner=KIM)
    record(run, *fixed("zqalpha")).end()
    text = client.run(goal=GOAL, owner=KIM).context().text
    assert ("zqalpha" in text) == (starter == KIM)


def test_forget_takes_back_a_literal_that_needed_her_as_a_witness():
    client = testing.connect()
    for owner in ANN, BOB, KIM:
        record(client.run(owner=owner), *fixed("zqalpha")).end()
    assert "zqalpha" in repr(client._transport.playbooks())
    client.forget(ANN)
    assert "zqalpha" not in repr(client._transport.playbooks())


def test_only_receipts_that_may_have_shown_her_data_are_withheld():
    client = played([fact, operator_looks], "zqalpha")
    client.run("bob", owner=BOB, reads=["shop"]).context()
    client.forget(ANN)
    operator_looks(client, "", 0)
    assert ["price" in text for text in receipts(client, "run/operator")] == [False, True]
    assert "price" in receipts(client, "run/bob")[0]


def test_a_late_event_stays_out_after_a_new_one_and_a_slow_clock_still_erases():
    client = testing.connect()
    now = client._transport.now() / 1e6
    client.forget(ANN)
    client.advance(60)
    client.emit("fact", ANN, {"name": "city", "value": "Rome"})
    client.emit("fact", ANN, {"name": "street", "value": "Rose Lane"}, timestamp=now - 60)
    assert [each.name for each in client.context(ANN).snapshot.facts] == ["city"]
    client.emit("forget", ANN, timestamp=now - 3600)
    assert client.context(ANN).snapshot is None


@pytest.mark.parametrize("owner", [ANN, None])
def test_the_guards_log_keeps_nothing_of_the_run_that_a_warning_quoted(owner):
    client = testing.connect()
    record(client.run("first", owner=owner, about=["shop"]), ("ship", {"to": "x"}, "no route to 'zqalpha'"))
    run = client.run("second", owner=owner, about=["shop"])
    assert "zqalpha" in run.check("ship", {"to": "x"}).reason
    run.call(ship, to="x")
    (ruling,) = client.context("run/second").snapshot.rulings
    assert ruling.reason == "this ship call failed for another run on the same subject"


def test_forgetting_a_guest_clears_what_the_guard_quoted_of_her():
    client = testing.connect()
    run = client.run("1", owner=BOB, guard="enforce")
    failure = {"tool": "ship", "arguments": {"to": "x"}, "ok": False, "error": "bad address 'zqalpha'"}
    client.emit("tool_call", "run/1", failure, owner=ANN)
    with pytest.raises(Blocked, match="zqalpha"):
        run.call(ship, to="x")
    client.forget(ANN)
    assert "zqalpha" not in repr(client.context("run/1").snapshot)


def test_a_run_that_two_owners_start_is_not_warned_with_the_others_errors():
    client = testing.connect()
    run = record(client.run("1", owner=ANN), *(("ship", {"to": n}, "bad city 'zqalpha'") for n in range(4)))
    assert "zqalpha" in run.check("ship", {"to": 9}).reason
    assert client.run("1", owner=BOB).check("ship", {"to": 9}).reason is None


def test_a_code_is_redacted():
    run = testing.connect().run()
    run.record("fetch", ok=False, code="token=madeUp4Test9Xc2Vb8Nm")
    assert "madeUp" not in repr(run.context().snapshot)


def test_a_run_that_is_emitted_as_events_gets_the_owner_of_what_it_is_about():
    client = testing.connect()
    client.emit("fact", "ticket/1", {"name": "state", "value": "open"}, owner=ANN)
    client.emit("run_started", "run/1", about=["ticket/1"])
    client.emit("run_started", "run/2", owner=BOB)
    client.emit("run_started", "run/2", about=["ticket/1"])
    assert [client.context(run).snapshot.owner for run in ("run/1", "run/2")] == [ANN, BOB]
