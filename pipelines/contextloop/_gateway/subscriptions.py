"""Tells subscribers what has changed.

A subscriber holds only the names of the subjects that it has yet to hear of, each once. So a slow one
costs little, holds up nobody, and gets the newest state when it does read.
"""

import asyncio
import contextlib
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from contextloop._client.http.protocol import MAX_PATTERNS
from contextloop._client.listeners import BY_SUBJECT
from contextloop._client.lookups import Key, Lookups
from contextloop._client.reading import RenderOptions, read_view
from contextloop._client.subjects import Subjects
from contextloop._gateway import metrics, reports
from contextloop._gateway.backend import Backend
from contextloop._gateway.refusals import Refusal
from contextloop._gateway.subject_reports import context_report
from contextloop._memory.keys import scope_of
from contextloop._memory.semantic.tools import LIVE
from contextloop._wire.topics import Topic

MAX_SUBSCRIBERS = 10_000
MAX_PENDING = 10_000
FLEET_SECONDS = 0.5
"""A busy tool changes many contexts, many times a second, so such changes are passed on this often."""
_SHARED_RENDERS = 2_048


class _Render(NamedTuple):
    context: reports.Context
    gist: int
    """Differs whenever more than the clock in the heading does."""


class Subscriber:
    """One stream's patterns and backlog. `farewell` says why it has ended, once it has.

    With `follows_context`, a subject named in full is due at once, and whenever what it shows changes.
    """

    def __init__(self, *, follows_context: bool) -> None:
        self.follows_context = follows_context
        self.patterns: set[str] = set()
        self.gists: dict[str, int] = {}
        self.farewell: str | None = None
        self._pending: OrderedDict[str, None] = OrderedDict()
        self._wake = asyncio.Event()

    def note_change(self, subject: str) -> None:
        if len(self._pending) >= MAX_PENDING and subject not in self._pending:
            self.end(
                f"this subscriber fell {MAX_PENDING:,} subjects behind; read them again, and resubscribe"
            )
        elif self.farewell is None:
            self._pending[subject] = None
            self._wake.set()

    def end(self, reason: str) -> None:
        self.farewell = reason
        self._pending.clear()
        self._wake.set()

    async def next(self, timeout: float | None) -> str | None:
        """The subject that has waited longest, or None after `timeout` seconds or the end."""
        await asyncio.sleep(0)  # A long backlog takes turns with everybody else.
        if not self._pending and self.farewell is None:
            self._wake.clear()
            try:
                async with asyncio.timeout(timeout):
                    await self._wake.wait()
            except TimeoutError:
                return None
        return self._pending.popitem(last=False)[0] if self._pending else None


class Subscriptions:
    """Lives on the event loop. Only `_hear` runs on the mirror's thread."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._subscribers: set[Subscriber] = set()
        self._exact: dict[str, set[Subscriber]] = {}
        self._prefixes: dict[str, set[Subscriber]] = {}
        self._draws_on: dict[str, set[Key]] = {}
        self._readers: dict[Key, set[str]] = {}
        self._renders: OrderedDict[str, dict[int, _Render]] = OrderedDict()
        self._lock = threading.Lock()
        self._heard: dict[Topic, dict[str, None]] = defaultdict(dict)
        self.closed = False

    async def run(self) -> None:
        """Pass changes on, until cancelled."""
        self._loop = asyncio.get_running_loop()
        stop = self._backend.transport.listen(self._hear)
        status = self._backend.transport.freshness().status
        try:
            while True:
                await asyncio.sleep(FLEET_SECONDS)
                self._dispatch(Topic.SEMANTIC)
                self._dispatch(Topic.PROCEDURAL)
                self._dispatch(Topic.STATS)
                before, status = status, self._backend.transport.freshness().status
                if status != before:
                    self._touch(self._draws_on)
        finally:
            stop()

    def check_room(self) -> None:
        if self.closed or len(self._subscribers) >= MAX_SUBSCRIBERS:
            cause = "is stopping" if self.closed else f"has {MAX_SUBSCRIBERS:,} subscribers"
            raise Refusal(503, f"this gateway {cause}; try again, or another replica")

    @contextlib.contextmanager
    def holding(self, subscriber: Subscriber, subjects: Subjects) -> Iterator[None]:
        self._subscribers.add(subscriber)
        metrics.SUBSCRIBERS.inc()
        try:
            self.subscribe(subscriber, subjects)
            yield
        finally:
            self.unsubscribe(subscriber, list(subscriber.patterns))
            self._subscribers.remove(subscriber)
            metrics.SUBSCRIBERS.dec()
            if not self._subscribers:
                self._renders.clear()

    def subscribe(self, subscriber: Subscriber, subjects: Subjects) -> None:
        if len(subscriber.patterns | {*subjects.patterns}) > MAX_PATTERNS:
            raise Refusal(
                422, f"a subscriber may have {MAX_PATTERNS} patterns; use a prefix", field="subjects"
            )
        for pattern in subjects.patterns:
            subscriber.patterns.add(pattern)
            table, name = self._table(pattern)
            table.setdefault(name, set()).add(subscriber)
            if table is self._exact and subscriber.follows_context:
                subscriber.note_change(name)

    def unsubscribe(self, subscriber: Subscriber, patterns: Iterable[str]) -> None:
        for pattern in subscriber.patterns.intersection(patterns):
            subscriber.patterns.remove(pattern)
            subscriber.gists.pop(pattern, None)
            _discard(*self._table(pattern), subscriber)
            if pattern not in self._exact:
                self._track(pattern, set())

    def news(self, subscriber: Subscriber, subject: str, budget: int) -> reports.Context | None:
        """The subject's context, unless the subscriber has it already or no longer wants it."""
        if subject not in subscriber.patterns:
            wanted = any(subscriber in self._prefixes[prefix] for prefix in self._prefixes_of(subject))
            return self._render(subject, budget).context if wanted else None
        if subject not in subscriber.gists:  # What others were sent may be hours old.
            self._renders.pop(subject, None)
        context, gist = self._render(subject, budget)
        known, subscriber.gists[subject] = subscriber.gists.get(subject), gist
        return None if gist == known else context

    def close(self) -> None:
        self.closed = True
        for subscriber in self._subscribers:
            subscriber.end("this gateway is stopping; connect again")

    def _table(self, pattern: str) -> tuple[dict[str, set[Subscriber]], str]:
        return (self._prefixes, pattern[:-1]) if pattern.endswith("*") else (self._exact, pattern)

    def _prefixes_of(self, subject: str) -> list[str]:
        ends = range(len(subject) + 1) if self._prefixes else ()
        return [subject[:end] for end in ends if subject[:end] in self._prefixes]

    def _hear(self, topic: Topic, key: str) -> None:
        if self._subscribers:
            with self._lock:
                first = not self._heard[topic]
                self._heard[topic][key] = None
            if first and topic is Topic.EPISODIC:
                self._loop.call_soon_threadsafe(self._dispatch, topic)

    def _dispatch(self, topic: Topic) -> None:
        with self._lock:
            names = self._heard.pop(topic, {})
        for subject in names if topic in BY_SUBJECT else ():
            self._renders.pop(subject, None)
            groups = [self._exact.get(subject, ()), *map(self._prefixes.get, self._prefixes_of(subject))]
            for group in groups:
                for subscriber in group or ():
                    subscriber.note_change(subject)
        keys = [(topic, name) for name in names]
        if topic is Topic.SEMANTIC:
            scopes = [scope for scope in set(map(scope_of, names)) if _failing(scope) in self._readers]
            failing = self._backend.mirror.failing_keys(self._backend.transport.now() - LIVE, scopes)
            keys += [_failing(scope_of(key)) for key in failing if key in names]
        self._touch({subject for key in keys for subject in self._readers.get(key, ())})

    def _touch(self, subjects: Iterable[str]) -> None:
        for subject in subjects:
            self._renders.pop(subject, None)
            for subscriber in self._exact.get(subject, ()):
                if subscriber.follows_context:
                    subscriber.note_change(subject)

    def _render(self, subject: str, budget: int) -> _Render:
        """One render for each change, however many subscribers it goes to."""
        if render := self._renders.get(subject, {}).get(budget):
            return render
        transport = self._backend.transport
        view = Lookups(transport.view)
        reading = read_view(view, transport.freshness(), subject, transport.now(), RenderOptions(budget))
        context = context_report(reading.context)
        render = _Render(context, hash((context.version, context.status, context.text.partition("\n")[2])))
        if subject in self._exact:
            self._track(subject, view.keys | set(map(_failing, view.scopes)))
        self._renders.setdefault(subject, {})[budget] = render
        if len(self._renders) > _SHARED_RENDERS:
            self._renders.popitem(last=False)
        return render

    def _track(self, subject: str, keys: set[Key]) -> None:
        before = self._draws_on.pop(subject, set())
        for key in before - keys:
            _discard(self._readers, key, subject)
        for key in keys - before:
            self._readers.setdefault(key, set()).add(subject)
        if keys:
            self._draws_on[subject] = keys


def _discard(groups: dict[Any, set[Any]], name: object, member: object) -> None:
    groups[name].discard(member)
    if not groups[name]:
        del groups[name]


def _failing(scope: str | None) -> Key:
    """Stands for whichever of the scope's tools are failing. No record has such a key."""
    return Topic.SEMANTIC, f"@{scope or ''}"
