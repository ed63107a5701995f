"""Fetch requests, sent on a consumer's own connections."""

from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import READ_COMMITTED

from contextloop._engine.hooks.fetch_format import Fetch


class FetchClient:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._client = consumer._client
        self._max_bytes = consumer._fetch_max_bytes
        self._partition_bytes = consumer._max_partition_fetch_bytes

    def leader(self, place: TopicPartition) -> int | None:
        """The broker that leads the partition. It is None or negative while that is not known."""
        leader: int | None = self._client.cluster.leader_for_partition(place)
        if leader is None:  # After a rebalance, the client asks only about the group's topics.
            self._client.add_topic(place.topic)
        return leader

    def refresh_leaders(self) -> None:
        self._client.force_metadata_update()

    async def fetch(self, broker: int, offsets: dict[TopicPartition, int], wait_ms: int) -> Any:
        """Ask for the committed records from these offsets. The broker fills its answer in their order."""
        by_topic: dict[str, list[tuple[int, int, int]]] = {}
        for place, offset in offsets.items():
            by_topic.setdefault(place.topic, []).append((place.partition, offset, self._partition_bytes))
        request = Fetch(wait_ms, 1, self._max_bytes, READ_COMMITTED, list(by_topic.items()))
        return await self._client.send(broker, request)
