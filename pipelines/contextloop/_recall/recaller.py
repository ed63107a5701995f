"""Recall for one client: a thread that keeps the index current, and searches that wait for it."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol

from contextloop._errors import ContextLoopError, InvalidSetting, Unavailable
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._recall import passages
from contextloop._recall.hits import Hit, Search
from contextloop._recall.options import Recall, is_document

if TYPE_CHECKING:
    from contextloop._recall.library import Library

log = logging.getLogger("contextloop.recall")

_SUBJECT, _PLAYBOOK = "s:", "p:"
_PAUSE = 1.0
"""Seconds between rounds when nobody waits, so that a busy subject is read once for many changes."""
_RETRY = 30.0
_EVERY_PLAYBOOK = "*"
_BATCH = 32


class Memories(Protocol):
    """What recall reads. It is called from several threads."""

    def snapshot(self, subject: str) -> Snapshot | None: ...

    def playbook(self, key: str) -> Playbook | None: ...

    def subjects(self) -> Iterable[str]: ...

    def playbook_keys(self) -> Iterable[str]: ...

    def loaded(self) -> bool:
        """Whether all that the topics held at the start is here."""


class Recaller:
    """Indexes in rounds. A round takes in every change reported before it began."""

    def __init__(self, options: Recall, memories: Memories, now: Callable[[], int]) -> None:
        self._options = options
        self._memories = memories
        self._now = now
        self._state = threading.Condition()
        self._library: Library | None = None
        self._changed: dict[str, None] = {}
        self._reconciled = False
        self._begun = self._ended = self._wanted = 0
        self._error: ContextLoopError | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="contextloop-recall", daemon=True)

    def start(self) -> None:
        """Index all that there is. Changes must be reported from before this call."""
        self._thread.start()

    def subject_changed(self, subject: str) -> None:
        self._mark(_SUBJECT + subject)

    def playbook_changed(self, key: str) -> None:
        self._mark(_PLAYBOOK + key)

    def decisions_changed(self) -> None:
        """A review or a written rule can show or hide a fix in any playbook."""
        self._mark(_EVERY_PLAYBOOK)

    def search(self, search: Search, timeout: float) -> list[Hit]:
        """Wait up to `timeout` for the index to take in the changes so far, then search what it has."""
        return self._caught_up(timeout).search(search, self._mark)

    def close(self) -> None:
        """Stop, and release the index. A model that is still being fetched is not waited for."""
        with self._state:
            self._closed = True
            self._state.notify_all()
        self._thread.join(_RETRY if self._library else _PAUSE)

    def _mark(self, source: str) -> None:
        with self._state:
            self._changed[source] = None

    def _caught_up(self, timeout: float) -> "Library":
        with self._state:
            wanted = self._wanted = self._begun + 1
            self._state.notify_all()
            done = self._state.wait_for(lambda: self._ended >= wanted or self._error or self._closed, timeout)
            if self._closed:
                raise Unavailable("the client is closed; connect again to use recall")
            if self._error is not None:
                raise type(self._error)(str(self._error)) from self._error.__cause__
            if self._library is None:
                raise Unavailable(f"the recall model did not load within {timeout:g} s; try again")
            if not self._memories.loaded():
                raise Unavailable("recall has nothing to search until the client has loaded the topics")
            if not done:
                log.warning("recall is still indexing after %g s, so this search may miss items", timeout)
            return self._library

    def _run(self) -> None:
        while not self._closed:
            with self._state:
                self._begun += 1
                changed, self._changed = self._changed, {}
            error = self._attempt(changed)
            with self._state:
                self._ended, self._error = self._begun, error
                self._state.notify_all()
                self._state.wait_for(self._is_called, _RETRY if error else _PAUSE)
        if self._library is not None:
            self._library.close()

    def _is_called(self) -> bool:
        """After a failure a search is refused at once, rather than kept waiting for the same failure."""
        return self._closed or (self._error is None and self._wanted > self._begun)

    def _attempt(self, changed: dict[str, None]) -> ContextLoopError | None:
        try:
            self._index(changed)
        except Exception as error:
            self._reconciled = False
            if self._error is None:
                log.warning("recall could not index, and will try again every %g s: %s", _RETRY, error)
            if isinstance(error, InvalidSetting | Unavailable):
                return error
            failure = Unavailable(f"recall could not update its index: {error!r}")
            failure.__cause__ = error
            return failure
        return None

    def _index(self, changed: dict[str, None]) -> None:
        library = self._library = self._library or self._open()
        if not self._reconciled:
            # Until the memories have loaded, an item that is missing may only be late.
            if not self._memories.loaded():
                return
            changed = dict.fromkeys(
                [
                    *library.sources(),
                    *(_PLAYBOOK + key for key in self._memories.playbook_keys()),
                    *(_SUBJECT + subject for subject in self._memories.subjects()),
                ]
            )
        if _EVERY_PLAYBOOK in changed:
            del changed[_EVERY_PLAYBOOK]
            changed |= dict.fromkeys(_PLAYBOOK + key for key in self._memories.playbook_keys())
        sources = iter(changed)
        while not self._closed and (batch := list(itertools.islice(sources, _BATCH))):
            library.refresh(batch)
        self._reconciled = True

    def _open(self) -> "Library":
        try:
            from contextloop._recall.library import Library

            return Library(self._options, self._read)
        except ModuleNotFoundError as error:
            raise InvalidSetting(
                f"recall needs {error.name}, which is not installed; run: pip install 'contextloop[recall]'"
            ) from None

    def _read(self, source: str) -> Iterable[passages.Passage]:
        if source.startswith(_PLAYBOOK):
            playbook = self._memories.playbook(source.removeprefix(_PLAYBOOK))
            return passages.of_playbook(playbook) if playbook else ()
        snapshot = self._memories.snapshot(source.removeprefix(_SUBJECT))
        if snapshot is None:
            return ()
        return passages.of_snapshot(
            snapshot,
            self._now(),
            document=is_document(self._options, snapshot.subject),
            lookup=self._memories.snapshot,
        )
