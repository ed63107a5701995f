"""The home partition of a key: Java's default partitioner, which librdkafka calls `murmur2_random`."""

import functools
import struct

_MULTIPLIER = 0x5BD1E995
_SEED = 0x9747B28C
_WORD = 0xFFFFFFFF


@functools.lru_cache(maxsize=1 << 14)
def partition_of(key: str | bytes, partitions: int) -> int:
    return (_murmur2(key.encode() if isinstance(key, str) else key) & 0x7FFFFFFF) % partitions


def _murmur2(data: bytes) -> int:
    words, spare = divmod(len(data), 4)
    state = _SEED ^ len(data)
    for word in struct.unpack_from(f"<{words}I", data):
        word = word * _MULTIPLIER & _WORD
        state = (state * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _WORD
    if spare:
        state = (state ^ int.from_bytes(data[-spare:], "little")) * _MULTIPLIER & _WORD
    state = (state ^ state >> 13) * _MULTIPLIER & _WORD
    return state ^ state >> 15
