"""What docs/topics.md promises to those who use the topics without our code."""

import json
import re
from pathlib import Path

import pytest

from contextloop._local.kafka import LocalKafka
from contextloop._wire.topics import CONFIGS, Topic
from tests.support.kafka import fresh_namespace, produce, read_topic, wait_until
from tests.support.workers import Worker, set_topic_config, wait_folded

DOC = (Path(__file__).parents[2] / "docs" / "topics.md").read_text(encoding="utf-8")
MILLISECONDS = {"minute": 60_000, "hour": 3_600_000, "day": 86_400_000}
FACT = {"type": "fact", "subject": "user/ann", "payload": {"name": "city", "value": "Timbuktu"}}
FORGET = {"type": "forget", "subject": "user/ann"}


def test_the_stated_deadlines_follow_from_the_topics_settings():
    rows = re.findall(r"^\| (`.*`) \| (\d.*) \| (\d.*) \| (\d.*) \|$", DOC, re.MULTILINE)
    covered = set()
    for names, *cells in rows:
        amounts = [re.match(r"([\d.]+) (minute|hour|day)", cell).groups() for cell in cells]
        kept, segment, deadline = (float(number) * MILLISECONDS[unit] for number, unit in amounts)
        assert deadline == kept + segment
        for topic in map(Topic, re.findall("`(.+?)`", names)):
            config = CONFIGS[topic]
            assert float(config.get("retention.ms") or config["max.compaction.lag.ms"]) == kept
            assert float(config["segment.ms"]) == segment
            covered.add(topic)
    assert set(Topic) - covered == {Topic.SCHEMAS, Topic.FAST_PROGRESS, Topic.SLOW_PROGRESS}


@pytest.fixture(scope="module")
def eager_brokers(tmp_path_factory):
    eager = {
        "log.cleaner.backoff.ms": 200,
        "log.retention.check.interval.ms": 200,
        "log.initial.task.delay.ms": 0,
    }
    with LocalKafka(tmp_path_factory.mktemp("kafka"), properties=eager) as kafka:
        yield kafka.brokers


@pytest.fixture
def settings(eager_brokers):
    with fresh_namespace(eager_brokers, partitions=1) as settings:
        yield settings


def fold(settings, event):
    produce(settings, Topic.EVENTS, [json.dumps(event)])
    wait_folded(settings)


def hurry(settings, topic):
    """The topic's own settings, with each of their waits cut to a second."""
    set_topic_config(settings, topic, {name: "1000" for name in CONFIGS[topic] if name.endswith(".ms")})


def test_a_plain_reader_sees_a_fact_and_after_forget_kafka_drops_it(settings, tmp_path):
    holders = [Topic.EVENTS, Topic.LIVE, Topic.EPISODIC]
    example = {}
    exec(re.search(r"```python\n(.*?)```", DOC, re.DOTALL)[1], example)

    def holding():
        return [t for t in holders if any(b"Timbuktu" in (m.value() or b"") for m in read_topic(settings, t))]

    with Worker(settings, tmp_path / "fast", "fast"):
        fold(settings, FACT)
        (snapshot,) = example["snapshots"](settings.brokers, settings.namespace)
        assert [fact["value"] for fact in snapshot["facts"]] == ['"Timbuktu"']

        fold(settings, FORGET)
        assert {Topic.EVENTS, Topic.EPISODIC} <= set(holding())
        for topic in holders:
            hurry(settings, topic)
        wait_until(lambda: not holding(), "Kafka to drop the forgotten fact", interval=0.5)


def test_what_a_forgotten_owner_owned_leaves_the_owners_topic_and_a_day_later_its_name_does(
    settings, tmp_path
):
    def names():
        return {message.key().decode() for message in read_topic(settings, Topic.OWNERS)} - {"_tick"}

    days = tmp_path / "days"
    days.touch()
    with Worker(settings, tmp_path / "fast", "fast", module=["tests.loops.hasty", days, "worker"]):
        for owner in ("ann", "bob"):
            fold(settings, {"type": "note", "subject": f"run/{owner}", "owner": f"user/{owner}"})
        fold(settings, FORGET)
        kept, markers = {"user/bob\trun/bob"}, {"user/ann", "run/ann"}
        wait_until(lambda: names() == {"user/ann\trun/ann", *kept, *markers}, "the rows")

        hurry(settings, Topic.OWNERS)
        wait_until(lambda: names() == kept | markers, "Kafka to drop what she owned", interval=0.5)
        days.write_text("1")
        wait_until(lambda: names() == kept, "Kafka to drop her name", interval=0.5)
