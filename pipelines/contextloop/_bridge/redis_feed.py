"""Redis streams, read through a consumer group.

Redis deals entries out among a group's consumers, which would leave gaps in each one's origins. So every
replica is the same consumer, and always takes the oldest entries that are not yet acknowledged.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import redis

from contextloop._bridge import metrics
from contextloop._bridge.config import Config, Source
from contextloop._bridge.feed import BATCH_RECORDS, LAG_SECONDS, WAIT_SECONDS, Item
from contextloop._errors import InvalidSetting, Unavailable
from contextloop._events.text import to_json
from contextloop._record import MILLISECOND, Time
from contextloop._sources.foreign import stable_id
from contextloop._sources.outcome import structure_of

_CONSUMER = "bridge"
_TIMEOUT = 4.0
# An id's two numbers share the 18 digits of an origin header's offset.
_SEQUENCES = 10**5
_CLOCK = range(10**12, 10**13)


class RedisFeed:
    name = "redis"

    def __init__(self, config: Config, group: str, url: str) -> None:
        """Raises `Unavailable` or `InvalidSetting` unless Redis answers and has, or makes, the groups."""
        self._config, self._group = config, group
        self._origins = {stream: f"bridge/{config.name}/{stable_id(stream)}" for stream in config.streams}
        self._read: dict[bytes, list[bytes]] = {}
        self._measured = 0.0
        try:
            self._redis: Any = redis.Redis.from_url(
                url, protocol=2, socket_timeout=_TIMEOUT, socket_connect_timeout=_TIMEOUT
            )
        except ValueError:
            raise InvalidSetting("--redis-url: expected redis://HOST:PORT/DB, or rediss:// for TLS") from None
        with self._errors():
            for source in config.streams.values():
                self._join(source.name, "0" if source.from_start else "$")

    def read(self) -> list[Item]:
        with self._errors():
            self._measure_lag()
            if not (pending := self._fetch("0")) and self._fetch(">", block=int(WAIT_SECONDS * 1000)):
                pending = self._fetch("0")
        self._read = {stream: [id_ for id_, _ in entries] for stream, entries in pending.items()}
        return [
            self._item(self._config.streams[stream.decode()], id_, fields)
            for stream, entries in pending.items()
            for id_, fields in entries
        ]

    def acknowledge(self) -> None:
        with self._errors():
            for stream, ids in self._read.items():
                self._redis.xack(stream, self._group, *ids)

    def close(self) -> None:
        self._redis.close()

    def _fetch(self, after: str, block: int | None = None) -> dict[bytes, list[tuple[bytes, Any]]]:
        streams = dict.fromkeys(self._config.streams, after)
        answer = self._redis.xreadgroup(self._group, _CONSUMER, streams, BATCH_RECORDS, block)
        return {stream: entries for stream, entries in answer or () if entries}

    def _item(self, source: Source, id_: bytes, fields: dict[bytes, bytes] | None) -> Item:
        milliseconds, sequence = map(int, id_.split(b"-"))
        offset = milliseconds * _SEQUENCES + sequence
        has_place = sequence < _SEQUENCES and milliseconds < _CLOCK.stop
        fields = fields or {}
        value, fault = fields.get(source.field.encode()) if source.field else None, None
        if value is None:
            texts = {
                name.decode(errors="replace"): text.decode(errors="replace") for name, text in fields.items()
            }
            value = to_json({name: structure_of(text) for name, text in texts.items()}).encode()
            if not fields:
                fault = "the entry was deleted or trimmed from the stream before it was stored"
            elif source.field:
                fault = f"the entry has no field `{source.field}`"
        return Item(
            source,
            self._origins[source.name] if has_place else None,
            0,
            offset % 2**63,
            Time(milliseconds * MILLISECOND) if milliseconds in _CLOCK else None,
            id_,
            value,
            [],
            fault,
        )

    def _join(self, stream: str, start: str) -> None:
        try:
            self._redis.xgroup_create(stream, self._group, start, mkstream=True)
        except redis.ResponseError as error:
            if "WRONGTYPE" in str(error):
                raise InvalidSetting(
                    f"the Redis key {stream} is not a stream; repair the bridge's file"
                ) from None
            if "BUSYGROUP" not in str(error):
                raise

    def _measure_lag(self) -> None:
        """This also makes the group again if its stream was deleted, or Redis lost its data."""
        if time.monotonic() - self._measured < LAG_SECONDS:
            return
        for stream in self._config.streams:
            self._join(stream, "0")
            for group in self._redis.xinfo_groups(stream):
                if group["name"] == self._group.encode():
                    metrics.LAG.labels(stream).set((group.get("lag") or 0) + group["pending"])
        self._measured = time.monotonic()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            self._measured = 0.0
            raise Unavailable(f"could not use Redis: {str(error).rstrip('.')}; check --redis-url") from None
