"""The fast loop's own fold, for a peer to run over its store of bytes."""

import time

from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.fast import FastMemory
from contextloop._memory.table import DictTable
from contextloop._wire import codec

FRAME_BYTES = 10
"""The single-object header before each event's body."""


class ProductFold:
    """It is its own table of snapshots, holding the one in hand. Observations leave once a second."""

    def __init__(self):
        self._validate = Validator().validate
        self._memory = FastMemory(self, DictTable())
        self._stored = None
        self._drained = time.monotonic()

    def get(self, subject):
        return self._stored and codec.decode(Snapshot, self._stored)

    def put(self, subject, snapshot):
        self._stored = codec.encode(snapshot)

    def step(self, stored, value, milliseconds, offset):
        """The subject's new bytes, and the observations to send."""
        self._stored = stored
        event = self._validate(codec.decode(Event, value, FRAME_BYTES))
        self._memory.apply(event, event.subject, milliseconds * 1000 + 999, offset)
        if time.monotonic() - self._drained < 1:
            return self._stored, []
        self._drained = time.monotonic()
        return self._stored, [codec.encode(each) for each in self._memory.observations.drain()]
