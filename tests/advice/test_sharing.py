"""Who is told which words of a lesson, and what `forget` takes back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextloop import testing
from contextloop._memory.lessons import sharing
from contextloop._wire import codec
from tests.support.lessons import INVOICE, TOOLS, learn_invoice, play, record, sql, told
from tests.support.strategies import seeded


def text(client, **options):
    return "\n".join(told(client, **{"goal": INVOICE, "tools": TOOLS, **options}))


def published(client):
    pipeline = client._transport._pipeline
    return b"".join(map(codec.encode, [*pipeline.playbooks.rows.values(), *pipeline.semantics.rows.values()]))


def test_by_default_runs_with_no_owner_share_only_shapes():
    client = testing.connect()
    learn_invoice(client, times=5)
    client.run(goal=INVOICE).note("Invoices for Acme are special")
    assert text(client).splitlines() == [
        "WORKED for a goal like this (5 of 5 runs): "
        'create_invoice(amount=<n>, customer="<name>-<n>", due="<DD.MM.YYYY>")',
        'FIX "400 invalid_request: due": due "<YYYY-MM-DD>" -> "<DD.MM.YYYY>" (5/5)',
    ]
    assert not any(word in published(client) for word in (b"c-410", b"2027", b"Acme", b"March"))


def test_a_word_is_common_once_three_owners_have_used_it_and_until_one_is_forgotten():
    client, goal = testing.connect(), "Count the orders"
    for name in "ann", "ann", "ann", "bob", "cy":
        assert "ord_hdr" not in text(client, goal=goal)
        query = f"SELECT count(*) FROM ord_hdr WHERE st = 'S6' AND who = '{name}'"
        play(client, sql(query), goal=goal, owner=f"user/{name}")
    assert "FROM ord_hdr WHERE st = 'S6' AND who = '<name>'" in text(client, goal=goal)
    client.forget("user/cy")
    assert "ord_hdr" not in text(client, goal=goal) and b"ord_hdr" not in published(client)


def test_an_owners_values_go_only_to_that_owner(client):
    learn_invoice(client, owner="user/ann")
    client.run(goal=INVOICE, owner="user/ann").note("Invoice her sister Zelda")
    assert all(word in text(client, owner="user/ann") for word in ("c-410", '-> "10.03.2027"', "Zelda"))
    for other in text(client, owner="user/bob"), text(client):
        assert "<DD.MM.YYYY>" in other and not any(word in other for word in ("410", "2027", "Zelda"))


def test_a_run_about_an_owners_subject_shares_its_values_with_her_alone(client):
    client.emit("fact", "ticket/1", {"name": "state", "value": "open"}, owner="user/ann")
    learn_invoice(client, about=["ticket/1"])
    assert "c-410" in text(client, owner="user/ann") and "c-410" not in text(client)


def test_a_run_with_two_owners_or_that_once_said_common_shares_no_values(client):
    call = "ship", {"to": "Zelda"}
    client.run("two", goal="Ship it", owner="user/ann")
    record(client.run("two", owner="user/bob"), call).end()
    client.run("shy", goal="Ship it", share="common")
    record(client.run("shy"), call).end()
    assert b"Zelda" not in published(client)


def test_secrets_are_never_shared(client):
    play(client, ("login", {"user": "ops", "password": "hunter2hunter2"}), goal="Log in")
    assert 'user="ops"' in text(client, goal="Log in", tools=None) and b"hunter2" not in published(client)


@pytest.mark.parametrize("forgotten", ["user/ann", "run/1", "ticket/1"])
def test_forget_erases_examples_fixes_and_notes_even_after_the_run_has_expired(client, forgotten):
    client.run("1", goal=INVOICE, owner="user/ann", about=["ticket/1"]).note("Invoice c-410 by post")
    learn_invoice(client, id="1")
    learn_invoice(client, customer="c-999", day=11)
    for _ in range(4):
        client.advance(7 * 86_400)
    assert b"c-410" in published(client)
    client.forget(forgotten)
    assert b"c-410" not in published(client) and b"10.03.2027" not in published(client)
    assert "c-999" in text(client, owner="user/ann")


_SECRET = st.from_regex(r"zq[a-z]{4,8}", fullmatch=True)
_PLACES = st.sampled_from(["{}", "a {} b", "/srv/{}/x.txt", "{}@example.com", "--to={}", "x_{}", "'{}'"])


def leaks(word, place, share, runs):
    """Whether a word of one owner's is told to anyone else, or is still published once she is forgotten."""
    client, value = testing.connect(share=share), place.format(word)
    calls = [
        ("ship", {"to": value, "opts": {word: 1}}, f"no route to '{value}'"),
        ("bash", {"command": f"addroute {value}"}),
        ("ship", {"to": value + " 2", "opts": {word: 1}}),
        sql(f"UPDATE t SET a = '{word}'"),
    ]
    for _ in range(runs):
        run = record(client.run(goal=f"Ship the parcel to {value}", owner="user/ann"), *calls)
        run.note(f"Parcels go to {value}")
        run.end()
    seen = ""
    for owner in None, "user/bob":
        run = client.run(goal="Ship the parcel to Rome", tools=["ship", "bash", "sql"], owner=owner)
        seen += run.context(budget=5000).text
        run.record("ship", {"to": "x"}, ok=False, error="no route to 'x'")
        seen += run.context(budget=5000).text + (run.check("ship", {"to": "x"}).reason or "")
    assert "WORKED" in seen
    client.forget("user/ann")
    return word in seen or word.encode() in published(client)


@seeded
@given(_SECRET, _PLACES, st.sampled_from(["values", "common"]), st.integers(1, 4))
def test_one_owners_words_reach_nobody_else(word, place, share, runs):
    assert not leaks(word, place, share, runs)


def test_that_property_can_fail(monkeypatch):
    monkeypatch.setattr(sharing, "sees_values", lambda case, reader: case.heading.text is not None)
    assert leaks("zqabcd", "{}", "values", 1)
