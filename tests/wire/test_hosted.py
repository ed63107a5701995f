"""A real broker with a policy that refuses topic settings, as hosted services do."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from contextloop._local import kafka
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.topic_settings import nearest_allowed
from contextloop._wire.topics import CONFIGS, Topic
from tests.support.commands import run, run_json
from tests.support.kafka import PATIENCE
from tests.support.workers import set_topic_config

pytestmark = pytest.mark.xdist_group("hosted")


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    if not shutil.which("javac"):
        pytest.skip("javac is not on PATH; it comes with Maven's JDK")
    directory = tmp_path_factory.mktemp("hosted")
    source = Path(__file__).with_name("HostedPolicy.java")
    subprocess.run(["javac", "-cp", kafka.classpath(), "-d", directory, source], check=True)
    policies = {f"{kind}.policy.class.name": "HostedPolicy" for kind in ("create.topic", "alter.config")}
    broker, classpath = kafka.LocalKafka(directory, properties=policies), kafka.classpath()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kafka, "classpath", lambda: f"{classpath}{os.pathsep}{directory}")
        broker.start()
    yield broker.brokers
    broker.kill()


def test_settings_that_cannot_be_set_are_left_out_with_a_warning(hosted):
    settings = Settings(brokers=hosted, namespace="fixed")
    warnings = run(settings, "topics", "--partitions", "1").stderr
    assert warnings.count("lacks what the brokers refuse") == len(Topic)
    assert "segment.ms=3600000 (it has 604800000)" in warnings
    assert "min.insync.replicas=1" in warnings

    admin = TopicAdmin(settings, PATIENCE)
    admin.verify()
    for topic, config in admin._configs(Topic).items():
        kept = CONFIGS[topic].keys() & {
            "cleanup.policy",
            "retention.ms",
            "max.message.bytes",
            "message.timestamp.type",
        }
        assert {name: config[name] for name in kept} == {name: CONFIGS[topic][name] for name in kept}

    set_topic_config(settings, Topic.EVENTS, {"retention.ms": "-1"})
    assert "--mend" not in run(settings, "topics", "--mend").stderr
    assert (
        admin._configs([Topic.EVENTS])[Topic.EVENTS]["retention.ms"] == CONFIGS[Topic.EVENTS]["retention.ms"]
    )


def test_a_time_below_the_minimum_gets_the_shortest_that_is_allowed(hosted):
    settings = Settings(brokers=hosted, namespace="minimums")
    rows = {row["topic"]: row for row in run_json(settings, "topics", "--partitions", "1")}
    assert (rows["minimums.events"]["status"], rows["minimums.context.live"]["status"]) == (
        "created",
        "warning",
    )
    configs = TopicAdmin(settings, PATIENCE)._configs(Topic)
    assert (configs[Topic.LIVE]["segment.ms"], configs[Topic.LIVE]["retention.ms"]) == (
        "14400000",
        "86400000",
    )
    assert configs[Topic.EPISODIC].items() >= (CONFIGS[Topic.EPISODIC] | {"segment.ms": "14400000"}).items()


def test_compaction_is_never_given_up(hosted):
    settings = Settings(brokers=hosted, namespace="uncompacted")
    assert "this tier has no compaction" in run(settings, "topics", "--partitions", "1", status=1).stderr
    assert Topic.EPISODIC not in TopicAdmin(settings, PATIENCE).describe()


def test_a_setting_that_the_policy_demands_is_kept():
    wanted = {"cleanup.policy": "compact", "min.insync.replicas": "2", "segment.bytes": "1"}
    allowed = nearest_allowed(
        wanted, lambda config: "min.insync.replicas" in config and "segment.bytes" not in config
    )
    assert allowed == {"cleanup.policy": "compact", "min.insync.replicas": "2"}
