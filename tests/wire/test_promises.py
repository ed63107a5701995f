"""What docs/topics.md promises to those who use the topics without our code."""

import json
import re
from pathlib import Path

from contextloop._local.kafka import LocalKafka
from contextloop._wire.topics import CONFIGS, Topic
from tests.support.kafka import fresh_namespace, produce, read_topic, wait_until
from tests.support.workers import Worker, set_topic_config, wait_folded

DOC = (Path(__file__).parents[2] / "docs" / "topics.md").read_text(encoding="utf-8")
MILLISECONDS = {"minute": 60_000, "hour": 3_600_000, "day": 86_400_000}
FACT = {"type": "fact", "subject": "user/ann", "payload": {"name": "city", "value": "Timbuktu"}}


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


def test_a_plain_reader_sees_a_fact_and_after_forget_kafka_drops_it(tmp_path):
    eager = {
        "log.cleaner.backoff.ms": 200,
        "log.retention.check.interval.ms": 200,
        "log.initial.task.delay.ms": 0,
    }
    holders = [Topic.EVENTS, Topic.LIVE, Topic.EPISODIC]
    example = {}
    exec(re.search(r"```python\n(.*?)```", DOC, re.DOTALL)[1], example)

    with (
        LocalKafka(tmp_path / "kafka", properties=eager) as kafka,
        fresh_namespace(kafka.brokers, partitions=1) as settings,
        Worker(settings, tmp_path / "fast", "fast") as worker,
    ):

        def holding():
            return [
                t for t in holders if any(b"Timbuktu" in (m.value() or b"") for m in read_topic(settings, t))
            ]

        worker.wait_ready()
        produce(settings, Topic.EVENTS, [json.dumps(FACT)])
        wait_folded(settings)
        (snapshot,) = example["snapshots"](settings.brokers, settings.namespace)
        assert [fact["value"] for fact in snapshot["facts"]] == ['"Timbuktu"']

        produce(settings, Topic.EVENTS, [json.dumps({"type": "forget", "subject": "user/ann"})])
        wait_folded(settings)
        assert {Topic.EVENTS, Topic.EPISODIC} <= set(holding())

        # The topics' own settings, with each of their waits cut to a second.
        for topic in holders:
            set_topic_config(
                settings, topic, {name: "1000" for name in CONFIGS[topic] if name.endswith(".ms")}
            )
        wait_until(lambda: not holding(), "Kafka to drop the forgotten fact", interval=0.5)
