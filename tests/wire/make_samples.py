"""Stores what this release writes, for later releases to read: `python -m tests.wire.make_samples`.

A real worker folds a few events of every type. Kept are the schemas, the last records of each topic and the
worker's RocksDB stores. Samples of a version that has been released are never made again.
"""

import base64
import json
import os
import shutil
import tarfile
import tempfile
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

import contextloop
from contextloop._local.kafka import LocalKafka
from contextloop._wire.catalog import publish_schemas
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE, fresh_namespace, produce, read_topic
from tests.support.workers import Worker, wait_folded

SAMPLES = Path(__file__).parent / "samples"
APP = Path(__file__).with_name("sample_app.py")
_KEPT_PER_TOPIC = 50


def get_order(number):
    raise LookupError(f"no such order: {number}")


def emit_every_type(client):
    client.emit("fact", "doc/pricing", {"name": "pro plan", "value": "$49"}, owner="user/ann")
    client.emit("link", "ticket/42", {"relation": "raised_by", "target": "user/ann"})
    client.emit("task", "ticket/42", {"name": "call back", "priority": 2})
    client.emit("user_message_sent", "ticket/42", {"text": "Où est ma commande ?"})
    client.emit("change", "service/shop", {"kind": "deploy", "version": "v2", "previous": "v1"})
    client.emit("playbook", "doc/rules", {"when": {"incident": "high_cpu"}, "advice": "Roll back."})
    rule = {"when": {"tool": "refund", "if": "arguments.amount > `100`"}, "action": "block", "advice": "Ask."}
    client.emit("playbook", "doc/rules", rule)
    review = {"id": "0123456789ab", "state": "retired", "who": "ann", "why": "It hides the cause."}
    client.emit("contextloop_review", "reviews/all", review)
    client.emit("metric", "service/shop", {"name": "latency_ms", "value": 130})
    client.emit("model_call", "run/2", {"usd": 7.5, "model": "large"})
    for status in "open", "resolved":
        client.emit("incident", "service/shop", {"id": "i1", "kind": "high_cpu", "status": status})
    purpose = {"intent": "refund", "goal": "Refund the order", "tools": ["sql"], "share": "values"}
    with client.run("1", about=["ticket/42"], reads=["doc/pricing"], owner="user/ann", **purpose) as run:
        run.context()
        run.record("sql", {"query": "SELECT * FROM order"}, ok=False, error="no such table: order")
        run.record("sql", {"query": "SHOW TABLES"}, ok=True)
        run.record("sql", {"query": "SELECT * FROM orders"}, ok=True)
        run.note("The table is called orders.")
        for _ in range(2):  # The guard logs the repeat.
            with suppress(LookupError):
                run.call(get_order, number=7)
    client.emit("forget", "user/bob")
    client.flush(timeout=PATIENCE)


def last_records(settings, topic):
    messages = read_topic(settings, topic)
    if topic is not Topic.EVENTS:
        messages = {message.key(): message for message in messages}.values()
    return [
        {
            "topic": topic,
            "key": message.key() and message.key().decode(),
            "headers": {name: value.decode() for name, value in message.headers() or ()},
            "value": base64.b64encode(message.value()).decode(),
        }
        for message in messages
        if message.value()
    ][-_KEPT_PER_TOPIC:]


def only_the_data(member):
    """RocksDB's own logs name the machine, and it needs none of these to open a store."""
    if Path(member.name).name.startswith(("LOG", "OPTIONS", "LOCK", "lock", "IDENTITY")):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    target = SAMPLES / version("contextloop")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = (
            os.environ.get("CONTEXTLOOP_TEST_BROKERS") or stack.enter_context(LocalKafka(scratch)).brokers
        )
        settings = stack.enter_context(fresh_namespace(brokers, partitions=1, namespace="sample"))
        publish_schemas(settings)
        with Worker(settings, scratch / "stores", "all", "--app", str(APP)) as worker:
            worker.wait_ready()
            with contextloop.connect(holdout=0.001, **vars(settings)) as client:
                emit_every_type(client)
            produce(settings, Topic.EVENTS, [b'{"type": "fact"}'])
            wait_folded(settings)
            wait_folded(settings, Topic.OBSERVATIONS, Topic.SEMANTIC, rounds=2)
            worker.stop()
        records = [record for topic in Topic for record in last_records(settings, topic)]

        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(parents=True)
        (target / "topics.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        with tarfile.open(target / "stores.tar.xz", "w:xz") as archive:
            archive.add(scratch / "stores", ".", filter=only_the_data)
    print(f"wrote {len(records)} records and the stores to {target}")


if __name__ == "__main__":
    main()
