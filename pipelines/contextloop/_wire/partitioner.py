"""The home partition of a key: Java's default partitioner, which librdkafka calls `murmur2_random`."""

from confluent_kafka import murmur2


def partition_of(key: str | bytes, partitions: int) -> int:
    return murmur2(key.encode() if isinstance(key, str) else key, partitions)
