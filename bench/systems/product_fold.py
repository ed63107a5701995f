"""The fast loop's own fold, for a peer to run over its store of bytes."""

import time
from collections import OrderedDict

from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.fast import FastMemory
from contextloop._memory.table import DictTable
from contextloop._wire import codec

_FRAME_BYTES = 10
"""The single-object header before each event's body."""
_CACHED_ROWS = 10_000


class ProductFold:
    """It is its own table of snapshots, holding the one in hand. Observations leave once a second.

    It caches decoded rows. One is used only while the peer's store holds the bytes that were made from it,
    so a rebalance or an aborted transaction cannot leave it wrong. Each change is still encoded, since the
    peers call no code of ours before they commit.
    """

    def __init__(self):
        self._validate = Validator().validate
        self._memory = FastMemory(self, DictTable())
        self._stored = None
        self._cache = OrderedDict()
        self._drained = time.monotonic()

    def get(self, subject):
        encoded, snapshot = self._cache.pop(subject, (None, None))
        return snapshot if encoded == self._stored else self._stored and codec.decode(Snapshot, self._stored)

    def put(self, subject, snapshot):
        self._stored = codec.encode(snapshot)
        self._cache[subject] = self._stored, snapshot
        if len(self._cache) > _CACHED_ROWS:
            self._cache.popitem(last=False)

    def step(self, stored, key, value, milliseconds, offset):
        """The new bytes of the subject that is the record's key, and the observations to send."""
        self._stored = stored
        event = self._validate(codec.decode(Event, value, _FRAME_BYTES))
        self._memory.apply(event, key.decode(), milliseconds * 1000 + 999, offset)
        if time.monotonic() - self._drained < 1:
            return self._stored, []
        self._drained = time.monotonic()
        return self._stored, [codec.encode(each) for each in self._memory.observations.drain()]
