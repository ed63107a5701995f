"""Reads the newest bundles, from which a mirror can load without reading the slow loop's whole history."""

import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from contextloop._client.log import log
from contextloop._errors import Unavailable
from contextloop._wire import clients
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import Bundle
from contextloop._wire.settings import Settings
from contextloop._wire.store import Reader, SchemaStore
from contextloop._wire.topics import BUNDLED, REBUILD_SECONDS, Topic

# A small bundle has a part for each table, and then comes its transaction's marker.
_FIRST_TRY = clients.before_end(len(BUNDLED) + 1)


def newest_bundles(settings: Settings, store: SchemaStore) -> dict[int, list[Bundle]]:
    """The parts of each partition's newest bundle. Whatever cannot be had is left out, and is not needed."""
    name, reader = settings.name(Topic.BUNDLES), store.reader(Bundle)
    properties = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}
    try:
        with closing(clients.consumer(settings, properties)) as consumer:
            starts = dict.fromkeys(clients.partitions_of(consumer, name, clients.REACH_TIMEOUT), _FIRST_TRY)
            found = _read(consumer, reader, name, starts)
            if earlier := {number: start for number, (start, parts) in found.items() if parts[0].index}:
                found |= _read(consumer, reader, name, earlier)
    except (Unavailable, BadRecord) as error:
        log.debug("loading without bundles: %s", error)
        return {}
    return {number: parts for number, (_, parts) in found.items() if parts[0].index == 0}


def _read(
    consumer: Consumer, reader: Reader[Bundle], name: str, starts: dict[int, int]
) -> dict[int, tuple[int, list[Bundle]]]:
    """The offset at which each partition's last bundle starts, and those of its parts that were read."""
    found: dict[int, tuple[int, list[Bundle]]] = {}
    for number, offset, part in _parts(consumer, reader, name, starts):
        start = offset - part.index  # The parts are one transaction, so nothing lies between them.
        if number not in found or found[number][0] != start:
            found[number] = start, []
        found[number][1].append(part)
    return found


def _parts(
    consumer: Consumer, reader: Reader[Bundle], name: str, starts: dict[int, int]
) -> Iterator[tuple[int, int, Bundle]]:
    places = [TopicPartition(name, number, offset) for number, offset in starts.items()]
    oldest = (time.time() - REBUILD_SECONDS) * 1000
    for message in clients.read_to_end(consumer, places, clients.REACH_TIMEOUT):
        if message.timestamp()[1] > oldest:
            yield message.partition() or 0, message.offset() or 0, reader.decode(message.value() or b"")
