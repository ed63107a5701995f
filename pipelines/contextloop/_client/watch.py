"""Iterating over contexts as their subjects change."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Self

from contextloop._client.listeners import BY_SUBJECT
from contextloop._client.reading import Context
from contextloop._client.subjects import Subjects
from contextloop._client.transport import Transport
from contextloop._wire.topics import Topic


class ChangedSubjects:
    """The subjects that have changed and not been taken yet, each once, oldest first."""

    def __init__(self) -> None:
        self.closed = False
        self.on_change: Callable[[], object] = lambda: None
        self._subjects: OrderedDict[str, None] = OrderedDict()
        self._condition = threading.Condition()

    def add(self, topic: Topic, key: str) -> None:
        if topic in BY_SUBJECT:
            with self._condition:
                self._subjects[key] = None
                self._condition.notify()
            self.on_change()

    def take(self, timeout: float | None) -> str | None:
        with self._condition:
            self._condition.wait_for(lambda: self._subjects or self.closed, timeout)
            return self._subjects.popitem(last=False)[0] if self._subjects and not self.closed else None

    def close(self) -> None:
        with self._condition:
            self.closed = True
            self._condition.notify_all()
        self.on_change()


class Watch:
    """An iterator of contexts, from `Client.watch`, which ends when it or its client is closed.

    A slow reader holds up nobody: it gets each changed subject once, in its newest state.
    """

    def __init__(self, transport: Transport, subjects: Subjects, read: Callable[[str], Context]) -> None:
        self._read = read
        self._changes = ChangedSubjects()
        self._stop = weakref.finalize(self, transport.listen(self._changes.add, subjects))

    def get(self, timeout: float | None = None) -> Context | None:
        """The next context, or None after `timeout` seconds or once closed."""
        subject = self._changes.take(timeout)
        return None if subject is None else self._read(subject)

    def close(self) -> None:
        self._stop()
        self._changes.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Context:
        context = self.get()
        if context is None:
            raise StopIteration
        return context

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
