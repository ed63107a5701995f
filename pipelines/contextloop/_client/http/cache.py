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


class _Cached(NamedTuple):
    record: Stored | None
    asked: float
    """When the request was made that last confirmed the record, by the monotonic clock."""


class PendingRead(NamedTuple):
    """A request, with the records whose versions it gives. The cache may drop those before it is answered."""

    request: ReadRequest
    held: dict[Key, Stored | None]
    asked: float


class Cache:
    """A `View` that is safe for threads. An own write is shown until its subject's cached snapshot has it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cached: OrderedDict[Key, _Cached] = OrderedDict()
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

    def age_of(self, subject: str) -> float:
        """Seconds since the gateway last said what the subject's snapshot is."""
        held = self._cached.get((Topic.EPISODIC, subject))
        return time.monotonic() - held.asked if held else math.inf

    def prepare_read(
        self, keys: Iterable[Key], failing_since: int | None, scopes: list[str | None]
    ) -> PendingRead:
        failing = [(Topic.SEMANTIC, key) for scope in scopes for key in self._failing.get(scope, ())]
        held = {key: self._record(key) for key in (*keys, *failing)}
        versions = [(*key, record.version if record else None) for key, record in held.items()]
        stats = {name: version for topic, name, version in versions if topic is Topic.STATS}
        others = [each for each in versions if each[0] is not Topic.STATS]
        return PendingRead(
            ReadRequest(others, failing_since, stats=stats, failing_in=scopes), held, time.monotonic()
        )

    def apply_response(self, pending: PendingRead, answer: ReadResponse) -> None:
        changed = {(each.topic, each.key): record_of(each) for each in answer.changes}
        records = dict.fromkeys(answer.also) | pending.held | changed
        with self._lock:
            for scope in pending.request.failing_in or ():
                if failing := [key for key in answer.failing if scope_of(key) == scope]:
                    self._failing[scope] = failing
                else:
                    self._failing.pop(scope, None)
            for key, record in records.items():
                if self._supersedes(key, new := _Cached(record, pending.asked), answer):
                    self._put(key, new, answer)
            while len(self._cached) > RECORDS:
                self._cached.popitem(last=False)

    def _published(self, subject: str) -> Snapshot | None:
        return cast(Snapshot | None, self._record((Topic.EPISODIC, subject)))

    def _record(self, key: Key) -> Stored | None:
        held = self._cached.get(key)
        return held.record if held else None

    def _supersedes(self, key: Key, new: _Cached, answer: ReadResponse) -> bool:
        """Whether the record just received should replace the cached one.

        An older record usually comes from a gateway that lags, and is ignored. If only older ones have come
        for `STALE_SECONDS`, the topics were created again, so it is taken.
        """
        held = self._cached.get(key)
        if held is None or held.record is None or new.asked - held.asked > STALE_SECONDS:
            return True
        if key[0] is Topic.STATS:
            return new.asked >= held.asked
        if new.record is None:
            return key[0] is not Topic.EPISODIC or answer.folded[key[1]] >= held.record.version
        return new.record.version >= held.record.version

    def _put(self, key: Key, held: _Cached, answer: ReadResponse) -> None:
        self._cached[key] = held
        self._cached.move_to_end(key)
        topic, name = key
        if topic is Topic.EPISODIC:
            self.own_writes.drop_through(name, answer.folded.get(name, -1))
