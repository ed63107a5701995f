"""The client, over any transport."""

import atexit
import itertools
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Self

from contextloop._advice.guard import Proposed, Verdict
from contextloop._client.background import Background
from contextloop._client.impact_events import check_holdout
from contextloop._client.log import log
from contextloop._client.outbox import events_were
from contextloop._client.reading import BUDGET, Context, Reading, RenderOptions
from contextloop._client.run import GuardMode, Run, check_share
from contextloop._client.subjects import Subjects
from contextloop._client.transport import LocalTransport, Transport
from contextloop._client.watch import Watch
from contextloop._errors import ContextLoopError, InvalidEvent, InvalidSetting, Unavailable
from contextloop._events.json_form import parse_event
from contextloop._events.text import to_json, well_formed
from contextloop._events.types import Event, RunStarted, Share, WrittenPlaybook
from contextloop._events.validation import Validator, check_subject
from contextloop._memory.episodic import ownership
from contextloop._memory.episodic.rules import is_crowded_out
from contextloop._recall.hits import HITS, WAIT_SECONDS, Hit, Search
from contextloop._recall.options import Recall
from contextloop._record import Time
from contextloop._summaries.summariser import Summariser
from contextloop._wire.topics import Topic

FLUSH_SECONDS = 30.0
CLOSE_SECONDS = 5.0
_ENVELOPE = frozenset(Event.__struct_fields__) - {"type", "subject", "payload"}

_ids: Iterator[str]


def _seed_ids() -> None:
    global _ids
    _ids = map(f"{os.urandom(8).hex()}-{{:x}}".format, itertools.count())


_seed_ids()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_seed_ids)


class Client:
    """Sends events and reads context. Get one from `connect`; it is safe with threads and after `fork`."""

    def __init__(
        self,
        transport: Transport,
        *,
        source: str | None = None,
        share: Share = "common",
        redact: Sequence[str] = (),
        receipts: bool = True,
        recall: Recall | None = None,
        summariser: Summariser | None = None,
        holdout: float = 0.0,
    ) -> None:
        check_share(share)
        check_holdout(holdout)
        self._holdout = float(holdout)
        self._transport = transport
        # The default is left out of events, because a run that has once been marked `common` stays so.
        self._share: Share | None = None if share == "common" else share
        self._source = source
        self._validator = Validator([redact] if isinstance(redact, str) else redact)
        self._receipts = receipts
        self._watches: weakref.WeakSet[Watch] = weakref.WeakSet()
        self._last_time = 0
        self._dropped_events = 0
        self._background = Background(transport, recall, summariser)
        self._closed = False

    def emit(self, type: str, subject: str, payload: Any = None, **envelope: Any) -> str:
        """Send an event, without waiting for the network, and return its id.

        The envelope has `id`, `about`, `source`, `timestamp`, `scope`, `owner`, `labels` and `share`.
        Raises `InvalidEvent`, or `Unavailable` if the buffer is full; the event is then not sent.
        """
        if unknown := envelope.keys() - _ENVELOPE:
            reason = f"is not one of {', '.join(sorted(_ENVELOPE))}; put the event's own data in `payload`"
            raise InvalidEvent(reason, min(unknown))
        return self._send(parse_event({"type": type, "subject": subject, "payload": payload, **envelope}))

    def flush(self, timeout: float = FLUSH_SECONDS) -> None:
        """Wait until all that was emitted is stored.

        Raises `Unavailable` after `timeout` seconds, or if an event was lost since the last flush.
        """
        self._check_open()
        self._transport.flush(timeout)
        lost, self._dropped_events = self._dropped_events, 0
        if lost:
            raise Unavailable(f"{events_were(lost)} dropped by runs while the buffer was full")

    def context(self, subject: str, *, budget: int = BUDGET) -> Context:
        """What is known about the subject, in at most `budget` tokens, with this client's own writes."""
        return self._read(subject, budget).context

    def stats(self, subject: str) -> dict[str, float]:
        """The subject's statistics by name. One with no event in its window is left out."""
        self._check_open()
        _check_subject(subject)
        return self._transport.stats(subject)

    def check(
        self, subject: str, tool: str, arguments: Any = None, *, dependency: str | None = None
    ) -> Verdict:
        """Whether the subject should make this call, to a tool on `dependency`. Nothing is recorded."""
        return self._check(subject, tool, arguments, dependency, None)

    def watch(self, *subjects: str, budget: int = BUDGET) -> Watch:
        """The contexts of these subjects, or of all, as they change. A trailing `*` matches a prefix."""
        self._check_open()
        check_budget(budget)
        watch = Watch(
            self._transport, Subjects(subjects or "*"), lambda each: self.context(each, budget=budget)
        )
        self._watches.add(watch)
        return watch

    def recall(
        self,
        query: str,
        *,
        limit: int = HITS,
        owner: str | None = None,
        scope: str | None = None,
        kinds: Sequence[str] | None = None,
        timeout: float = WAIT_SECONDS,
    ) -> list[Hit]:
        """The finished runs, resolved incidents, playbooks and documents that best match the query.

        An item that has an owner is found only for that `owner`, or for `"*"`. A `scope` leaves out other
        scopes' items. It waits up to `timeout` seconds for the index, and needs the `recall` extra.
        """
        self._check_open()
        return self._background.recall(Search.checked(query, limit, owner, scope, kinds), timeout)

    def forget(self, subject: str) -> None:
        """Erase the subject, the subjects that it owns, and its entries elsewhere. This does not wait."""
        if isinstance(subject, str) and subject.endswith("*"):
            raise InvalidEvent(
                "takes one subject, not a pattern; forget their owner, or each of them", "subject"
            )
        self.emit("forget", subject)

    def run(
        self,
        id: str | int | None = None,
        *,
        goal: str | None = None,
        tools: Sequence[str] | None = None,
        share: Share | None = None,
        intent: str | None = None,
        about: Sequence[str] = (),
        reads: Sequence[str] = (),
        scope: str | None = None,
        owner: str | None = None,
        guard: GuardMode = "warn",
    ) -> Run:
        """Start or resume the run `run/<id>`, or start one with a new id.

        With a `goal`, the task in words, and the names of its `tools`, the run is told what worked for goals
        like it and the traps of those tools. `share` overrides the client's.

        The run's events are also applied to the subjects in `about`. Its context covers those and `reads`.
        """
        name = self._new_id() if id is None else str(id)
        return Run(
            self,
            name,
            goal=goal,
            tools=tools,
            share=share,
            intent=intent,
            about=about,
            reads=reads,
            scope=scope,
            owner=owner,
            guard=guard,
        )

    def close(self) -> None:
        """Send what is left, for up to 5 seconds, and disconnect. What could not be sent is logged."""
        if self._closed:
            return
        self._closed = True
        atexit.unregister(self.close)
        for watch in list(self._watches):
            watch.close()
        self._background.close()
        try:
            self._transport.flush(CLOSE_SECONDS)
        except Unavailable as error:
            log.warning("closing the client, and giving up on unsent events: %s", error)
        finally:
            self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read(
        self,
        subject: str,
        budget: int,
        seen: Any = None,
        warnings: Sequence[str] = (),
        news_only: bool = False,
    ) -> Reading:
        self._check_open()
        _check_subject(subject)
        check_budget(budget)
        summary = None if news_only else self._background.summary(subject)
        return self._transport.read(subject, RenderOptions(budget, seen, warnings, summary, news_only))

    def _check(
        self, subject: str, tool: str, arguments: Any, dependency: str | None, scope: str | None
    ) -> Verdict:
        """Judge a call. `scope` is used if the subject has no scope of its own yet."""
        self._check_open()
        _check_subject(subject)
        if not isinstance(tool, str):
            raise InvalidEvent(f"expected the tool's name, found {tool!r}", "tool")
        tool, dependency = well_formed(tool), dependency and well_formed(dependency)
        admitted = self._validator.json(to_json({} if arguments is None else arguments))
        return self._transport.check(subject, Proposed(tool, admitted, dependency, scope))

    def _send(self, event: Event) -> str:
        self._check_open()
        identity = event.id = event.id or self._new_id()
        event.source = event.source or self._source
        event.share = event.share or self._share
        if self._holdout and isinstance(event.payload, RunStarted) and event.payload.holdout is None:
            event.payload.holdout = self._holdout
        if event.timestamp is None:
            event.timestamp = self._next_time()
        self._validator.validate(event)
        if event.about and not self._transport.remote:  # A gateway does this for its clients.
            ownership.claim(self._transport.snapshot, event)
        if isinstance(event.payload, WrittenPlaybook):
            self._warn_of_full_row(event, event.payload)
        self._transport.send(event)
        self._background.on_change(Topic.EPISODIC, event.subject)
        return identity

    def _warn_of_full_row(self, event: Event, rule: WrittenPlaybook) -> None:
        """The rule is sent all the same, since a removal may be on its way."""
        if isinstance(self._transport, LocalTransport) and is_crowded_out(self._transport.view, event, rule):
            name = rule.when.tool or rule.when.incident or rule.when.signal
            log.warning("%s has all the rules that it takes, so this one will be a dead letter", name)

    def _send_or_drop(self, event: Event) -> None:
        """Send a run's event. A full buffer must not stop the agent, so the next `flush` reports it."""
        try:
            self._send(event)
        except Unavailable as error:
            if not self._dropped_events:
                log.warning("dropping the events of runs: %s", error)
            self._dropped_events += 1

    def _next_time(self) -> Time:
        """A time after the last one, so that the later of two writes wins even if the clock steps back."""
        now = self._last_time = max(self._transport.now(), self._last_time + 1)
        return Time(now)

    @staticmethod
    def _new_id() -> str:
        return next(_ids)

    def _check_open(self) -> None:
        if self._closed:
            raise ContextLoopError("this client is closed; get a new one from `connect`")


def check_budget(budget: int) -> None:
    if not isinstance(budget, int) or budget < 1:
        raise InvalidSetting(f"budget is {budget!r}; expected a number of tokens, 1 or more")


def _check_subject(subject: str) -> None:
    if not isinstance(subject, str):
        raise InvalidEvent(f"expected text such as 'run/4711', found {subject!r}", "subject")
    check_subject(subject)
