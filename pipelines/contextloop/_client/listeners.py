"""Telling callbacks which records have changed."""

from collections.abc import Callable

from contextloop._client.log import log
from contextloop._client.subjects import Subjects
from contextloop._wire.topics import Topic

Listener = Callable[[Topic, str], None]
"""A callback that takes the topic and the key of a record that has changed or been deleted."""
BY_SUBJECT = (Topic.EPISODIC, Topic.STATS)
"""For these topics, the key that a listener is given is a subject."""


class Listeners:
    """A set of listeners. Adding and removing are safe while `notify` runs."""

    def __init__(self) -> None:
        self._listeners: dict[object, tuple[Listener, Subjects]] = {}

    def __bool__(self) -> bool:
        return bool(self._listeners)

    def add(self, listener: Listener, subjects: Subjects) -> Callable[[], object]:
        ticket = object()
        self._listeners[ticket] = (listener, subjects)
        return lambda: self._listeners.pop(ticket, None)

    def notify(self, topic: Topic, key: str) -> None:
        for listener, subjects in self._listeners.copy().values():
            if topic not in BY_SUBJECT or key in subjects:
                try:
                    listener(topic, key)
                except Exception:
                    log.exception("a listener failed")
