"""Moves one feed's records into `events`, a batch at a time."""

import functools
import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from contextloop._bridge import metrics
from contextloop._bridge.feed import Feed, Item
from contextloop._bridge.sender import Sender
from contextloop._bridge.translator import Translator
from contextloop._engine.metrics import State
from contextloop._errors import InvalidEvent, Unavailable
from contextloop._wire.codec import BadRecord

_Result = TypeVar("_Result")
_LONGEST_PAUSE = 5.0
_log = logging.getLogger(__name__)


class _Stopped(Exception):
    """We were told to stop during an outage. The batch is not acknowledged, so it is read again."""


class Pump:
    """The probes report on this. It is live while its loop turns, even if only to wait out an outage."""

    def __init__(self, feed: Feed, translator: Translator, sender: Sender, stop: threading.Event) -> None:
        self._feed, self._translator, self._sender, self._stop = feed, translator, sender, stop
        self.loop = feed.name
        self.turned_at = time.monotonic()
        self.state, self.is_ready = State.RUNNING, True

    def run(self) -> None:
        """Returns once told to stop."""
        try:
            while not self._stop.is_set():
                if items := self._persist(self._feed.read):
                    self._move(items)
        except _Stopped:
            pass
        self._feed.close()

    def _move(self, items: list[Item]) -> None:
        for item in items:
            source = item.source.name
            fault: Exception | None
            try:
                events, fault = self._persist(functools.partial(self._translator.events, item))
            except (InvalidEvent, BadRecord) as error:
                events, fault = [], error
            self._sender.send(item, events)
            if fault:
                # The reason may quote the record, so it goes in the dead letter and not in the log.
                _log.warning(
                    "dead letter", extra={"fields": {"origin": self._sender.refuse(item, str(fault))}}
                )
            metrics.RECORDS.labels(source, "dead_letter" if fault else "sent" if events else "skipped").inc()
            metrics.EVENTS.labels(source).inc(len(events))
        self._persist(self._flush)
        self._persist(self._feed.acknowledge)

    def _flush(self) -> None:
        if not self._sender.flush(_LONGEST_PAUSE):
            raise Unavailable("Kafka has not yet stored the last batch")

    def _persist(self, step: Callable[[], _Result]) -> _Result:
        pause = 0.1
        while True:
            self.turned_at = time.monotonic()
            try:
                return step()
            except Unavailable as error:
                _log.warning("%s; trying again", error)
                metrics.RETRIES.inc()
            if self._stop.wait(pause):
                raise _Stopped
            pause = min(pause * 2, _LONGEST_PAUSE)
