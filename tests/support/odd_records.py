"""Records that Kafka stores and that no Python producer sends unaided."""

import asyncio

from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE


class _Latin1(str):
    """To a producer in C or Go, a header's name is plain bytes."""

    def encode(self, *_):
        return str(self).encode("latin-1")


def produce_bad_header(settings, partition, value, before=(), after=()):
    """Send one batch, in which `value` has a header whose name is not UTF-8. Returns that one's offset."""
    builder, topic = (
        _DefaultRecordBatchBuilderPy(2, 0, False, -1, -1, -1, 1 << 20),
        settings.name(Topic.EVENTS),
    )
    for number, each in enumerate([*before, value, *after]):
        builder.append(
            number, None, None, each, [(_Latin1("région"), b"eu")] if number == len(before) else []
        )

    async def send():
        client = AIOKafkaClient(bootstrap_servers=settings.brokers)
        try:
            await client.bootstrap()
            await client.add_topic(topic)
            await client.force_metadata_update()
            request = ProduceRequest(
                None, -1, int(PATIENCE * 1000), [(topic, [(partition, bytes(builder.build()))])]
            )
            answer = await client.send(
                client.cluster.leader_for_partition(TopicPartition(topic, partition)), request
            )
        finally:
            await client.close()
        _, code, offset, *_ = answer.topics[0][1][0]
        assert code == 0, code
        return offset + len(before)

    return asyncio.run(send())
