import asyncio
import json
import socket

from contextloop._gateway.subscriptions import MAX_PENDING, Subscriber
from tests.gateway.samples import READ, WRITE, call, emit, fact, watching, websocket
from tests.support.kafka import PATIENCE, wait_until


def until(updates, words):
    return next(update for update in updates if words in update["text"])


def ask(link, message):
    """The answer to a message, skipping any contexts."""
    link.send(message if isinstance(message, str) else json.dumps(message))
    return next(reply for reply in messages(link) if reply["op"] != "context")


def messages(link):
    while True:
        yield json.loads(link.recv(PATIENCE))


def test_a_named_subject_is_sent_at_once_and_a_prefix_on_change(http, name):
    with watching(http, f"{name}/one", f"{name}/many/*") as updates:
        assert next(updates)["status"] == "empty"
        emit(http, fact(f"{name}/other"), fact(f"{name}/many/7", "size", "xl"))
        update = next(updates)
        assert (update["subject"], "size: xl" in update["text"]) == (f"{name}/many/7", True)
        emit(http, fact(f"{name}/one", "size", "s"))
        assert until(updates, "size: s")["subject"] == f"{name}/one"


def test_a_run_is_pushed_what_it_reads_and_other_runs_failures(http, name):
    started = {"type": "run_started", "subject": f"run/{name}", "scope": name, "payload": {"reads": [name]}}
    emit(http, started)
    with watching(http, f"run/{name}") as updates:
        next(updates)
        emit(http, fact(name, "pro plan", "$49"))
        until(updates, "pro plan: $49")
        emit(http, *(call(f"run/{name}-{n}", "pay", "connection refused", scope=name) for n in range(6)))
        until(updates, "DOWN pay")


def test_a_subscriber_that_does_not_read_gets_the_newest_state_and_holds_up_nobody(gateway, http, name):
    """Enough is pushed to fill the buffers between the gateway and the slow subscriber."""
    rounds, subjects = 60, [f"{name}/{index}" for index in range(10)]
    filler = [fact(subject, f"f{n}", f"{n} ".rjust(6, "é") * 40) for subject in subjects for n in range(30)]
    emit(http, *filler)
    query = f"?subject={name}/*&budget=20000"
    with socket.socket() as narrow:
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        narrow.connect(("127.0.0.1", gateway.port))
        with (
            websocket(gateway, READ, query, sock=narrow, max_queue=1) as slow,
            watching(http, subjects[0], budget=20000) as quick,
        ):
            for turn in range(rounds):
                emit(http, *(fact(subject, "turn", f"#{turn}.") for subject in subjects))
                until(quick, f"turn: #{turn}.")
            waiting, received = set(subjects), 0
            for update in messages(slow):
                received += 1
                if f"turn: #{rounds - 1}." in update["text"]:
                    waiting.discard(update["subject"])
                if not waiting:
                    break
    assert received < rounds * len(subjects)


def test_a_backlog_holds_each_subject_once_and_ends_past_its_limit():
    async def scenario():
        subscriber = Subscriber(follows_context=True)
        for subject in "abab":
            subscriber.note_change(subject)
        assert [await subscriber.next(0) for _ in range(3)] == ["a", "b", None]
        for index in range(MAX_PENDING + 1):
            subscriber.note_change(str(index))
        assert await subscriber.next(None) is None
        assert "behind" in subscriber.farewell

    asyncio.run(scenario())


def test_a_websocket_subscribes_emits_and_unsubscribes(gateway, name):
    with websocket(gateway, WRITE) as link:
        assert ask(link, {"op": "subscribe", "subjects": [name], "id": 1}) == {"op": "ok", "id": 1}
        link.send(json.dumps({"op": "emit", "id": "e", "events": [fact(name, "size", "xl", id="e1")]}))
        got = {}
        for message in messages(link):
            got[message["op"]] = message
            if "ok" in got and "size: xl" in got.get("context", {}).get("text", ""):
                break
        assert (got["ok"]["id"], got["ok"]["ids"]) == ("e", ["e1"])
        ask(link, {"op": "unsubscribe", "subjects": [name]})
        ask(link, {"op": "subscribe", "subjects": [f"{name}/*"]})
        link.send(json.dumps({"op": "emit", "events": [fact(name, "size", "s"), fact(f"{name}/next")]}))
        assert next(each for each in messages(link) if each["op"] == "context")["subject"] == f"{name}/next"


def test_a_websocket_survives_what_it_refuses(gateway, name):
    with websocket(gateway, WRITE) as writer, websocket(gateway, READ) as reader:
        for link, message, status in [
            (writer, "not JSON", 400),
            (writer, {"op": "shout", "id": 7}, 400),
            (writer, {"op": "subscribe", "subjects": ["_a"]}, 422),
            (writer, {"op": "subscribe", "subjects": [str(n) for n in range(101)]}, 422),
            (writer, {"op": "emit", "events": [{"type": "fact", "subject": name}]}, 422),
            (writer, {"op": "emit", "events": [{"type": "forget", "subject": name}]}, 403),
            (reader, {"op": "emit", "events": [fact(name)]}, 403),
        ]:
            reply = ask(link, message)
            assert (reply["op"], reply["status"]) == ("refused", status), reply
        assert ask(writer, {"op": "emit", "events": [fact(name)]})["op"] == "ok"


def test_subscribers_that_leave_are_dropped(gateway, http, name):
    wait_until(lambda: gateway.metric("gateway_subscribers") == 0)
    with watching(http, name) as updates, websocket(gateway, READ, f"?subject={name}"):
        next(updates)
        wait_until(lambda: gateway.metric("gateway_subscribers") == 2, "both subscribers")
    wait_until(lambda: gateway.metric("gateway_subscribers") == 0)
