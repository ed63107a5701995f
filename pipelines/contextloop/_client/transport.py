"""What a `Client` needs of the place where its context is kept: Kafka, a gateway or memory."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from contextloop._advice.guard import Proposed, Verdict
from contextloop._advice.render import render
from contextloop._client.subjects import ALL, Subjects
from contextloop._errors import InvalidSetting
from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.receipts import Receipt
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.lines import stat_numbers
from contextloop._memory.view import View
from contextloop._recall.hits import Hit, Search
from contextloop._record import Time
from contextloop._wire.records import STALE_SECONDS
from contextloop._wire.topics import Topic

BUFFER_EVENTS = 50_000

log = logging.getLogger("contextloop")

Status = Literal["fresh", "stale", "loading", "empty"]
Listener = Callable[[Topic, str], None]
"""Takes the context topic and the key of a record that changed or went."""
BY_SUBJECT = (Topic.EPISODIC, Topic.STATS)
"""The topics whose changes are told by subject."""


def events_were(count: int) -> str:
    return "1 event was" if count == 1 else f"{count:,} events were"


@dataclass(frozen=True, slots=True)
class Context:
    """What an agent is told about a subject.

    `age` is the seconds since the loops were last known to be caught up, and infinite if they never were.
    `snapshot` is None for an unknown subject. It is shared with other readers, so do not change it.
    """

    subject: str
    text: str
    tokens: int
    status: Status
    age: float
    snapshot: Snapshot | None = field(repr=False)

    def __str__(self) -> str:
        return self.text


class Wanted(NamedTuple):
    """What a reader asks of `render`."""

    budget: int
    seen: Any = None
    warnings: Sequence[str] = ()
    summary: str | None = None
    news_only: bool = False


class Reading(NamedTuple):
    """A context, with the `seen` and `versions` of its render."""

    context: Context
    seen: Any
    versions: dict[str, int]


class Freshness(NamedTuple):
    status: Literal["fresh", "stale", "loading"]
    age: float

    @classmethod
    def of(cls, age: float, loaded: bool) -> "Freshness":
        return cls("loading" if not loaded else "stale" if age > STALE_SECONDS else "fresh", age)


def read_view(view: View, freshness: Freshness, subject: str, now: int, wanted: Wanted) -> Reading:
    fresh = freshness.status == "fresh"
    stale_for = None if fresh else freshness.age
    rendered = render(view, subject, now, stale_for=stale_for, **wanted._asdict())
    snapshot = view.snapshot(subject)
    status: Status = "empty" if fresh and snapshot is None and not rendered.text else freshness.status
    context = Context(subject, rendered.text, rendered.tokens, status, freshness.age, snapshot)
    return Reading(context, rendered.seen, rendered.versions)


class Listeners:
    """Those who want to hear of changes. Adding and removing are safe while `notify` runs."""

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


class Transport(ABC):
    """Safe for threads. A method that takes a time-out raises `Unavailable` when that passes."""

    remote = False
    """`read`, `check` and `snapshot` wait for the network, so asyncio must call them in a thread."""

    def now(self) -> Time:
        return Time(time.time_ns() // 1000)

    @abstractmethod
    def send(self, event: Event) -> None:
        """Take an admitted event that has an id, without waiting. A full buffer raises `Unavailable`."""

    @abstractmethod
    def send_receipt(self, receipt: Receipt) -> None:
        """Store the receipt if there is room. Never waits or raises."""

    @abstractmethod
    def flush(self, timeout: float) -> None:
        """Wait until all that was sent is stored. Raises if an event was lost since the last flush."""

    @abstractmethod
    def confirm(self, subject: str, timeout: float) -> None:
        """Flush, and wait until the fast loop has folded all that was sent to this subject."""

    @abstractmethod
    def settle(self, timeout: float) -> None:
        """Flush, and wait until every event stored so far is in all three memories, as read here.

        The time-out starts again whenever the loops make progress.
        """

    @abstractmethod
    def read(self, subject: str, wanted: Wanted) -> Reading:
        """Render the subject, own writes included. It answers `stale` rather than raise."""

    @abstractmethod
    def check(self, subject: str, call: Proposed) -> Verdict:
        """Judge a call. It allows rather than raise."""

    @abstractmethod
    def snapshot(self, subject: str) -> Snapshot | None:
        """The subject's snapshot, own writes included."""

    @abstractmethod
    def stats(self, subject: str) -> dict[str, float]:
        """The subject's statistics by name."""

    @abstractmethod
    def semantics(self) -> list[Semantic]: ...

    @abstractmethod
    def playbooks(self) -> list[Playbook]: ...

    @abstractmethod
    def playbooks_under(self, prefix: str) -> list[Playbook]:
        """The procedural records whose keys start so, even those that `playbooks` leaves out."""

    @abstractmethod
    def receipts(self, subject: str) -> list[Receipt]:
        """The receipts that the subject's present snapshot may show, oldest first. This waits."""

    @abstractmethod
    def listen(self, listener: Listener, subjects: Subjects = ALL) -> Callable[[], object]:
        """Call the listener, on any thread, after each change, until the function returned is called.

        A listener must be quick. `subjects` limits only the changes that are told by subject.
        """

    def recall(self, search: Search, timeout: float) -> list[Hit]:
        """Search an index that is kept elsewhere. A `LocalTransport` is indexed by its client."""
        raise InvalidSetting("this connection offers no recall; connect to Kafka instead")

    def hold(self, subjects: Iterable[str]) -> Callable[[], object]:
        """Keep these subjects, whatever the client's filter, until the function returned is called."""
        return lambda: None

    @abstractmethod
    def close(self) -> None:
        """Release threads and connections, dropping whatever is unsent."""


class LocalTransport(Transport):
    """A transport that has the context in this process, and so renders and guards here."""

    @property
    @abstractmethod
    def view(self) -> View:
        """The three memories, own writes included."""

    @property
    def loaded(self) -> bool:
        return True

    @abstractmethod
    def age(self) -> float:
        """Seconds since both loops were last known to be caught up."""

    @abstractmethod
    def subjects(self) -> Iterable[str]:
        """Every subject held, erased ones included."""

    def freshness(self) -> Freshness:
        return Freshness.of(self.age(), self.loaded)

    def read(self, subject: str, wanted: Wanted) -> Reading:
        return read_view(self.view, self.freshness(), subject, self.now(), wanted)

    def check(self, subject: str, call: Proposed) -> Verdict:
        view, stale = self.view, self.age() > STALE_SECONDS
        return call.check(view, subject, self.now(), stale)

    def snapshot(self, subject: str) -> Snapshot | None:
        return self.view.snapshot(subject)

    def stats(self, subject: str) -> dict[str, float]:
        return stat_numbers(self.view, subject, self.now())
