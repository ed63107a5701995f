"""The summaries of one client, written by a thread of their own.

A summary is never emitted as an event, so no loop can learn from it and no topic but `receipts` holds it.
"""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace

from contextloop._memory.episodic.records import Snapshot
from contextloop._summaries.rolling import Summary
from contextloop._summaries.summariser import Summariser, summarise

log = logging.getLogger("contextloop.summaries")

SUBJECTS = 1_000
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 300.0


class Summaries:
    """Keeps a summary for each of the last `SUBJECTS` subjects whose context was read."""

    def __init__(self, summariser: Summariser, snapshot_of: Callable[[str], Snapshot | None]) -> None:
        self._summariser = summariser
        self._snapshot_of = snapshot_of
        self._state = threading.Condition()
        self._kept: OrderedDict[str, Summary] = OrderedDict()
        self._changed: dict[str, None] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="contextloop-summaries", daemon=True).start()

    def text(self, snapshot: Snapshot) -> str | None:
        """The subject's summary, unescaped, if it has one. From now on it is kept up. Never waits."""
        subject = snapshot.subject
        with self._state:
            summary = self._kept.get(subject)
            if summary is None or not summary.stands(snapshot):
                summary = self._kept[subject] = Summary.blank(snapshot)
                self.subject_changed(subject)
            self._kept.move_to_end(subject)
            if len(self._kept) > SUBJECTS:
                self._changed.pop(self._kept.popitem(last=False)[0], None)
            return summary.text

    def subject_changed(self, subject: str) -> None:
        with self._state:
            if subject in self._kept:
                self._changed[subject] = None
                self._state.notify()

    def close(self) -> None:
        """Drop every summary. A request that is under way is abandoned."""
        with self._state:
            self._closed.set()
            self._kept.clear()
            self._state.notify()

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while (subject := self._take()) is not None:
            try:
                if self._update(subject):
                    pause = _FIRST_PAUSE
            except Exception as error:
                log.warning("no summary was made, and the next try is in %g s: %s", pause, error)
                self.subject_changed(subject)
                self._closed.wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)

    def _take(self) -> str | None:
        with self._state:
            self._state.wait_for(lambda: self._changed or self._closed.is_set())
            if self._closed.is_set():
                return None
            subject = next(iter(self._changed))
            del self._changed[subject]
            return subject

    def _update(self, subject: str) -> bool:
        """Returns whether the model was asked."""
        summary = self._kept.get(subject)
        if summary is None:
            return False
        snapshot = self._snapshot_of(subject)
        if snapshot is None or not summary.stands(snapshot):
            self._replace(subject, summary, None)
            return False
        if (due := summary.next(snapshot)) is None:
            return False
        lines, covered = due
        text = summarise(self._summariser, summary.text, lines)
        self._replace(subject, summary, replace(summary, text=text, covered=covered))
        return True

    def _replace(self, subject: str, old: Summary, new: Summary | None) -> None:
        with self._state:
            if self._kept.get(subject) is not old:
                return
            if new is None:
                del self._kept[subject]
            else:
                self._kept[subject] = new
