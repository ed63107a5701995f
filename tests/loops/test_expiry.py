import json

from contextloop._memory import keys
from contextloop._memory.episodic.records import Snapshot
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic
from tests.support.kafka import read_topic, wait_until
from tests.support.workers import Worker, produce_keyed, records

CALL = {"type": "tool_call", "subject": "run/1", "owner": "user/a", "payload": {"tool": "ls", "ok": True}}
FACT = {"type": "fact", "subject": "doc/pricing", "payload": {"name": "pro", "value": 49}}


def test_an_idle_run_leaves_a_versioned_marker_and_then_a_tombstone_while_facts_stay(settings, tmp_path):
    def history(topic, key):
        return [message.value() for message in read_topic(settings, topic) if message.key() == key.encode()]

    produce_keyed(settings, [(event["subject"], json.dumps(event)) for event in (CALL, FACT)])
    days = tmp_path / "days"
    days.write_text("8")
    with Worker(settings, tmp_path / "data", "all", module=["tests.loops.hasty", days, "worker"]):
        wait_until(lambda: len(history(Topic.EPISODIC, "run/1")) == 2, "the marker")
        days.write_text("10")
        rows = [
            (Topic.EPISODIC, "run/1"),
            (Topic.OWNERS, "user/a\trun/1"),
            (Topic.SEMANTIC, keys.tool_key("ls", None)),
        ]
        for row in rows:
            wait_until(lambda row=row: history(*row)[-1:] == [None], f"the tombstone of {row}")
    with SchemaStore(settings) as schemas:
        first, marker = map(schemas.reader(Snapshot).decode, history(Topic.EPISODIC, "run/1")[:2])
    assert (first.erased, marker.erased) == (False, True)
    assert marker.version >= first.version
    assert list(records(settings, Topic.EPISODIC, Snapshot)) == ["doc/pricing"]
