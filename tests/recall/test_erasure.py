"""What is updated or forgotten stops matching, and nobody finds another owner's items."""

import threading

from tests.support.recall import finish_run, found, said, write


def test_an_updated_document_stops_matching_its_old_text(client):
    write(client, "doc/office", "address", "Harbour Street, Lisbon")
    assert found(client, "Lisbon") == ["doc/office"]
    write(client, "doc/office", "address", "We are fully remote")
    assert found(client, "Lisbon") == []
    assert said(client, "remote office") == "doc/office address: We are fully remote"


def test_a_removed_or_expired_fact_stops_matching(client):
    write(client, "doc/offers", "winter", "Skis at half price", ttl_seconds=600)
    write(client, "doc/hours", "sunday", "Closed on Sundays")
    assert (found(client, "skis"), found(client, "Sunday")) == (["doc/offers"], ["doc/hours"])
    write(client, "doc/hours", "sunday", None)
    client.advance(601)
    assert (found(client, "skis"), found(client, "Sunday")) == ([], [])


def test_a_run_stops_matching_when_it_expires(client):
    finish_run(client, "1", "renewed the passport")
    assert found(client, "passport") == ["run/1"]
    client.advance(8 * 86_400)
    assert found(client, "passport") == []


def test_a_forgotten_item_stops_matching_while_the_index_is_behind(client, embedder, monkeypatch):
    write(client, "doc/secret", "plan", "Acquire the lighthouse")
    assert found(client, "lighthouse") == ["doc/secret"]
    stuck, release, embed = threading.Event(), threading.Event(), embedder.embed

    def slowly(text):
        if "jam" in text:
            stuck.set()
            release.wait(60)
        return embed(text)

    monkeypatch.setattr(embedder, "embed", slowly)
    write(client, "doc/recipes", "jam", "Boil the fruit")
    try:
        assert stuck.wait(60)
        assert len(client.recall("lighthouse", timeout=0)) == 1
        client.forget("doc/secret")
        assert client.recall("lighthouse", timeout=0) == []
    finally:
        release.set()


def test_an_owners_runs_show_only_to_that_owner(client):
    for name in ("alice", "bob"):
        finish_run(client, name, "cancelled the flight", owner=f"user/{name}")
    finish_run(client, "shared", "cancelled the flight")
    assert sorted(found(client, "flight", owner="user/bob")) == ["run/bob", "run/shared"]
    assert found(client, "flight") == found(client, "flight", owner="user/*") == ["run/shared"]
    assert len(found(client, "flight", owner="*")) == 3
    run = client.run(owner="user/alice")
    assert sorted(hit.subject for hit in run.recall("flight")) == ["run/alice", "run/shared"]


def test_other_owners_runs_do_not_crowd_out_ones_own(client):
    for number in range(70):
        finish_run(client, number, "holiday refund", owner="user/bob")
    finish_run(client, "alice", "got the money back for a vacation", owner="user/alice")
    assert found(client, "holiday refund", owner="user/alice") == ["run/alice"]


def test_forgetting_an_owner_takes_their_runs_and_their_facts_in_shared_documents(client):
    finish_run(client, "1", "noted a peanut allergy", owner="user/alice")
    write(client, "doc/catering", "menu", "Soup and bread")
    write(client, "doc/catering", "alice", "Has a peanut allergy", owner="user/alice")
    assert "peanut" not in said(client, "peanut allergy", owner="user/bob")
    assert said(client, "peanut allergy", owner="user/alice").count("peanut") == 2
    client.forget("user/alice")
    assert "peanut" not in said(client, "peanut allergy", owner="*")
    assert "Soup" in said(client, "menu")


def test_a_run_that_two_owners_wrote_to_shows_each_their_own_part(client):
    client.emit("run_started", "run/1", {"intent": "travel"})
    client.emit("user_message_sent", "run/1", {"text": "travel to Oslo"}, owner="user/alice")
    client.emit("user_message_sent", "run/1", {"text": "travel to Cairo"}, owner="user/bob")
    client.emit("run_ended", "run/1", {"ok": True, "summary": "booked Oslo"}, owner="user/alice")
    assert said(client, "travel") == ""
    assert "Cairo" not in said(client, "travel to Cairo", owner="user/alice")
    assert (
        said(client, "travel", owner="user/bob")
        == "run/1 (travel) succeeded: user_message_sent: travel to Cairo"
    )
    client.forget("user/alice")
    assert "Oslo" not in said(client, "travel to Oslo", owner="*")
    assert "Cairo" in said(client, "travel", owner="*")


def test_a_shared_incident_leaves_out_an_owners_actions(client):
    client.emit("incident", "service/pay", {"kind": "declined_cards"})
    call = {"tool": "charge", "arguments": {"holder": "Alice"}, "ok": True}
    client.emit("tool_call", "run/1", call, about=["service/pay"], owner="user/alice")
    client.emit("incident", "service/pay", {"kind": "declined_cards", "status": "resolved"})
    assert said(client, "declined cards", kinds="incident") == "declined_cards on service/pay, resolved"
