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
    """The records that recall may index, without the notes and advice that are held back from readers."""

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


class _Threads:
    """The threads of one process. The child of a fork needs its own, as it has none of its parent's."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.recaller: Recaller | None = None
        self.summaries: Summaries | None = None

    def started(self) -> "list[Recaller | Summaries]":
        return [thread for thread in (self.recaller, self.summaries) if thread is not None]


class Background:
    """Runs a client's recall index and its summaries. It is safe with threads and after `fork`."""

    def __init__(self, transport: Transport, recall: Recall | None, summariser: Summariser | None) -> None:
        for name, given, expected in (("recall", recall, Recall), ("summariser", summariser, Summariser)):
            if given is not None and not isinstance(given, expected):
                found = type(given).__name__
                raise InvalidSetting(f"{name} is a {found}; expected a contextloop.{expected.__name__}(...)")
        self._transport = transport
        self.options = recall or Recall()
        self._summariser = summariser
        self._first_process = os.getpid()
        self._by_process = {self._first_process: _Threads()}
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
        threads = self._threads()
        with threads.lock:
            if threads.summaries is None:
                from contextloop._summaries.keeper import Summaries

                threads.summaries = Summaries(self._summariser, self._transport.snapshot)
                self._listen()
        text = threads.summaries.text(snapshot)
        if self._transport.remote:
            threads.summaries.subject_changed(subject)
        return text

    def on_change(self, topic: Topic, key: str) -> None:
        """Hear that a record has changed, or that this client has written to a subject."""
        if self._stop_listening is None:
            return
        threads = self._threads()
        if threads.recaller is not None and topic is Topic.PROCEDURAL:
            threads.recaller.playbook_changed(key)
            if "/(reviews)/" in key or "/(written)/" in key:
                threads.recaller.decisions_changed()
        elif topic is Topic.EPISODIC:
            for thread in threads.started():
                thread.subject_changed(key)

    def close(self) -> None:
        if self._stop_listening is not None:
            self._stop_listening()
        for thread in self._threads().started():
            thread.close()

    def _threads(self) -> _Threads:
        process = os.getpid()
        return self._by_process.get(process) or self._by_process.setdefault(process, _Threads())

    def _recaller(self, transport: LocalTransport) -> "Recaller":
        threads = self._threads()
        with threads.lock:
            if threads.recaller is None:
                from contextloop._recall.recaller import Recaller

                # The stored index stays with the process that opened it.
                forked = os.getpid() != self._first_process
                options = replace(self.options, directory=None) if forked else self.options
                threads.recaller = Recaller(options, RecallSource(transport), transport.now)
                self._listen()
                threads.recaller.start()
            return threads.recaller

    def _listen(self) -> None:
        # A gateway's client checks for changes at each read, which costs far less than hearing of them all.
        if self._stop_listening is None and not self._transport.remote:
            self._stop_listening = self._transport.listen_in_background(self.on_change)
