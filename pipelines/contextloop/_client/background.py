"""Recall and summaries for one client. Each starts a thread, and only once it is asked for."""

import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from contextloop._client.transport import LocalTransport, Transport
from contextloop._errors import InvalidSetting
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.procedural.screen import screened, without_held_notes
from contextloop._recall.fallback import with_fallback
from contextloop._recall.hits import Hit, Search
from contextloop._recall.options import Recall
from contextloop._summaries.summariser import Summariser
from contextloop._wire.topics import Topic

if TYPE_CHECKING:
    from contextloop._recall.recaller import Recaller
    from contextloop._summaries.keeper import Summaries


class RecallSource:
    def __init__(self, transport: LocalTransport) -> None:
        self._transport = transport

    def snapshot(self, subject: str) -> Snapshot | None:
        found = self._transport.snapshot(subject)
        return found and without_held_notes(self._transport.view.playbook, found, found.scope, None)

    def playbook(self, key: str) -> Playbook | None:
        lookup = self._transport.view.playbook
        return screened(lookup, found) if (found := lookup(key)) else None

    def subjects(self) -> Iterable[str]:
        return self._transport.subjects()

    def playbook_keys(self) -> Iterable[str]:
        return [playbook.key for playbook in self._transport.playbooks()]

    def loaded(self) -> bool:
        return self._transport.loaded


class _Workers:
    """What has been started in one process. Neither a thread nor a held lock is of use after `fork`."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.recaller: Recaller | None = None
        self.summaries: Summaries | None = None

    def started(self) -> "list[Recaller | Summaries]":
        return [worker for worker in (self.recaller, self.summaries) if worker is not None]


class Background:
    """Safe with threads and after `fork`."""

    def __init__(self, transport: Transport, recall: Recall | None, summariser: Summariser | None) -> None:
        for name, given, expected in (("recall", recall, Recall), ("summariser", summariser, Summariser)):
            if given is not None and not isinstance(given, expected):
                found = type(given).__name__
                raise InvalidSetting(f"{name} is a {found}; expected a contextloop.{expected.__name__}(...)")
        self._transport = transport
        self.options = recall or Recall()
        self._summariser = summariser
        self._first_process = os.getpid()
        self._by_process = {self._first_process: _Workers()}
        self._stop_listening: Callable[[], object] | None = None
        if recall is not None and isinstance(transport, LocalTransport):
            self._recaller(transport)

    def recall(self, search: Search, timeout: float) -> list[Hit]:
        def find() -> list[Hit]:
            if isinstance(self._transport, LocalTransport):
                return self._recaller(self._transport).search(search, timeout)
            return self._transport.recall(search, timeout)

        return with_fallback(find, self.options.fallback, search) if search.query else []

    def summary(self, subject: str) -> str | None:
        if self._summariser is None or (snapshot := self._transport.snapshot(subject)) is None:
            return None
        workers = self._workers()
        with workers.lock:
            if workers.summaries is None:
                from contextloop._summaries.keeper import Summaries

                workers.summaries = Summaries(self._summariser, self._transport.snapshot)
                self._listen()
        text = workers.summaries.text(snapshot)
        if self._transport.remote:
            workers.summaries.subject_changed(subject)
        return text

    def changed(self, topic: Topic, key: str) -> None:
        """Hear that a record has changed, or that this client has written to a subject."""
        if self._stop_listening is None:
            return
        workers = self._workers()
        if workers.recaller is not None and topic is Topic.PROCEDURAL:
            workers.recaller.playbook_changed(key)
            if "/(reviews)/" in key or "/(written)/" in key:
                workers.recaller.decisions_changed()
        elif topic is Topic.EPISODIC:
            for worker in workers.started():
                worker.subject_changed(key)

    def close(self) -> None:
        if self._stop_listening is not None:
            self._stop_listening()
        for worker in self._workers().started():
            worker.close()

    def _workers(self) -> _Workers:
        process = os.getpid()
        return self._by_process.get(process) or self._by_process.setdefault(process, _Workers())

    def _recaller(self, transport: LocalTransport) -> "Recaller":
        workers = self._workers()
        with workers.lock:
            if workers.recaller is None:
                from contextloop._recall.recaller import Recaller

                # The stored index stays with the process that opened it.
                forked = os.getpid() != self._first_process
                options = replace(self.options, directory=None) if forked else self.options
                workers.recaller = Recaller(options, RecallSource(transport), transport.now)
                self._listen()
                workers.recaller.start()
            return workers.recaller

    def _listen(self) -> None:
        # Following every subject through a gateway would cost far more than looking at each read.
        if self._stop_listening is None and not self._transport.remote:
            self._stop_listening = self._transport.listen(self.changed)
