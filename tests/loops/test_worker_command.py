import dataclasses

import pytest
from click.testing import CliRunner

from contextloop._cli.main import main
from contextloop._local.process import free_ports
from contextloop._wire.topics import Topic
from tests.support.kafka import wait_until
from tests.support.workers import Worker, heartbeats


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "fast|slow|all"),
        (["quick"], "'quick' is not one of"),
        (["fast", "--accept-gap-until", "soon"], "cannot read 'soon' as a time"),
        (["fast", "--redact", "("], "--redact"),
        (["fast", "--health-port", "70000"], "--health-port"),
    ],
)
def test_bad_usage(arguments, complaint):
    result = CliRunner().invoke(main, ["worker", *arguments])
    assert result.exit_code == 2
    assert complaint in result.output


def test_a_worker_that_cannot_start_says_why(settings, tmp_path):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with (
        Worker(dataclasses.replace(settings, brokers=address), tmp_path / "a", "all") as no_kafka,
        Worker(dataclasses.replace(settings, namespace="absent"), tmp_path / "b", "all") as no_topics,
    ):
        assert f"could not reach Kafka at {address}" in no_kafka.failure()
        assert "contextloop topics" in no_topics.failure()


def test_the_slow_loop_is_not_fresh_without_the_fast_one(settings, tmp_path):
    with Worker(settings, tmp_path / "slow", "slow"):
        beats = wait_until(lambda: heartbeats(settings, Topic.SEMANTIC))
        assert {beat.caught_up for beat in beats.values()} == {0}
