"""The records that the gateway last sent, with this client's unconfirmed writes over them."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple, cast

from contextloop._client.http.protocol import ReadRequest, ReadResponse, Stats, Stored, record_of
from contextloop._client.lookups import Key
from contextloop._client.own_writes import OwnWrites
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.keys import scope_of
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.records import Stat
from contextloop._wire.records import STALE_SECONDS
from contextloop._wire.topics import Topic

RECORDS = 4_096


class _Held(NamedTuple):
    record: Stored | None
    asked: float
    """When the question was put that last confirmed it, by the monotonic clock."""


class Exchange(NamedTuple):
    """A question, and the records that it says are held, which the cache may drop before the answer comes."""

    question: ReadRequest
    held: dict[Key, Stored | None]
    asked: float


class Cache:
    """A `View`, safe for threads. A write stays until the snapshot held for its subject covers it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[Key, _Held] = OrderedDict()
        self._failing: dict[str | None, list[str]] = {}
        self.own_writes = OwnWrites(self._published)

    def snapshot(self, subject: str) -> Snapshot | None:
        return self.own_writes.snapshot(subject)

    def semantic(self, key: str) -> Semantic | None:
        return cast(Semantic | None, self._record((Topic.SEMANTIC, key)))

    def playbook(self, key: str) -> Playbook | None:
        return cast(Playbook | None, self._record((Topic.PROCEDURAL, key)))

    def stats(self, subject: str) -> list[Stat]:
        held = cast(Stats | None, self._record((Topic.STATS, subject)))
        return held.records if held else []

    def failing(self, since: int, scope: str | None) -> list[Semantic]:
        records = filter(None, map(self.semantic, self._failing.get(scope, ())))
        return [record for record in records if (record.last_failure or -1) >= since]

    def silence(self, subject: str) -> float:
        """Seconds since the gateway last said what the subject's snapshot is."""
        held = self._held.get((Topic.EPISODIC, subject))
        return time.monotonic() - held.asked if held else math.inf

    def ask(self, keys: Iterable[Key], failing_since: int | None, scopes: list[str | None]) -> Exchange:
        failing = [(Topic.SEMANTIC, key) for scope in scopes for key in self._failing.get(scope, ())]
        held = {key: self._record(key) for key in (*keys, *failing)}
        versions = [(*key, record.version if record else None) for key, record in held.items()]
        stats = {name: version for topic, name, version in versions if topic is Topic.STATS}
        others = [each for each in versions if each[0] is not Topic.STATS]
        return Exchange(
            ReadRequest(others, failing_since, stats=stats, failing_in=scopes), held, time.monotonic()
        )

    def take(self, exchange: Exchange, answer: ReadResponse) -> None:
        records = exchange.held | {(each.topic, each.key): record_of(each) for each in answer.changes}
        with self._lock:
            for scope in exchange.question.failing_in or ():
                if failing := [key for key in answer.failing if scope_of(key) == scope]:
                    self._failing[scope] = failing
                else:
                    self._failing.pop(scope, None)
            for key, record in records.items():
                if self._supersedes(key, new := _Held(record, exchange.asked), answer):
                    self._put(key, new, answer)
            while len(self._held) > RECORDS:
                self._held.popitem(last=False)

    def _published(self, subject: str) -> Snapshot | None:
        return cast(Snapshot | None, self._record((Topic.EPISODIC, subject)))

    def _record(self, key: Key) -> Stored | None:
        held = self._held.get(key)
        return held.record if held else None

    def _supersedes(self, key: Key, new: _Held, answer: ReadResponse) -> bool:
        """An older record is from a replica that lags. If it persists, the topics were made anew."""
        held = self._held.get(key)
        if held is None or held.record is None or new.asked - held.asked > STALE_SECONDS:
            return True
        if key[0] is Topic.STATS:
            return new.asked >= held.asked
        if new.record is None:
            return key[0] is not Topic.EPISODIC or answer.folded[key[1]] >= held.record.version
        return new.record.version >= held.record.version

    def _put(self, key: Key, held: _Held, answer: ReadResponse) -> None:
        self._held[key] = held
        self._held.move_to_end(key)
        topic, name = key
        if topic is Topic.EPISODIC:
            self.own_writes.drop_through(name, answer.folded.get(name, -1))
