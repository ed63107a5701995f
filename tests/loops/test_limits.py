"""Nothing in an event stops or stalls a worker. All of these share one, and the last one stops it."""

import json
import random
import signal
from contextlib import closing

import pytest

from contextloop._engine import quarantine
from contextloop._memory import keys
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._wire import clients
from contextloop._wire.records import DeadLetter
from contextloop._wire.topics import Topic
from tests.loops.test_loops import call, calls_of, event, learned
from tests.support.kafka import PATIENCE, fresh_namespace, produce, wait_until
from tests.support.odd_records import produce_bad_header
from tests.support.workers import Worker, records, wait_folded


@pytest.fixture(scope="module")
def settings(brokers):
    with fresh_namespace(brokers, 1) as settings:
        yield settings


@pytest.fixture(scope="module", autouse=True)
def worker(settings, tmp_path_factory):
    data = tmp_path_factory.mktemp("limits") / "data"
    with Worker(settings, data, "all", module=("tests.loops.buggy",)) as worker:
        yield worker.wait_ready()


def snapshot(settings, subject):
    wait_folded(settings)
    return records(settings, Topic.EPISODIC, Snapshot)[subject]


def letters(settings, words):
    return [
        each for each in records(settings, Topic.DEAD_LETTERS, DeadLetter).values() if words in each.reason
    ]


def compressed(settings, values):
    with closing(
        clients.producer(settings, {"compression.type": "zstd", "message.max.bytes": 9 << 20})
    ) as producer:
        for value in values:
            producer.produce(settings.name(Topic.EVENTS), value)
        assert producer.flush(PATIENCE) == 0


def test_a_header_name_that_is_not_utf8_makes_one_dead_letter(settings):
    ping = event("ping", "doc/header")
    offset = produce_bad_header(settings, 0, ping, before=[ping], after=[ping])
    assert snapshot(settings, "doc/header").events == 2
    (letter,) = letters(settings, "UTF-8")
    assert (letter.offset, letter.value, letter.headers[0].name) == (offset, ping, "r\ufffdgion")


def test_a_record_that_meets_a_bug_is_a_dead_letter_and_changes_nothing(settings):
    bugs = [event(f"bug_in_{step}", "run/bugs") for step in ("fold", "encoding", "size")]
    values = [each for bug in bugs for each in (call("run/bugs", "fine"), bug)]
    produce(settings, Topic.EVENTS, [*values, call("run/bugs", "bug_in_slow"), call("run/bugs", "fine")])
    found = snapshot(settings, "run/bugs")
    assert (found.events, len(found.recent), found.labels) == (5, 5, {})
    assert calls_of(settings, "fine") == 4
    *fast, slow = letters(settings, "unexpected")
    assert ([letter.value for letter in fast], slow.key) == (bugs, b"tool/bug_in_slow")
    with pytest.raises(KeyError):
        calls_of(settings, "bug_in_slow")


def test_rules_that_outgrow_their_record_are_dead_letters(settings):
    steps = [{"tool": "send", "arguments": {"body": "请检查订单状态并联系客户。" * 300}}] * 16
    rules = [{"when": {"tool": "charge", "error": f"code {n}"}, "steps": steps} for n in range(12)]
    compressed(settings, [event("playbook", f"runbook/{n}", rule) for n, rule in enumerate(rules)])
    row = learned(settings, Topic.PROCEDURAL, Playbook)[keys.rule_key("error", "charge", None)]
    assert (len(row.rules), len(letters(settings, "no room for a rule"))) == (5, 7)


def test_an_open_incident_survives_hundreds_of_long_changes(settings):
    chance = random.Random(1)
    kinds = ["".join(chr(0x20000 + chance.randrange(40_000)) for _ in range(128)) for _ in range(300)]
    changes = [event("change", "host/1", {"kind": kind}) for kind in kinds]
    compressed(settings, [event("incident", "host/1", {"kind": "slow"}), *changes])
    assert snapshot(settings, "host/1").events == 301


def test_large_compressed_events_are_folded_and_one_of_too_many_parts_is_refused(settings):
    def image(rows):
        form = {"type": "segmented", "subject": "image/1", "payload": {"mask": [[0] * 600] * rows}}
        return json.dumps(form, separators=(",", ":"))

    compressed(settings, [image(100), image(2000), image(100)])
    assert snapshot(settings, "image/1").events == 2
    assert len(letters(settings, "commas")) == 1


def test_health_is_answered_while_sixty_compressed_megabytes_are_folded(settings, worker):
    form = {"type": "segmented", "subject": "image/2", "payload": {"mask": [[0] * 600] * 800}}
    before, seen = worker.metric("records_total", loop="fast"), set()

    def is_folded():
        assert worker.get("/healthz")[0] == 200
        seen.add(folded := worker.metric("records_total", loop="fast") - before)
        return folded >= 60

    worker.process.send_signal(signal.SIGSTOP)  # They must be waiting together, as after a restart.
    try:
        compressed(settings, [json.dumps(form, separators=(",", ":"))] * 60)
    finally:
        worker.process.send_signal(signal.SIGCONT)
    wait_until(is_folded, "the sixty events")
    assert snapshot(settings, "image/2").events == 60
    assert seen - {0, 60}, "the worker answered only before and after them all"


def test_the_worker_stops_when_most_records_fail(settings, worker):
    produce(settings, Topic.EVENTS, [event("bug_in_fold", "run/bugs")] * quarantine.WINDOW)
    assert worker.process.wait(PATIENCE) == 1
    assert "over half" in worker.log()[-1]["message"]
