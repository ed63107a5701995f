from contextloop._local.kafka import LocalKafka
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE


def test_topics_are_described_after_the_broker_that_was_being_asked_has_died(tmp_path):
    properties = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500}
    kafka = LocalKafka(tmp_path, nodes=3, properties=properties)
    kafka.start()
    try:
        admin = TopicAdmin(Settings(brokers=kafka.brokers), PATIENCE)
        admin.create(partitions=1, replicas=1)
        kafka.nodes[admin.client.list_topics(timeout=PATIENCE).controller_id - 1].kill()
        assert admin.describe().keys() == set(Topic)
    finally:
        kafka.kill()
