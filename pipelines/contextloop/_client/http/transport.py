"""The transport that talks to a gateway."""

import dataclasses
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import msgspec

from contextloop._advice.guard import Proposed, Verdict
from contextloop._client.http.cache import Cache
from contextloop._client.http.change_stream import ChangeStream
from contextloop._client.http.connection import GatewayConnection, Refused
from contextloop._client.http.outbox import HttpOutbox
from contextloop._client.http.protocol import PREFIX, ReadRequest, ReadResponse, record_of
from contextloop._client.listeners import BY_SUBJECT, Listener
from contextloop._client.log import log
from contextloop._client.lookups import Key, Lookups
from contextloop._client.reading import Freshness, Reading, RenderOptions, read_view
from contextloop._client.subjects import ALL, Subjects
from contextloop._client.transport import Transport
from contextloop._errors import InvalidSetting, Unavailable
from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.receipts import Receipt
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.semantic.tools import LIVE
from contextloop._memory.stats.lines import stat_numbers
from contextloop._memory.view import View
from contextloop._recall.hits import Hit, Search
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

Result = TypeVar("Result")

READ_SECONDS = 3.0
"""The longest that a read waits for an answer. After a failure, none waits until the gateway is back."""
_REPORT_SECONDS = 30.0
_PROBE_SECONDS = 0.25
_POLL_SECONDS = (0.002, 0.1)
_ROUNDS = 8

_open_transports: "weakref.WeakSet[GatewayTransport]" = weakref.WeakSet()


class _Status(msgspec.Struct):
    status: str
    namespace: str


class _Hits(msgspec.Struct):
    hits: list[Hit]


class GatewayTransport(Transport):
    """It renders and guards here, over a cache. A read first refreshes that, often in one request."""

    remote = True

    def __init__(self, settings: Settings, token: str | None, buffer: int) -> None:
        self._namespace = settings.namespace
        self._new_connection = partial(GatewayConnection, settings, token)
        self._buffer = buffer
        self._loaded = False
        self._age = math.inf
        self._last_read: tuple[str, set[Key], set[str | None]] = "", set(), set()
        self._create_parts()
        _open_transports.add(self)

    def start(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for the gateway to load. Unless that is 0, raise if it is absent."""
        deadline = time.monotonic() + timeout
        while (
            timeout > 0
            and self._ask_status(min(timeout, READ_SECONDS)) == "loading"
            and time.monotonic() < deadline
        ):
            time.sleep(_PROBE_SECONDS)
        if timeout <= 0:
            self._go_offline(None)

    def send(self, event: Event) -> None:
        self._cache.own_writes.send(self._outbox, event, self.now())

    def send_receipt(self, receipt: Receipt) -> None:
        self._outbox.send_receipt(receipt)

    def flush(self, timeout: float) -> None:
        self._outbox.flush(timeout)

    def wait_until_folded(self, subject: str, timeout: float) -> None:
        self.flush(timeout)
        write = self._cache.own_writes.last_stored(subject)
        deadline, (pause, longest) = time.monotonic() + timeout, _POLL_SECONDS
        while write is not None:
            self._refresh([(Topic.EPISODIC, subject)], None)
            if write.dropped:
                return
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"the events of {subject} are stored, but not in its context after {timeout:g} s"
                )
            time.sleep(pause)
            pause = min(longest, pause * 2)

    def wait_until_processed(self, timeout: float) -> None:
        self.flush(timeout)
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._connection.call(f"{PREFIX}/settle", {}, object, max(0.1, deadline - time.monotonic()))
            except Unavailable as error:
                if time.monotonic() + _PROBE_SECONDS > deadline:
                    raise Unavailable(
                        f"the events are stored, but not in the context after {timeout:g} s ({error})"
                    ) from None
                time.sleep(_PROBE_SECONDS)
            else:
                self._online.set()
                return

    def read(self, subject: str, options: RenderOptions) -> Reading:
        """What the last read drew on is refreshed first, with what the gateway expects this one to need."""
        last, keys, scopes = self._last_read

        def render(view: Lookups, freshness: Freshness) -> Reading:
            self._last_read = subject, view.keys, view.scopes
            return read_view(view, freshness, subject, self.now(), options)

        # Another thread may still be adding to these sets.
        keys, scopes = keys.copy(), scopes.copy()
        keys = {key for key in keys if last == subject or key[0] not in BY_SUBJECT}
        if not self._online.is_set():
            return self._with_fresh_records(subject, render)
        keys.add((Topic.EPISODIC, subject))
        keys |= self._refresh(keys, self.now() - LIVE if scopes else None, scopes, subject)
        return self._with_fresh_records(subject, render, keys, scopes)

    def check(self, subject: str, call: Proposed) -> Verdict:
        def judge(view: View, freshness: Freshness) -> Verdict:
            stale = freshness.status != "fresh"
            return call.check(view, subject, self.now(), stale)

        return self._with_fresh_records(subject, judge)

    def snapshot(self, subject: str) -> Snapshot | None:
        return self._with_fresh_records(subject, lambda view, _: view.snapshot(subject))

    def stats(self, subject: str) -> dict[str, float]:
        return self._with_fresh_records(subject, lambda view, _: stat_numbers(view, subject, self.now()))

    def semantics(self) -> list[Semantic]:
        return [record for record in self._all_of(Topic.SEMANTIC) if isinstance(record, Semantic)]

    def playbooks(self) -> list[Playbook]:
        return [record for record in self._all_of(Topic.PROCEDURAL) if isinstance(record, Playbook)]

    def playbooks_under(self, prefix: str) -> list[Playbook]:
        records = self._all_of(Topic.PROCEDURAL, prefix)
        return [each for each in records if isinstance(each, Playbook) and each.key.startswith(prefix)]

    def receipts(self, subject: str) -> list[Receipt]:
        return self._connection.call(f"{PREFIX}/receipts", subject, list[Receipt], _REPORT_SECONDS)

    def recall(self, search: Search, timeout: float) -> list[Hit]:
        try:
            return self._connection.call(
                "/v1/recall", dataclasses.asdict(search), _Hits, timeout + READ_SECONDS
            ).hits
        except Refused as refused:
            raise InvalidSetting(str(refused)) if refused.status in (404, 422) else refused from None

    def listen(self, listener: Listener, subjects: Subjects = ALL) -> Callable[[], object]:
        """Only changes to subjects are reported. It waits for the stream to open, so that none is missed."""
        stream = ChangeStream(self._connection, subjects, partial(listener, Topic.EPISODIC))
        self._streams.add(stream)
        if self._online.is_set():
            stream.wait_until_open()
        return stream.close

    def close(self) -> None:
        _open_transports.discard(self)
        self._closed.set()
        self._outbox.close()
        for stream in list(self._streams):
            stream.close()
        self._connection.close()

    def _create_parts(self) -> None:
        """Create each part that has a thread, a socket or a lock. The child of a fork does this again."""
        self._connection = self._new_connection()
        self._cache = Cache()
        self._outbox = HttpOutbox(self._connection, self._buffer)
        self._streams: weakref.WeakSet[ChangeStream] = weakref.WeakSet()
        self._closed = threading.Event()
        self._probing = threading.Lock()
        self._online = threading.Event()
        self._online.set()

    def _with_fresh_records(
        self,
        subject: str,
        function: Callable[[Lookups, Freshness], Result],
        fresh_keys: Iterable[Key] = (),
        fresh_scopes: Iterable[str | None] = (),
    ) -> Result:
        """Run the function over the cache and refresh what it looked up, until it looks up nothing new."""
        refreshed, asked = set(fresh_keys), set(fresh_scopes)
        for _ in range(_ROUNDS):
            view = Lookups(self._cache)
            result = function(view, self._freshness(subject))
            since = None if view.scopes <= asked else view.since
            if not self._online.is_set() or (view.keys <= refreshed and since is None):
                break
            refreshed |= view.keys | self._refresh(view.keys - refreshed, since, view.scopes - asked)
            asked |= view.scopes
        else:
            result = function(Lookups(self._cache), self._freshness(subject))
        return result

    def _freshness(self, subject: str) -> Freshness:
        if self._online.is_set():
            return Freshness.of(self._age, self._loaded)
        return Freshness("stale" if self._loaded else "loading", self._age + self._cache.age_of(subject))

    def _refresh(
        self,
        keys: Iterable[Key],
        failing_since: int | None,
        scopes: Iterable[str | None] = (),
        context_of: str = "",
    ) -> set[Key]:
        """Returns the further keys that the gateway has answered for."""
        pending = self._cache.prepare_read(keys, failing_since, list(scopes))
        pending.request.context_of = context_of
        try:
            answer = self._connection.call(f"{PREFIX}/read", pending.request, ReadResponse, READ_SECONDS)
        except Unavailable as error:
            self._go_offline(error)
            return set()
        self._age = math.inf if answer.age is None else answer.age
        # A gateway that is loading lacks records, which does not mean that they are gone.
        if answer.loaded:
            self._loaded = True
            self._cache.apply_response(pending, answer)
        return set(answer.also)

    def _all_of(self, topic: Topic, under: str = "") -> list[object]:
        answer = self._connection.call(
            f"{PREFIX}/read", ReadRequest(all_of=topic, under=under), ReadResponse, _REPORT_SECONDS
        )
        return [record_of(change) for change in answer.changes]

    def _ask_status(self, timeout: float) -> str:
        status = self._connection.call("/v1/status", None, _Status, timeout)
        if self._namespace not in (Settings.namespace, status.namespace):
            raise InvalidSetting(
                f"the gateway at {self._connection.url} serves the namespace {status.namespace!r}, "
                f"not {self._namespace!r}; use that namespace's own gateway"
            )
        self._loaded |= status.status != "loading"
        return status.status

    def _go_offline(self, error: Unavailable | None) -> None:
        self._online.clear()
        if self._probing.acquire(blocking=False):
            if error is not None:
                log.warning("context is stale until the gateway is back: %s", error)
            threading.Thread(
                target=self._reconnect, args=[error], name="contextloop-probe", daemon=True
            ).start()

    def _reconnect(self, known: Exception | None) -> None:
        while not self._closed.wait(_PROBE_SECONDS if known else 0):
            try:
                self._ask_status(READ_SECONDS)
                break
            except (Unavailable, InvalidSetting) as error:
                if known is None:
                    log.warning("there is no context until the gateway answers: %s", error)
                known = error
        # The lock is released first. Otherwise a read that failed between these two lines would leave the
        # client offline, with no thread to bring it back.
        self._probing.release()
        self._online.set()


def _after_fork() -> None:
    for transport in list(_open_transports):
        transport._connection.abandon_after_fork()
        transport._create_parts()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
