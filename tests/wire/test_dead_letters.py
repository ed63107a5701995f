import base64

import pytest

from contextloop._wire import clients
from contextloop._wire.records import DeadLetter, dead_letter
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import MAX_RECORD_BYTES, Topic
from tests.support.commands import run, run_json
from tests.support.kafka import PATIENCE, produce, read_topic


@pytest.fixture
def refuse(settings):
    """Store a dead letter as a loop would, and return its origin."""
    writer = SchemaStore(settings).writer(DeadLetter, Topic.DEAD_LETTERS)
    producer = clients.producer(settings, {"message.max.bytes": MAX_RECORD_BYTES})

    def refuse(offset, **fields):
        usual = {"topic": settings.name(Topic.EVENTS), "partition": 1, "time": 10**15, "reason": "bad"}
        letter = dead_letter(offset=offset, **{**usual, "key": b"k", "value": b"\xff%d" % offset, **fields})
        producer.produce(settings.name(Topic.DEAD_LETTERS), writer.encode(letter), letter.origin)
        producer.flush(PATIENCE)
        return letter.origin

    return refuse


def test_lists_the_origin_reason_and_bytes(settings, refuse):
    assert run(settings, "dead-letters").stdout == "No dead letters.\n"
    first = refuse(4, reason="subject: [red]missing\x1b[2J")
    produce(settings, Topic.DEAD_LETTERS, [b"a stranger's record"])
    second = refuse(5)
    refuse(5)

    assert "subject: [red]missing\\x1b[2J" in run(settings, "dead-letters").stdout
    letters = run_json(settings, "dead-letters")
    assert [(each["origin"], base64.b64decode(each["value"])) for each in letters] == [
        (first, b"\xff4"),
        (second, b"\xff5"),
    ]
    newest = run(settings, "dead-letters", "--limit", "1")
    assert first not in newest.stdout
    assert "newest 1 of 2" in newest.stderr


def test_a_dead_letter_is_sent_again_once_as_it_was(settings, refuse):
    first = refuse(4, headers=[("trace", b"1"), ("contextloop-origin", b"orders:0:1:0"), ("empty", None)])
    second = refuse(5, key=None)

    assert run(settings, "dead-letters", "--resend", first).stdout == "Sent 1 of 1 again.\n"
    assert [letter["origin"] for letter in run_json(settings, "dead-letters")] == [second]
    assert "no dead letter is waiting" in run(settings, "dead-letters", "--resend", first, status=1).stderr
    run(settings, "dead-letters", "--resend")
    assert run_json(settings, "dead-letters", "--resend") == []

    assert [(m.partition(), m.key(), m.value(), m.headers()) for m in read_topic(settings, Topic.EVENTS)] == [
        (1, b"k", b"\xff4", [("trace", b"1"), ("empty", None)]),
        (1, None, b"\xff5", None),
    ]


def test_what_was_cut_or_came_from_anothers_topic_is_kept_and_not_sent(settings, refuse):
    refuse(1, value=bytes(5_000_000), key=bytes(900_000), reason="x" * 10**6, headers=[("h", bytes(900_000))])
    refuse(2, topic="orders")
    result = run(settings, "dead-letters", "--resend", status=1)
    assert "too large" in result.stderr
    assert "bridge" in result.stderr
    assert [letter["cut"] for letter in run_json(settings, "dead-letters")] == [True, False]
    assert read_topic(settings, Topic.EVENTS) == []
